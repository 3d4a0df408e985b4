//! The token and the port that the page keeps from one start to the next.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::sys::store::{self, Format, Place, Plain, Stored, Writing, log};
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

pub const ADDRESSES: Format<Kept, str> =
    Format::json("web-address", Place::Shared("web/*.json"), Writing::Synced);

/// Pages that lead a browser to the address.
pub const DOORWAYS: Format<Plain, str> =
    Format::plain("doorway", Place::Shared("doorways/*.html"), Writing::Replaced)
        .kept_for(Duration::from_secs(60));

pub fn new_token() -> String {
    text::random(TOKEN_BYTES)
}

impl Owner {
    pub fn name(self) -> &'static str {
        if self == Self::Person { "person" } else { "other" }
    }

    fn file(self) -> store::File<Kept> {
        ADDRESSES.at(self.name())
    }

    /// What is kept, with a token made first if there is none or `is_renewed`.
    pub fn load(self, is_renewed: bool) -> Result<Kept> {
        let is_token =
            |token: &str| token.len() == 2 * TOKEN_BYTES && token.bytes().all(|b| b.is_ascii_hexdigit());
        store::locked("web", || {
            let port = match self.file().inspect()? {
                Stored::Sound(kept) if is_renewed => kept.port,
                Stored::Sound(kept) if is_token(&kept.token) => return Ok(kept),
                Stored::Sound(_) | Stored::Damaged => log::set_aside(&self.file().path).map(|()| None)?,
                Stored::Missing => None,
            };
            let kept = Kept { token: new_token(), port };
            self.file().save(&kept).map(|()| kept)
        })
    }

    pub fn remember_port(self, port: u16) -> Result<()> {
        store::locked("web", || match self.file().load() {
            Some(kept) => self.file().save(&Kept { port: Some(port), ..kept }),
            None => Ok(()),
        })
    }

    /// Gives it a new token if it has one.
    pub fn revoke(self) -> Result<()> {
        self.file().exists().then(|| self.load(true)).transpose().map(drop)
    }

    pub fn has_replaced(self, token: &str) -> bool {
        self.file().load().is_some_and(|kept| kept.token != token)
    }
}
