//! An agent as it is found: its process, its pane and its team, before it is known by an id.

use std::path::{Path, PathBuf};

use super::hook_record::{HookRecord, HookState};
use crate::clients::Client;
use crate::clients::transcript::Transcript;
use crate::model::hosting::Hosting;
use crate::model::profile::Session;
use crate::model::team::{Lead, LeadStatus, Member, TeamId};
use crate::observe::sleep::Sleep;
use crate::sys::process::{self, ProcessId, Table};
use crate::sys::tmux::{Pane, PaneRef};

#[derive(Clone)]
pub enum Role {
    Solo,
    Lead,
    Teammate(Box<Teammate>),
}

#[derive(Clone)]
pub struct Teammate {
    pub member: Member,
    pub lead_status: LeadStatus,
    /// `None` for an untracked one: only teams that the hooks have seen are stopped automatically.
    pub lead: Option<Lead>,
    pub deleted: bool,
}

#[derive(Clone)]
pub struct FoundAgent {
    pub client: &'static dyn Client,
    pub team: Option<TeamId>,
    pub role: Role,
    /// It may have ended.
    pub process: Option<ProcessId>,
    /// What that process knows itself as, if it has a pid namespace of its own. Its hooks go by this.
    pub inside: Option<ProcessId>,
    /// Where it runs or ran, even if tmux does not answer now.
    pub at: Option<PaneRef>,
    /// That pane, as just listed.
    pub pane: Option<Pane>,
    pub cwd: PathBuf,
    /// Where its client keeps its files.
    pub home: PathBuf,
    pub record: Option<Box<HookRecord>>,
    pub session: Option<Session>,
    /// Set if it runs under its client's daemon. `process` is then the daemon's child, and not the one in the pane.
    pub hosting: Option<Hosting>,
    /// Its process has left, and the daemon's has yet to start.
    pub is_moving: bool,
    /// Set if it sleeps. `process` is then the one that it last had.
    pub sleep: Option<Box<Sleep>>,
}

impl FoundAgent {
    /// The name that a teammate's lead knows it by, whatever a person has renamed it to.
    pub fn name_in_team(&self) -> Option<&str> {
        self.teammate().map(|teammate| teammate.member.name.as_str())
    }

    pub fn teammate(&self) -> Option<&Teammate> {
        if let Role::Teammate(teammate) = &self.role { Some(teammate) } else { None }
    }

    /// What its hooks have said, if any has been tied to its process.
    pub fn hooks(&self) -> Option<&HookState> {
        self.record.as_ref().map(|record| &record.state)
    }

    pub fn session_id(&self) -> Option<&str> {
        self.session.as_ref().map(|session| session.id.as_str())
    }

    /// Whether `process` carries it, or has handed it to the daemon and stayed.
    pub fn is_or_was(&self, process: &ProcessId) -> bool {
        self.process.as_ref() == Some(process)
            || self.hosting.as_ref().is_some_and(|h| h.origin.as_ref() == Some(process))
    }

    /// The process that stands for it in its pane.
    pub fn process_in_pane(&self) -> Option<&ProcessId> {
        self.hosting.as_ref().map_or(self.process.as_ref(), |hosting| hosting.viewer.as_ref())
    }

    /// Whether it was recorded on another host, or in another pid namespace.
    pub fn is_beyond_reach(&self) -> bool {
        self.at.as_ref().is_some_and(|at| at.server.life() == crate::sys::process::Life::Unknown)
    }

    pub fn is_asleep(&self) -> bool {
        self.sleep.is_some()
    }

    pub fn is_orphan(&self) -> bool {
        self.teammate().is_some_and(|teammate| matches!(teammate.lead_status, LeadStatus::Orphan(_)))
    }

    pub fn team_name(&self) -> Option<&str> {
        self.team.as_ref().map(|team| team.name.as_str())
    }

    /// Where it works now, which need not be where it started.
    pub fn workplace(&self) -> &Path {
        self.hooks().and_then(|hooks| hooks.cwd.as_deref()).map_or(&self.cwd, Path::new)
    }

    /// `%3 work:1.2`.
    pub fn whereabouts(&self) -> String {
        match (&self.pane, &self.at) {
            (Some(pane), _) => pane.label(),
            (None, Some(at)) => at.id.to_string(),
            (None, None) => "no pane".into(),
        }
    }

    /// Resident bytes of it and all that it has started.
    pub fn memory(&self, table: &Table) -> Option<u64> {
        let process = self.sleep.as_ref().map_or(&self.process, |sleep| &sleep.sleeper);
        let root = process.as_ref().map_or_else(|| self.pane.as_ref()?.process.clone(), ProcessId::info);
        root.map(|root| table.memory(root))
    }

    pub fn asks_several(&self) -> bool {
        self.hooks().is_some_and(|hooks| hooks.asks.len() > 1)
    }

    pub fn is_suspended(&self) -> bool {
        self.process.as_ref().is_some_and(|agent| agent.is_alive() && process::is_suspended(agent.pid))
    }

    /// Whether the pane shows this agent, and not the shell that it was suspended to or another conversation.
    pub fn is_in_front(&self) -> bool {
        self.pane.is_some()
            && self.hosting.as_ref().is_none_or(|hosting| hosting.is_shown)
            && self
                .process_in_pane()
                .and_then(|process| process.info())
                .is_some_and(|info| info.holds_foreground())
    }

    /// The file that holds its current conversation, and how to read it.
    pub fn transcript(&self) -> Option<(&'static dyn Transcript, PathBuf)> {
        let client = self.client.conversation()?;
        Some((client, client.file(self.session.as_ref()?, &self.home)?))
    }
}

/// The name of an agent that nobody has named.
pub fn default_name(client: &str, cwd: &Path) -> String {
    cwd.file_name().map_or(client.into(), |name| crate::sys::text::line(&name.to_string_lossy(), 100))
}
