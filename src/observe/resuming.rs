//! The two files that tie a new process to an agent that has ended.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::id::AgentId;
use crate::model::record::ENDED_KEPT_FOR;
use crate::sys::process::ProcessId;
use crate::sys::store::{self, Format, Place, Writing};
use crate::sys::text;
use crate::sys::tmux::PaneRef;

/// The right to start one agent again. Only the pane that has the token can take it, and only once.
#[derive(Clone, Serialize, Deserialize)]
pub struct LaunchClaim {
    pub token: String,
    pub session: Option<String>,
    /// Stands for the window that the agent had, so that those who shared it can be put beside it.
    pub window: Option<String>,
    /// What to run, until the claim is taken.
    pub start: Option<Start>,
    /// The process of the pane that has taken it, which has since become the client.
    pub process: Option<ProcessId>,
    /// Why that process waits for a person, and has not become the client.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// It has no `Debug`, because an argument may hold a key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// What to set, or with `None` remove.
    pub variables: Vec<(String, Option<String>)>,
    pub folder: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
}

/// A command line of the user's that readies a new worktree.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub command: String,
    pub folder: PathBuf,
}

pub const CLAIMS: Format<LaunchClaim, str> =
    Format::json("resume-claim", Place::Local("resuming/*"), Writing::InPlace)
        .kept_for(Duration::from_secs(600));

impl LaunchClaim {
    pub fn new(start: Start) -> Self {
        Self {
            token: text::random(8),
            session: None,
            window: None,
            start: Some(start),
            process: None,
            failure: None,
        }
    }

    pub fn is_in(&self, pane: &PaneRef) -> bool {
        let is_first = |process: &ProcessId| {
            process.is_local() && pane.has_pid(process.pid) && Some(process.start) == pane.pane_start
        };
        // A script that starts the user's shell afterwards stands above it.
        let is_under_first = |process: &ProcessId| {
            process.info().zip(pane.process()).is_some_and(|(own, first)| own.parent == first.pid)
        };
        self.process.as_ref().is_some_and(|process| is_first(process) || is_under_first(process))
    }

    /// True if `supervise resume` has started the agent with this id in this pane.
    pub fn exists(id: &AgentId, pane: Option<&PaneRef>) -> bool {
        pane.is_some_and(|pane| CLAIMS.at(id.as_str()).load().is_some_and(|claim| claim.is_in(pane)))
    }

    pub fn running(&self) -> Option<&ProcessId> {
        self.process.as_ref().filter(|process| process.is_alive())
    }
}

/// Which agent last ended in a session. It saves a search of the registry when a person resumes that session.
#[derive(Serialize, Deserialize)]
pub struct LastOwner {
    pub agent: AgentId,
}

pub const LAST_OWNERS: Format<LastOwner, str> =
    Format::json("session-owner", Place::Shared("sessions/*"), Writing::Replaced).kept_for(ENDED_KEPT_FOR);

impl LastOwner {
    pub fn file(client: &str, session: &str) -> store::File<Self> {
        LAST_OWNERS.at(&text::digest(format!("{client} {session}")))
    }

    pub fn of(client: &str, session: &str) -> Option<AgentId> {
        Self::file(client, session).load().map(|owner| owner.agent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_is_only_in_the_pane_whose_very_process_has_taken_it() {
        let own = crate::sys::process::own_lineage().next().unwrap();
        let (id, socket) = ("%1".parse().unwrap(), PathBuf::new());
        let pane = PaneRef {
            id,
            socket,
            server: own.id(),
            pane_pid: Some(own.pid),
            pane_start: Some(own.start),
            pane_command: None,
        };
        let taken_by = |process| LaunchClaim {
            failure: None,
            token: String::new(),
            session: None,
            window: None,
            start: None,
            process: Some(process),
        };
        let mut elsewhere = serde_json::json!(own.id());
        elsewhere["space"] = "another host".into();
        assert!(
            taken_by(own.id()).is_in(&pane)
                && !taken_by(serde_json::from_value(elsewhere).unwrap()).is_in(&pane)
        );
        for other in [PaneRef { pane_pid: None, ..pane.clone() }, PaneRef { pane_start: None, ..pane }] {
            assert!(!taken_by(own.id()).is_in(&other));
        }
    }
}
