//! What is remembered of one agent from one snapshot to the next.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::event::LastTurn;
use crate::model::hosting::Hosting;
use crate::model::profile::{Profile, Session};
use crate::model::record::{AgentRecord, End, Run, WindowPlace};
use crate::model::screen::Screen;
use crate::observe::history::StateHistory;
use crate::sys::clock::Monotonic;
use crate::sys::process::{self, ProcessId};
use crate::sys::store;
use crate::sys::tmux::PaneRef;

/// An agent's record is written again whenever `profile` or `run` changes. The rest is in the index alone.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracked {
    pub profile: Profile,
    pub run: CurrentRun,
    pub history: StateHistory,
    pub was_teammate: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosting: Option<Hosting>,
    /// It was resumed, or has worked in another session than its current one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_past: bool,
    /// The processes that it had before it was resumed, of which other files may still tell.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former: Vec<ProcessId>,
    /// It was resumed in the middle of a turn, and has not begun another.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_interrupted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_turn: Option<LastTurn>,

    /// The last capture, and the second in which it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screen: Option<Box<(i64, Screen)>>,
    /// The second in which its screen was last read, though no capture is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screen_read: Option<i64>,
    /// Since when the screen has shown the same conversation and no sign of a turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub still_since: Option<Monotonic>,
    /// When its screen was last read, it could not have shown a change of mode.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hides_mode: bool,

    /// The beginning of the last state that has its event in the journal.
    pub journaled: Option<Timestamp>,
    /// The last prompt or reply that has its event in the journal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excerpted: Option<Timestamp>,

    /// The same for what its lead has asked of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assigned: Option<Timestamp>,
    /// Its server has no other pane, and so ends if this one is closed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_in_last_pane: bool,
    /// When the end of its run was put in the registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<Timestamp>,
    /// It has just ended like this, as it would also have at the start of a shutdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubtful_end: Option<End>,
    /// It is no longer listed, and is kept only so that it would get its id again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_hidden: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CurrentRun {
    pub process: Option<ProcessId>,
    /// What that process knows itself as, if it has a pid namespace of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inside: Option<ProcessId>,
    pub at: Option<PaneRef>,
    pub place: Option<WindowPlace>,
    pub cwd: PathBuf,
    /// Where its client keeps its files.
    pub home: PathBuf,
    /// It has got past its start-up.
    pub has_started: bool,
    /// False in format 2, and while it has been seen only from a sandbox. Its record then lacks its environment.
    pub has_invocation: bool,
}

impl CurrentRun {
    /// The process as its hooks name it.
    pub fn for_hooks(&self) -> Option<&ProcessId> {
        self.inside.as_ref().or(self.process.as_ref())
    }
}

impl Tracked {
    /// For an agent that no snapshot has listed.
    pub fn unlisted(profile: Profile, run: CurrentRun, since: Timestamp) -> Self {
        Self { profile, run, history: StateHistory::unknown(since), is_hidden: true, ..Self::default() }
    }

    /// For an agent of which only its record is left, and `run` has not been seen to end.
    pub fn recorded(record: &AgentRecord, run: &Run) -> Self {
        let Run { process, pane, place, began, has_started, .. } = run.clone();
        let (cwd, home) = (record.launch.folder.clone(), record.launch.config_folder.clone());
        let run = CurrentRun {
            process,
            inside: None,
            at: pane,
            place,
            cwd,
            home,
            has_started,
            has_invocation: false,
        };
        Self::unlisted(record.profile.clone(), run, began)
    }

    /// True if it was resumed, or has worked in another session than this one.
    pub fn has_past_besides(&self, session: &str) -> bool {
        let is_other = |own: &Session| own.id != session && !own.is_blank.unwrap_or(!self.profile.has_worked);
        self.has_past || self.profile.session.as_ref().is_some_and(is_other)
    }

    /// Whether it runs or ran on this host. Another host's teammates are only shown here.
    pub fn is_of_this_namespace(&self) -> bool {
        self.run
            .process
            .as_ref()
            .or(self.run.at.as_ref().map(|at| &at.server))
            .is_some_and(|id| id.namespace() == process::namespace())
    }
}

/// Brings the agents of an earlier index up to date.
pub(super) fn upgrade_all(_version: u64, index: &mut Value) {
    let agents = index.get_mut("agents").and_then(Value::as_object_mut);
    agents.into_iter().flat_map(|agents| agents.values_mut()).for_each(upgrade);
}

/// Formats 1 and 2 had every field at the top.
fn upgrade(tracked: &mut Value) {
    store::rename_field(tracked, "course", "history");
    let Some(fields) = tracked.as_object_mut() else { return };
    for (group, names) in [
        ("profile", "client name given_name lead_name team lead session has_worked limit shown_mode"),
        ("run", "process at place cwd home has_started has_invocation"),
    ] {
        let moved = names.split(' ').filter_map(|name| fields.remove_entry(name)).collect();
        fields.insert(group.into(), Value::Object(moved));
    }
}
