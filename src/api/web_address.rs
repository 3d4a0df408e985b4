//! The address of the page. It belongs to the machine that serves the page, and so is no request to a `Host`.

use anyhow::Result;

use crate::engine::config::{Config, PublicUrl};
use crate::engine::web_address::{self, Owner};
use crate::model::action::Actor;
use crate::sys::text;

pub struct Address {
    pub token: String,
    /// The port that it had last.
    pub port: Option<u16>,
    pub public: Option<PublicUrl>,
    /// Whether it outlasts this server.
    pub is_kept: bool,
    /// What is wrong with its configuration.
    pub warning: Option<String>,
    owner: Owner,
}

impl Address {
    /// With `revoke`, a person ends every earlier address, and anyone else only those that no person had.
    pub fn open(actor: Actor, revoke: bool) -> Result<Self> {
        let (config, owner) =
            (Config::load(), if actor == Actor::Person { Owner::Person } else { Owner::Other });
        if revoke {
            Owner::Other.revoke()?;
        }
        if revoke && owner == Owner::Person {
            owner.revoke()?;
        }
        let is_kept = config.web.keep_token || config.web.public_url.is_some();
        let kept = is_kept.then(|| owner.load(false)).transpose()?;
        Ok(Self {
            port: kept.as_ref().and_then(|kept| kept.port),
            token: kept.map_or_else(web_address::new_token, |kept| kept.token),
            warning: config.error_in("web").map(str::to_owned),
            public: config.web.public_url,
            is_kept,
            owner,
        })
    }

    pub fn remember_port(&self, port: u16) -> Result<()> {
        if self.is_kept && self.port != Some(port) { self.owner.remember_port(port) } else { Ok(()) }
    }

    /// Writes a private page that leads to `url`, since every user can read a program's arguments.
    pub fn write_doorway(url: &str) -> Result<std::path::PathBuf> {
        let file = web_address::DOORWAYS.at(&text::random(4));
        let page = format!(
            r#"<!doctype html><meta http-equiv="refresh" content="0; url={url}"><a href="{url}">supervise</a>"#
        );
        file.write(page).map(|()| file.path)
    }

    pub fn is_revoked(&self) -> bool {
        self.is_kept && self.owner.has_replaced(&self.token)
    }

    /// The two kinds of server may share a host name, and must not overwrite each other's cookie.
    pub fn cookie_name(&self) -> String {
        format!("supervise_{}", self.owner.name())
    }
}
