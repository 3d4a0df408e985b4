//! Follows a client that has been started, until it shows the conversation, asks something, or ends.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::anyhow;

use super::entries::{entry, failure};
use super::plan::ResumePlan;
use super::start::claim_file;
use crate::model::record::AgentRecord;
use crate::model::recovery::{ResumeEntry, ResumeOutcome};
use crate::model::screen::Input;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::preview;
use crate::observe::sleep::SLEEPS;
use crate::observe::snapshot::Snapshot;
use crate::sys::tmux::{self, Capture, Found, PaneCommand, PaneRef, ansi};
use crate::sys::{suggest, text};

const TIMEOUT: Duration = Duration::from_secs(60);
/// A client that has opened its conversation draws its input box, or a dialog, well within this time.
const DRAWN_WITHIN: Duration = Duration::from_secs(3);
/// A screen that looks like a dialog for this long is no longer being drawn.
const DIALOG_STAYS: Duration = Duration::from_secs(1);

pub struct Attempt {
    record: AgentRecord,
    /// `None` if another command started it.
    pub own: Option<(ResumePlan, PaneRef)>,
    began: Instant,
    opened_at: Option<Instant>,
    waiting_since: Option<Instant>,
}

impl Attempt {
    pub fn new(plan: ResumePlan, pane: PaneRef) -> Self {
        let record = plan.record.clone();
        Self { own: Some((plan, pane)), ..Self::of_another(record) }
    }

    pub fn of_another(record: AgentRecord) -> Self {
        Self { record, own: None, began: Instant::now(), opened_at: None, waiting_since: None }
    }

    pub fn socket(&self) -> Option<PathBuf> {
        self.own.as_ref().map(|(_, pane)| pane.socket.clone())
    }

    /// `None` while it is too early to say.
    pub fn outcome(&mut self, snapshot: &Snapshot) -> Option<ResumeEntry> {
        let agent = snapshot.running(&self.record.id);
        let sleeper = snapshot
            .asleep(&self.record.id)
            .filter(|asleep| asleep.sleep.as_ref().is_some_and(|sleep| !sleep.is_moving()));
        match (sleeper, &self.own) {
            (Some(sleeper), None)
                if let Some(why) = sleeper.sleep.as_ref().and_then(|sleep| sleep.failure.as_ref()) =>
            {
                return Some(failure(&self.record, &anyhow!("{why}")));
            }
            (Some(sleeper), own) if own.as_ref().is_none_or(|(plan, _)| plan.stays_asleep) => {
                let entry = entry(
                    &self.record,
                    ResumeOutcome::Asleep,
                    &format!("is back asleep in {}", sleeper.whereabouts()),
                );
                let at = sleeper.at.as_ref();
                return Some(ResumeEntry {
                    pane: at.map(|at| at.id),
                    socket: at.map(|at| at.socket.to_string_lossy().into_owned()),
                    ..entry
                });
            }
            _ => {}
        }
        if agent.is_none() && self.has_ended() {
            return Some(failure(
                &self.record,
                &anyhow!("its client ended as it started{}", self.last_words(snapshot)),
            ));
        }
        let (outcome, news) = match agent.and_then(|agent| self.judge(agent, snapshot)) {
            Some(verdict) => verdict,
            None if self.began.elapsed() < TIMEOUT => return None,
            None => (
                ResumeOutcome::Unconfirmed,
                "was started, but has not shown its conversation within a minute".into(),
            ),
        };
        let pane = agent.and_then(|agent| agent.at.as_ref()).or(self.own.as_ref().map(|(_, pane)| pane));
        Some(ResumeEntry {
            hint: (outcome == ResumeOutcome::Waiting).then(|| suggest::for_target("jump", &self.record.id)),
            pane: pane.map(|pane| pane.id),
            socket: pane.map(|pane| pane.socket.to_string_lossy().into_owned()),
            notes: self.own.as_ref().map_or(Vec::new(), |(plan, _)| plan.notes.clone()),
            ..entry(&self.record, outcome, &news)
        })
    }

