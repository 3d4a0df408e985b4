//! The token and the port that the page keeps from one start to the next.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::sys::store::{self, Durability, Stored};
use crate::sys::text;

const TOKEN_BYTES: usize = 16;

/// Whose server a token opens. One that no person started must never get a person's.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Person,
    Other,
}

#[derive(Serialize, Deserialize)]
pub struct Kept {
    pub token: String,
    pub port: Option<u16>,
}

impl store::Format for Kept {}

pub fn new_token() -> String {
    text::random(TOKEN_BYTES)
}

impl Owner {
    pub fn name(self) -> &'static str {
        if self == Self::Person { "person" } else { "other" }
    }

    fn path(self) -> PathBuf {
        store::private(format!("web/{}.json", self.name()))
    }

    /// What is kept, with a token made first if there is none or `is_renewed`.
    pub fn load(self, is_renewed: bool) -> Result<Kept> {
        let is_token =
            |token: &str| token.len() == 2 * TOKEN_BYTES && token.bytes().all(|b| b.is_ascii_hexdigit());
        store::locked("web", || {
            let port = match store::inspect::<Kept>(&self.path())? {
                Stored::Sound(kept) if is_renewed => kept.port,
                Stored::Sound(kept) if is_token(&kept.token) => return Ok(kept),
                Stored::Sound(_) | Stored::Damaged => store::set_aside(&self.path()).map(|()| None)?,
                Stored::Missing => None,
            };
            let kept = Kept { token: new_token(), port };
            store::save_own(&self.path(), &kept, Durability::Synced).map(|()| kept)
        })
    }

    pub fn remember_port(self, port: u16) -> Result<()> {
        store::locked("web", || match store::load_own::<Kept>(&self.path()) {
            Some(kept) => {
                store::save_own(&self.path(), &Kept { port: Some(port), ..kept }, Durability::Synced)
            }
            None => Ok(()),
        })
    }

    /// Gives it a new token if it has one.
    pub fn revoke(self) -> Result<()> {
        self.path().exists().then(|| self.load(true)).transpose().map(drop)
    }

    pub fn has_replaced(self, token: &str) -> bool {
        store::load_own::<Kept>(&self.path()).is_some_and(|kept| kept.token != token)
    }
}
