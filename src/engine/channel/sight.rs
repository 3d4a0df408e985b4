//! An agent as it is this instant. A snapshot's screen may be a moment old.

use std::time::Duration;

use super::needs::{self, Obstacle, PaneFacts, Purpose, ReachFacts};
use crate::engine::stop_orders::StopProgress;
use crate::model::activity::Activity;
use crate::model::screen::{Input, Screen};
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::found::Role;
use crate::observe::presence;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;
use crate::sys::tmux::{self, Look, Pane, ansi};

/// The column at which the text of an input box begins, at the latest.
const BOX_MARGIN: usize = 3;
const LOADED_WITHIN: Duration = Duration::from_secs(60);

pub struct Sight<'a> {
    pub agent: &'a Agent,
    pub facts: ReachFacts,
    pub rows: Vec<ansi::Row>,
    /// Only a `Channel` hands this out, since keys are sent through it.
    pub(super) look: Option<Look<'a>>,
}

impl<'a> Sight<'a> {
    pub fn of(agent: &'a Agent, snapshot: &Snapshot) -> Self {
        let look = agent.pane.as_ref().and_then(tmux::look);
        let rows = look.as_ref().map_or(Vec::new(), |look| ansi::parse(&look.screen));
        // These are read after the capture: a stop may begin meanwhile, and the foreground that tmux will compare
        // must be the agent's.
        let mut facts = facts(agent, snapshot);
        facts.pane.is_reached = look.is_some();
        if facts.pane.is_reached && facts.pane.is_in_front {
            facts.pane.screen = agent.read_screen(&rows);
        }
        let mut sight = Self { agent, facts, rows, look };
        sight.facts.pane.may_show_suggestion = sight.may_show_suggestion();
        sight
    }

    pub fn allows(&self, purpose: Purpose) -> Result<(), Obstacle> {
        needs::check(purpose, &self.facts)
    }

    pub fn screen(&self) -> &Screen {
        &self.facts.pane.screen
    }

    pub fn cursor_column(&self) -> Option<usize> {
        self.look.as_ref()?.cursor_column()
    }

    /// A command changes the look of the input box, which is still where Enter goes.
    pub fn take_command_for_draft(&mut self) {
        let screen = &mut self.facts.pane.screen;
        if !screen.command_draft.is_empty() {
            screen.input = Input::holding(&screen.command_draft);
        }
    }

    /// Without colour, only its cursor hints that text is a suggestion, and a draft can have its cursor there too.
    fn may_show_suggestion(&self) -> bool {
        let is_plain = |(style, _): (ansi::Style, char)| style.foreground.is_none() && !style.dim;
        self.cursor_column().is_some_and(|column| column < BOX_MARGIN)
            && self.rows.iter().rev().take(4).flat_map(ansi::Row::cells).all(is_plain)
    }
}

/// All that can be known without a look at its screen.
pub(super) fn facts(agent: &Agent, snapshot: &Snapshot) -> ReachFacts {
    let is_its = |progress: &StopProgress| {
        progress.order.is_for(&agent.id, agent.process.as_ref())
            || progress.order.occupant.agent == agent.process
    };
    let of_pane = |pane: &Pane| PaneFacts {
        is_reached: true,
        is_in_front: agent.is_in_front(),
        is_short: pane.is_short(),
        is_in_copy_mode: pane.in_mode,
        is_input_off: pane.input_off,
        is_raw: pane.is_raw(),
        has_unread_input: pane.has_unread_input(),
        ..PaneFacts::default()
    };
    ReachFacts {
        state: agent.state,
        is_alive: agent.process.as_ref().is_some_and(|process| process.is_alive()),
        is_suspended: agent.is_suspended(),
        is_loading: is_loading(agent, snapshot),
        is_being_stopped: StopProgress::all().iter().any(is_its),
        is_limited: agent.profile.limit.is_some_and(|limit| limit.holds_messages(clock::now())),
        is_typed_to: agent.pane.as_ref().is_some_and(presence::is_typed_on_page),
        has_helpers: has_helpers(agent, snapshot),
        pane: agent.pane.as_ref().map(of_pane).unwrap_or_default(),
    }
}

/// The wait has a limit, because our hooks may have been removed since its last run.
fn is_loading(agent: &Agent, snapshot: &Snapshot) -> bool {
    agent.client.resume().is_some_and(|client| client.loads_late())
        && agent.hooks().is_none()
        && snapshot.basis.tracked.get(&agent.id).is_some_and(|tracked| !tracked.former.is_empty())
        && agent.process.as_ref().is_some_and(|process| process.start.elapsed() < LOADED_WITHIN)
}

/// Whether it has teammates or subagents, whose dialogs could open in its pane.
pub fn has_helpers(agent: &Agent, snapshot: &Snapshot) -> bool {
    has_teammates(agent, snapshot) || has_subagents(agent)
}

fn has_teammates(agent: &Agent, snapshot: &Snapshot) -> bool {
    let is_running_mate = |other: &Agent| {
        other.teammate().is_some() && other.team == agent.team && other.state != State::Exited
    };
    // A lead goes on listing teammates whose panes have closed, so for those its word does not count.
    let has_others = agent
        .record
        .as_ref()
        .map(|record| &record.state)
        .is_some_and(|state| !state.inside.is_empty() || state.has_teammates && !state.has_spawned_panes);
    has_others || matches!(agent.role, Role::Lead) && snapshot.agents.iter().any(is_running_mate)
}

/// Of background work, only a shell is sure to open no dialog.
fn has_subagents(agent: &Agent) -> bool {
    match (agent.state, agent.sources.status.as_ref().map(|status| &status.activity)) {
        (State::Background, status) => status != Some(&Activity::Background),
        (State::Error, Some(Activity::Working)) => !agent.sources.leads,
        _ => false,
    }
}