    fn judge(&mut self, agent: &Agent, snapshot: &Snapshot) -> Option<(ResumeOutcome, String)> {
        let place = agent.whereabouts();
        // A queued message may have begun a turn already, and that turn a dialog.
        let is_in_use = agent.hooks().is_some_and(|hooks| hooks.prompted.is_some());
        let screen = preview::capture(agent).map(|capture| agent.read_screen(&ansi::parse(&capture)));
        let shows_dialog = screen
            .as_ref()
            .and_then(|screen| screen.activity.as_ref())
            .is_some_and(|shown| shown.is_waiting());
        if !is_in_use && (agent.state == State::Waiting || shows_dialog) {
            let news = format!("is waiting at a start-up dialog in {place}");
            let stays = self.waiting_since.get_or_insert_with(Instant::now).elapsed() >= DIALOG_STAYS;
            return stays.then_some((ResumeOutcome::Waiting, news));
        }
        self.waiting_since = None;
        if !snapshot.basis.tracked.get(&agent.id)?.run.has_started || !self.is_in_its_session(agent) {
            return None;
        }
        let is_drawn = screen.is_some_and(|screen| screen.input != Input::Absent);
        if !is_drawn && !is_in_use && self.opened_at.get_or_insert_with(Instant::now).elapsed() < DRAWN_WITHIN
        {
            return None;
        }
        Some(match &self.own {
            None => (ResumeOutcome::AlreadyRunning, format!("is already running ({place})")),
            Some((plan, _)) if plan.has_conversation => {
                (ResumeOutcome::Resumed, format!("is back in {place}"))
            }
            Some(_) => (
                ResumeOutcome::StartedAfresh,
                format!("had no prompt yet, and has started afresh in {place}"),
            ),
        })
    }

    /// Only what this very process has said counts, and not what is remembered of the agent.
    fn is_in_its_session(&self, agent: &Agent) -> bool {
        if !self.own.as_ref().is_some_and(|(plan, _)| plan.has_conversation) {
            return true;
        }
        let by_hooks = agent.hooks().and_then(|hooks| hooks.sessions.last().cloned());
        let shown = by_hooks.or_else(|| agent.client.report(&agent.instance()?).session);
        shown.is_some() && shown.as_ref() == self.record.profile.session.as_ref().map(|session| &session.id)
    }

    fn has_ended(&self) -> bool {
        let is_unclaimed = |is_for_sleeper| {
            claim_file(&self.record.id, is_for_sleeper).load().is_none_or(|claim| claim.running().is_none())
        };
        let nobody_wakes_it = || {
            !SLEEPS.at(&self.record.id).load().is_some_and(|sleep| sleep.is_moving()) && is_unclaimed(false)
        };
        let Some((plan, pane)) = &self.own else { return nobody_wakes_it() };
        let is_gone = pane.process().is_none() || plan.shell.is_some() && is_unclaimed(plan.stays_asleep);
        // A message that was waiting wakes a sleeper at once, and the client takes its pane.
        is_gone && (!plan.stays_asleep || nobody_wakes_it())
    }

    /// Returns the end of what its pane showed, and closes a dead one that no sleeper needs.
    /// A client may quote its flags, so they are cut out.
    fn last_words(&self, snapshot: &Snapshot) -> String {
        let Some((plan, at)) = &self.own else { return String::new() };
        let Found::Same(pane) = snapshot.servers.find(at) else { return String::new() };
        // In a live pane, the cursor's own row is a shell's prompt.
        let part = match pane.process {
            Some(_) => pane.at_cursor().and_then(|cursor| cursor.row.checked_sub(1)).map(Capture::LinesTo),
            None => Some(Capture::Scrollback),
        };
        let mut shown = part.and_then(|part| pane.capture(part)).unwrap_or_default();
        if plan.bed.is_none() && pane.process.is_none() {
            tmux::perform(&[(pane, PaneCommand::Close)]);
        }
        let session = self.record.profile.session.as_ref().map(|session| &session.id);
        let values = plan.start.arguments.iter().filter(|word| Some(*word) != session);
        let parts = values.flat_map(|word| word.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)));
        for part in parts.filter(|part| part.len() >= 8 && !part.starts_with("--")) {
            shown = shown.replace(part, "…");
        }
        let is_its = |line: &&str| !line.trim().is_empty() && !line.starts_with("Pane is dead");
        shown.lines().rfind(is_its).map_or(String::new(), |line| format!(": {}", text::line(line, 300)))
    }
}
