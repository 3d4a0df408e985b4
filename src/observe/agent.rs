//! One agent, as a snapshot shows it.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::hook_record::{Ask, HookRecord, HookState};
use super::merge::Sources;
use crate::clients::Client;
use crate::model::event::{Excerpt, LastTurn};
use crate::model::hosting::Hosting;
use crate::model::limit::Limit;
use crate::model::reason::Dialog;
use crate::model::record::{AgentRecord, Session, full_name};
use crate::model::screen::Screen;
use crate::model::state::State;
use crate::model::team::TeamId;
use crate::model::team::{Lead, LeadStatus, Member};
use crate::sys::process::{ProcessId, Table};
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
pub struct Neighbour {
    pub id: String,
    pub label: String,
}

/// What an agent's name is made from.
#[derive(Clone, Default)]
pub struct Names {
    /// From its pane's option or from its client.
    pub given: Option<String>,
    /// Its name, before it is told apart from others.
    pub wanted: String,
    /// What the first release called it, which stays a target.
    pub first_release: String,
    /// The name of its lead, if it is a teammate.
    pub lead: Option<String>,
}

#[derive(Clone)]
pub struct Agent {
    pub id: String,
    pub client: &'static dyn Client,
    pub name: String,
    pub names: Names,
    pub team: Option<TeamId>,
    pub role: Role,
    /// It may have ended.
    pub process: Option<ProcessId>,
    /// Where it runs or ran, even if tmux does not answer now.
    pub at: Option<PaneRef>,
    /// That pane, as just listed.
    pub pane: Option<Pane>,
    pub cwd: PathBuf,
    /// Where its client keeps its files.
    pub home: PathBuf,
    pub record: Option<HookRecord>,
    pub session: Option<Session>,
    /// Set if it runs under its client's daemon. `process` is then the daemon's child, and not the one in the pane.
    pub hosting: Option<Hosting>,
    /// Its process has left, and the daemon's has yet to start.
    pub is_moving: bool,
    /// Its record as it ended, in the first snapshot that sees it run again.
    pub resumed_from: Option<Box<AgentRecord>>,
    /// It was resumed in the middle of a turn, and has not begun another.
    pub is_interrupted: bool,
    pub kept: bool,
    pub secretary: bool,
    /// Agents of other teams in its git work tree.
    pub shares_tree_with: Vec<Neighbour>,
    pub work_tree: Option<PathBuf>,
    pub branch: Option<String>,

    pub state: State,
    pub since: Timestamp,
    pub reason: String,
    /// What it waits at, if that is in its own pane.
    pub dialog: Option<Dialog>,
    /// The requests that its open dialogs are about, oldest first.
    pub asks: Vec<Ask>,
    /// The pane that shows its dialog, if that is not its own.
    pub answer_in: Option<Pane>,
    /// The usage limit that stopped its last turn.
    pub limit: Option<Limit>,
    /// Its last prompts and replies, from its client's own record.
    pub excerpts: Vec<Excerpt>,
    /// What its transcript said when its last turn had ended.
    pub last_turn: Option<LastTurn>,
    pub sources: Sources,
    pub screen: Option<Screen>,
    /// Why the sources came to this state.
    pub why: String,
}

impl Agent {
    pub fn teammate(&self) -> Option<&Teammate> {
        if let Role::Teammate(teammate) = &self.role { Some(teammate) } else { None }
    }

    /// What its hooks have said, if any has been tied to its process.
    pub fn hooks(&self) -> Option<&HookState> {
        self.record.as_ref().map(|record| &record.state)
    }

    pub fn is_running(&self) -> bool {
        self.state != State::Exited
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

    /// Whether its last turn ran to its end, looked at or not.
    pub fn has_finished(&self) -> bool {
        let told = [&self.sources.hooks, &self.sources.osc, &self.sources.record]
            .into_iter()
            .flatten()
            .max_by_key(|report| report.at);
        self.state.is_at_rest()
            && told.is_none_or(|report| report.activity == crate::model::activity::Activity::Finished)
    }

    /// Whether it has finished a turn, though work from an earlier one keeps its state at `background`.
    pub fn is_done_behind_old_tasks(&self) -> bool {
        self.state == State::Background && self.hooks().is_some_and(HookState::has_only_old_tasks)
    }

    /// Whether it was recorded on another host, or in another pid namespace.
    pub fn is_beyond_reach(&self) -> bool {
        self.at.as_ref().is_some_and(|at| at.server.life() == crate::sys::process::Life::Unknown)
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

    /// `alpha@api` for a teammate of `api`, and any other agent's name.
    pub fn full_name(&self) -> String {
        full_name(&self.name, self.names.lead.as_deref())
    }

    /// `@api`, if it leads a team or is in one.
    pub fn team_label(&self) -> Option<String> {
        self.team.as_ref().map(|_| format!("@{}", self.names.lead.as_ref().unwrap_or(&self.name)))
    }

    /// The words that the first release took for it, other than its id.
    pub fn first_release_words(&self) -> impl Iterator<Item = String> {
        let name = &self.names.first_release;
        let pane = self.at.as_ref().filter(|_| self.teammate().is_none_or(|mate| !mate.member.released));
        let in_team = self.team_name().map(|team| format!("{name}@{team}"));
        [name.clone()].into_iter().chain(in_team).chain(pane.map(|at| at.id.to_string()))
    }

    /// True if its present process has had a prompt.
    pub fn has_been_prompted(&self) -> bool {
        self.hooks().is_some_and(|hooks| hooks.prompted.is_some()) || !self.excerpts.is_empty()
    }

    /// Its last prompts and replies, oldest first.
    pub fn excerpts(&self) -> &[Excerpt] {
        self.hooks().map(|hooks| &hooks.excerpts).filter(|told| !told.is_empty()).unwrap_or(&self.excerpts)
    }

    /// `%3 work:1.2`.
    pub fn whereabouts(&self) -> String {
        match (&self.pane, &self.at) {
            (Some(pane), _) => pane.label(),
            (None, Some(at)) => at.id.to_string(),
            (None, None) => "no pane".into(),
        }
    }

    /// `alpha@api (%3 work:1.2)`.
    pub fn label(&self) -> String {
        format!("{} ({})", self.full_name(), self.whereabouts())
    }

    /// Where a person should go to deal with it.
    pub fn pane_to_visit(&self) -> Option<&Pane> {
        self.answer_in.as_ref().or(self.pane.as_ref())
    }

    /// Resident bytes of it and all that it has started.
    pub fn memory(&self, table: &Table) -> Option<u64> {
        let root = self.process.as_ref().map_or_else(|| self.pane.as_ref()?.process.clone(), ProcessId::info);
        root.map(|root| table.memory(root))
    }
}

/// The name of an agent that nobody has named.
pub fn default_name(client: &str, cwd: &Path) -> String {
    cwd.file_name().map_or(client.into(), |name| crate::sys::text::line(&name.to_string_lossy(), 100))
}
