//! One agent, as a snapshot shows it.
//!
//! It is built in three stages, of which each holds the one before and is never changed again: a `FoundAgent`,
//! a `Sighting` and an `Agent`. What needs only an early stage takes that.

use std::path::PathBuf;

use jiff::Timestamp;

use super::hook_record::{HookState, OpenCall, ToldRequest};
use super::opened::{self, Opened};
use super::sighting::Sighting;
use crate::model::event::{Excerpt, LastTurn};
use crate::model::form::Form;
use crate::model::health::{self, Health};
use crate::model::id::AgentId;
use crate::model::profile::Profile;
use crate::model::reason::Dialog;
use crate::model::request::Call;
use crate::model::state::State;
use crate::sys::tmux::Pane;
use crate::sys::{clock, text};

#[derive(Clone)]
pub struct Agent {
    pub sighting: Box<Sighting>,
    pub profile: Profile,
    pub state: State,
    pub since: Timestamp,
    pub reason: String,
    /// Why the sources came to this state.
    pub why: String,
    /// What it waits at, if that is in its own pane.
    pub dialog: Option<Dialog>,
    /// The requests that its open dialogs are about, oldest first.
    pub asks: Vec<ToldRequest>,
    /// Its client's id for the call that it waits on.
    pub call_id: Option<String>,
    /// The pane that shows its dialog, if that is not its own.
    pub answer_in: Option<Pane>,
    /// It was resumed in the middle of a turn, and has not begun another.
    pub is_interrupted: bool,
    /// What its transcript said when its last turn had ended.
    pub last_turn: Option<LastTurn>,
    pub kept: bool,
    /// It has been marked so, or was done when it fell asleep, and nobody has looked at it since.
    pub is_unread: bool,
    pub secretary: bool,
    pub tree: Tree,
    /// What the watcher last found of it, as far as that still holds.
    pub health: Box<Health>,
}

pub struct RunningCall {
    pub tool: String,
    pub subject: String,
    pub at: Timestamp,
    /// No process of its can be older.
    pub not_before: Timestamp,
}

impl RunningCall {
    /// `Bash for 29s: cargo test`, with `remark` after the time.
    pub fn describe(&self, remark: &str) -> String {
        let colon = if self.subject.is_empty() { "" } else { ": " };
        format!("{} for {}{remark}{colon}{}", self.tool, text::age(clock::since(self.at)), self.subject)
    }
}

/// The git work tree that an agent works in.
#[derive(Clone, Default)]
pub struct Tree {
    pub root: Option<PathBuf>,
    pub branch: Option<String>,
    /// Agents of other teams in it.
    pub shared_with: Vec<AgentId>,
}

impl std::ops::Deref for Agent {
    type Target = Sighting;

    fn deref(&self) -> &Sighting {
        &self.sighting
    }
}

impl Agent {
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

    /// `alpha@api` for a teammate of `api`, and any other agent's name.
    pub fn full_name(&self) -> String {
        self.profile.full_name()
    }

    /// `@api`, if it leads a team or is in one.
    pub fn team_label(&self) -> Option<String> {
        self.team.is_some().then(|| self.profile.team_label())
    }

    /// `alpha@api (%3 work:1.2)`.
    pub fn label(&self) -> String {
        format!("{} ({})", self.full_name(), self.whereabouts())
    }

    /// The id of the request that it waits on. A dialog that no hook told of has one too.
    pub fn request_id(&self) -> Option<String> {
        // One dialog may follow another with no other state in between, so what is asked is part of the id.
        let asked = || match (&self.answer_in, self.hooks()) {
            _ if self.call_id.is_some() && self.unanswered.is_empty() => String::new(),
            (Some(_), Some(hooks)) => {
                format!("{:?} {:?}", hooks.turn, hooks.tool.as_ref().map(|call| &call.fingerprint))
            }
            // A call that has no result may only be running, beside a subagent's dialogs.
            _ => self.form().map(Form::digest).unwrap_or_default(),
        };
        let call = self.call_id.as_deref().unwrap_or_default();
        let unnamed = || {
            let after = self.opened().over.pop().unwrap_or_default();
            format!("r{}", text::digest(format!("{} {} {}{call}{after}", self.id, self.since, asked())))
        };
        (self.state == State::Waiting).then(|| self.asks.first().map_or_else(unnamed, |ask| ask.id.clone()))
    }

    /// It is read at each call, so that whoever opens or answers a request sees the result in the same snapshot.
    pub fn opened(&self) -> Opened {
        opened::of(self.client, &self.id)
    }

    /// The use of a tool that it waits on, if a hook has told of it. No hook tells of a teammate's request as such.
    pub fn asked_call(&self) -> Option<&Call> {
        let started = || self.hooks()?.tool.as_ref().filter(|_| self.answer_in.is_some());
        self.asks.first().map(|ask| &ask.call).or_else(started)
    }

    /// The dialog in its own pane.
    pub fn form(&self) -> Option<&Form> {
        self.screen.as_ref()?.form.as_deref()
    }

    /// The last reply of its present conversation, or the last prompt.
    pub fn last_said(&self, is_reply: bool) -> Option<&Excerpt> {
        let switched = self.hooks().and_then(|hooks| hooks.switched);
        let is_it = |excerpt: &&Excerpt| excerpt.is_reply == is_reply && Some(excerpt.at) >= switched;
        let all = self.last_turn.iter().flat_map(|turn| &turn.excerpts).chain(self.excerpts());
        let said = all.rev().find(is_it).into_iter().chain(self.health.assignment.iter().filter(is_it));
        said.max_by_key(|excerpt| excerpt.at)
            .filter(|_| self.session.as_ref().is_none_or(|session| session.is_blank != Some(true)))
    }

    /// The call that it has last begun and not ended, while it works.
    pub fn running_call(&self) -> Option<RunningCall> {
        if !self.state.is_busy() {
            return None;
        }
        let by_hooks = self.hooks().and_then(|hooks| {
            // No hook ends a call that Esc has cut short.
            let is_current = |open: &&OpenCall| {
                open.subagent.is_some() || self.state == State::Working && Some(open.at) >= hooks.prompted
            };
            let open = hooks.calls.0.iter().rfind(is_current)?;
            // The time at a dialog is not the call's.
            Some(RunningCall {
                tool: open.tool.clone(),
                subject: open.subject.clone(),
                at: open.at.max(self.since),
                not_before: open.at,
            })
        });
        by_hooks.or_else(|| {
            let request = self.unanswered.first()?;
            let call = self.client.protocol()?.doing(request, self.workplace());
            let (tool, subject) = call
                .map_or((text::line(&request.tool, 100), String::new()), |call| (call.tool, call.subject));
            // A client waits for a hook, and not for its own record.
            let not_before = request.at?.checked_sub(std::time::Duration::from_secs(1)).ok()?;
            Some(RunningCall { tool, subject, at: request.at?.max(self.since), not_before })
        })
    }

    /// Orders agents by their need of a person.
    pub fn need(&self) -> ((State, bool), Timestamp) {
        (health::need(self.state.counted(self.is_unread), &self.health.concerns), self.since)
    }

    /// Where a person should go to deal with it.
    pub fn pane_to_visit(&self) -> Option<&Pane> {
        self.answer_in.as_ref().or(self.pane.as_ref())
    }
}
