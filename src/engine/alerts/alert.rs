//! One thing that the user is told.

use std::path::Path;

use serde::Serialize;

use crate::engine::config::{self, ConfigChange};
use crate::engine::told::Told;
use crate::model::health::{Concern, ConcernKind};
use crate::model::host::Audience;
use crate::model::id::AgentId;
use crate::model::profile::full_name;
use crate::model::record::End;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::index::Tracked;
use crate::sys::tmux::PaneId;
use crate::sys::{masking, paths, text};

/// One change, as the user's command reads it on standard input.
#[derive(Clone, Default, Serialize)]
pub struct Alert {
    /// `None` for a notice of ours, such as an automatic stop.
    pub(super) state: Option<State>,
    pub(super) id: AgentId,
    pub(super) name: String,
    pub(super) team: String,
    /// Empty on this machine.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) host: String,
    pub(super) pane: String,
    pub(super) socket: String,
    pub(super) reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) concern: Option<ConcernKind>,
    /// Who and where, in one line.
    pub(super) title: String,
    /// Where its screen was saved, after a crash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) screen: Option<String>,
    /// A person is looking at the pane.
    pub(super) viewed: bool,
    #[serde(skip)]
    pub(super) audience: Audience,
}

impl Alert {
    /// `is_in_team` says that its finished turn is left for `of_team` to tell.
    pub fn of(agent: &Agent, is_in_team: bool) -> Self {
        let pane = agent.pane_to_visit();
        let elsewhere =
            agent.answer_in.as_ref().map_or(String::new(), |pane| format!("; answer in {}", pane.label()));
        let state = if agent.is_done_behind_old_tasks() { State::Done } else { agent.state };
        let news = if state == State::Error { "failed".into() } else { format!("is {}", state.name()) };
        // Such turns end all the time, and none of them needs a person.
        let is_routine = state == State::Done && (agent.secretary || is_in_team);
        Self {
            audience: if is_routine { Audience::Command } else { Audience::All },
            state: Some(state),
            id: agent.id.clone(),
            name: agent.profile.name.clone(),
            team: agent.team_name().unwrap_or_default().into(),
            host: String::new(),
            pane: pane.map(|pane| pane.at.id.to_string()).unwrap_or_default(),
            socket: pane.map(|pane| pane.at.socket.display().to_string()).unwrap_or_default(),
            reason: agent.reason.clone(),
            title: format!("{} {news}{elsewhere}", agent.label()),
            screen: None,
            concern: None,
            viewed: pane.is_some_and(|pane| pane.viewed),
        }
    }

    /// For an agent that has ended when nobody meant it to. `screen` is where its screen was saved.
    pub fn of_end(id: &AgentId, tracked: &Tracked, end: End, remedy: String, screen: Option<&Path>) -> Self {
        let pane = tracked.run.at.as_ref();
        let name = full_name(&tracked.profile.name, tracked.profile.lead_name.as_deref());
        let place = pane.map_or(String::new(), |pane| format!(" ({})", pane.id));
        Self {
            state: Some(State::Exited),
            id: id.clone(),
            name: tracked.profile.name.clone(),
            team: tracked.profile.team.clone().unwrap_or_default(),
            host: String::new(),
            pane: pane.map(|pane| pane.id.to_string()).unwrap_or_default(),
            socket: pane.map(|pane| pane.socket.display().to_string()).unwrap_or_default(),
            reason: remedy,
            title: format!("{name}{place} {}", end.describe_loss()),
            screen: screen.map(paths::shown),
            concern: None,
            viewed: false,
            audience: Audience::All,
        }
    }

    /// For a teammate that has ended before it got going. It leads to the lead, which has not been told.
    pub fn of_failed_start(lead: &Agent, name: &str, pane: PaneId) -> Self {
        Self {
            state: Some(State::Error),
            title: format!("{} ({pane}) ended as it started", text::line(name, 200)),
            reason: "its lead takes it for running".into(),
            audience: Audience::All,
            ..Self::of(lead, false)
        }
    }

