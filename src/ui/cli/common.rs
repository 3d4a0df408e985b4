//! What several commands share.

use anyhow::Result;

use crate::api::{self, Host};

/// Points a command at one of the other machines.
#[derive(clap::Args)]
pub struct OnHost {
    /// Do it on this host of the configuration, and not on this machine
    #[arg(long = "host", value_name = "NAME", global = true)]
    pub(super) host: Option<String>,
}

impl OnHost {
    pub(super) fn run(
        &self,
        all: &dyn Host,
        command: impl FnOnce(&dyn Host) -> Result<Exit>,
    ) -> Result<Exit> {
        command(self.host.as_deref().map(api::hosts::named).transpose()?.as_deref().unwrap_or(all))
    }
}

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done,
    /// It failed, or found a problem, and has said so.
    Problem,
}

impl Exit {
    pub fn done_if(all_is_well: bool) -> Self {
        if all_is_well { Self::Done } else { Self::Problem }
    }
}