    pub fn of_failed_wake(agent: &Agent, why: &str) -> Self {
        Self {
            state: Some(State::Error),
            title: format!("{} cannot wake", agent.label()),
            reason: text::line(why, 300),
            ..Self::of(agent, false)
        }
    }

    /// For a team that is done as a whole. `head` is its lead, if that runs.
    pub fn of_team(head: &Agent) -> Self {
        let title =
            format!("team {} ({}) is done", head.team_label().unwrap_or_default(), head.whereabouts());
        Self {
            state: Some(State::Done),
            title,
            reason: String::new(),
            audience: Audience::People,
            ..Self::of(head, false)
        }
    }

    /// For an agent that needs a person for another reason than a change of its state.
    pub fn about(agent: &Agent, reason: &str) -> Self {
        Self {
            state: Some(State::Waiting),
            title: agent.label(),
            reason: reason.into(),
            ..Self::of(agent, false)
        }
    }

    pub fn of_concern(agent: &Agent, Concern { kind, text, .. }: &Concern) -> Self {
        let news = match kind {
            ConcernKind::Stalled => "has stalled",
            ConcernKind::Looping => "is looping",
            ConcernKind::Memory => "needs much memory",
            ConcernKind::Collision => "is in a collision",
        };
        Self {
            state: Some(agent.state),
            concern: Some(*kind),
            title: format!("{} {news}", agent.label()),
            reason: text.clone(),
            audience: Audience::AllAndPhone,
            ..Self::of(agent, false)
        }
    }

    pub fn pushed_notice(text: String) -> Self {
        Self { audience: Audience::AllAndPhone, ..Self::notice(text) }
    }

    pub fn notice(text: String) -> Self {
        Self { title: text::line(&text, 1000), ..Self::default() }
    }

    /// Once for each error, however many watchers come and go meanwhile.
    pub fn of_configuration(config: &config::Config) -> Option<Self> {
        if Told::load().config_error == config.error {
            return None;
        }
        Told::edit(|told| told.config_error = config.error.clone());
        // Unrecorded, as on a full disk, it would be told at every pass.
        let error = Told::load().config_error.filter(|error| Some(error) == config.error.as_ref())?;
        Some(Self::pushed_notice(format!("nothing is stopped or approved automatically: {error}")))
    }

    pub(super) fn line(&self) -> String {
        if self.reason.is_empty() { self.title.clone() } else { format!("{}: {}", self.title, self.reason) }
    }

    fn change(&self) -> Option<ConfigChange> {
        match self.state.filter(|_| self.concern.is_none())? {
            State::Waiting => Some(ConfigChange::Waiting),
            State::Error => Some(ConfigChange::Error),
            State::Done => Some(ConfigChange::Done),
            _ => None,
        }
    }

    pub(super) fn is_for_people(&self, config: &config::Alerts) -> bool {
        self.audience != Audience::Command && self.change().is_none_or(|change| config.on.contains(&change))
    }

    pub(super) fn is_pushed(&self, config: &config::Alerts) -> bool {
        match config.ntfy_on.as_ref().zip(self.change()) {
            Some((chosen, change)) => self.audience != Audience::Command && chosen.contains(&change),
            None => self.is_urgent() && self.is_for_people(config),
        }
    }

    pub(super) fn is_urgent(&self) -> bool {
        matches!(self.state, Some(State::Waiting | State::Error | State::Exited))
            || self.audience == Audience::AllAndPhone
    }
}

/// A reason up to its first flag, quotation or address, since any of those may be followed by a key.
pub fn opening_words(reason: &str) -> String {
    let masked = masking::mask(reason);
    let is_plain = |word: &&str| {
        !word.starts_with('-')
            && !word.contains(['=', '"', '@', '•', '<', '|'])
            && !word.starts_with('\'')
            && !word.contains("://")
    };
    let opening = masked.split(' ').take_while(is_plain).collect::<Vec<_>>().join(" ");
    if opening == reason { opening } else { opening + " …" }
}
