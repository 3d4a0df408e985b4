//! The one verdict on an agent's state. It takes data and the time, and nothing changes it afterwards.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::activity::Activity;
use crate::model::limit::Limit;
use crate::model::reason::Dialog;
use crate::model::request::Call;
use crate::model::screen::Screen;
use crate::model::state::State;
use crate::observe::history::{Now, StateHistory};
use crate::observe::hook_record::ToldRequest;
use crate::observe::merge::{Reading, Source, Sources, Weighed};
use crate::observe::sighting::Absence;
use crate::sys::{clock, text};

/// A request's hook fires this close to its dialog.
const ASK_SLACK: Duration = Duration::from_secs(2);
/// A running turn changes the screen more often than this.
const STILL_FOR: Duration = Duration::from_secs(3);
const SUSPENDED: &str = "suspended; `fg` in its shell resumes it";

#[derive(Clone, Copy, Default)]
pub struct InTeam {
    /// Its lead shows a dialog on its behalf.
    pub is_relayed: bool,
    pub has_teammates_at_work: bool,
}

pub struct StateFacts<'a> {
    pub absence: Option<&'a Absence>,
    pub sources: &'a Sources,
    pub weighed: Option<&'a Weighed>,
    pub screen: Option<&'a Screen>,
    /// For how long that has shown the same conversation, where nothing else shows whether a turn runs.
    pub still_for: Option<Duration>,
    /// The requests that its hooks have told of, and the tool that it has last begun to use.
    pub asks: &'a [ToldRequest],
    pub tool: Option<&'a Call>,
    /// The id of the call whose dialog its mod last saw on top.
    pub on_top: Option<&'a str>,
    pub team: InTeam,
    /// When its last turn ended, if that has left nothing running but servers.
    pub only_servers_since: Option<Timestamp>,
    pub limit: Option<Limit>,
    pub is_suspended: bool,
    /// It was resumed in the middle of a turn, and has not begun another.
    pub is_interrupted: bool,
    /// Its conversation has had no prompt yet.
    pub is_blank: bool,
    pub is_pane_short: bool,
    pub is_pane_viewed: bool,
    /// When it was marked as unread.
    pub marked: Option<Timestamp>,
    /// Why it could not wake.
    pub wake_failure: Option<&'a str>,
    pub before: Option<&'a StateHistory>,
}

pub struct Verdict {
    /// With its state.
    pub history: StateHistory,
    pub reason: String,
    /// Which source it comes from, and why.
    pub why: String,
    pub dialog: Option<Dialog>,
    pub asks: Vec<ToldRequest>,
    /// Its dialog is in its lead's pane.
    pub waits_on_lead: bool,
}

pub fn decide(facts: &StateFacts, now: Timestamp) -> Verdict {
    let believed = believe(facts, now);
    let reading = believed.as_ref().ok().map(|(reading, _)| reading);
    let mut asks = reading.map_or(Vec::new(), |reading| open_asks(facts, reading, now));
    let shown = follow_screen(&mut asks, facts.screen, facts.before);
    asks.sort_by_key(|ask| ask.call_id.is_none() || ask.call_id.as_deref() != facts.on_top);
    let mut history = follow_history(facts, reading, asks.first(), now);
    history.shown = shown;
    let dialog = match reading.map(|reading| &reading.activity) {
        Some(Activity::Waiting(reason)) => Some(asks.first().map_or(&reason.kind, |ask| &ask.dialog).clone()),
        _ => None,
    };
    let why_unknown = if let Err(Absence::Unseen(why)) = &believed { why.as_str() } else { "" };
    let reason = match facts.limit {
        Some(limit) if history.state != State::Exited && !facts.is_suspended => {
            let menu = if history.state == State::Waiting { "; a menu is open" } else { "" };
            limit.describe(now) + menu
        }
        _ => reason(facts, reading, asks.first(), why_unknown),
    };
    let why = match &believed {
        Ok((reading, why)) => format!("This comes from its {}. {why}", reading.source.name()),
        Err(Absence::Exited) => "Its process is gone.".into(),
        Err(Absence::Asleep) => {
            "Its client was ended to free its memory, and a sleeper keeps its pane.".into()
        }
        Err(_) if why_unknown.is_empty() => "None of the sources below says anything.".into(),
        Err(_) => format!("No source can be trusted: {why_unknown}."),
    };
    let waits_on_lead = reading.is_some_and(|reading| reading.activity == Activity::WaitingOnLead);
    Verdict { history, reason, why, dialog, asks, waits_on_lead }
}

/// What the agent is taken to be doing and why, or why no source is believed.
fn believe(facts: &StateFacts, now: Timestamp) -> Result<(Reading, &'static str), Absence> {
    use Activity::*;
    if let Some(absence) = facts.absence {
        return Err(absence.clone());
    }
    let weighed = facts.weighed.ok_or(Absence::Unseen(String::new()))?;
    let only_screen_tells = facts.sources.hooks.is_none();
    let (activity, why) = match (&weighed.reading.activity, &facts.sources.screen) {
        _ if facts.team.is_relayed => (WaitingOnLead, "Its lead shows a dialog on its behalf."),
        (Background, _) if facts.only_servers_since.is_some() && !facts.team.has_teammates_at_work => {
            let reading = Reading { source: Source::Hooks, activity: Finished, at: facts.only_servers_since };
            return Ok((reading, "Its turn is over, and only servers still run."));
        }
        (Finished, _) if facts.team.has_teammates_at_work => {
            (Background, "Its own turn is over, and its teammates are at work.")
        }
        // A source that only says "ready" leaves it to the screen to say how the turn ended.
        (Ready, Some(end @ Interrupted)) | (Ready | Background, Some(end @ Failed(_)))
            if only_screen_tells =>
        {
            (end.clone(), weighed.why)
        }
        (activity, _) => (activity.clone(), weighed.why),
    };
    match activity {
        Working | Background if facts.is_suspended => Err(Absence::Unseen(SUSPENDED.into())),
        Working | Waiting(_) if is_unconfirmed(facts, weighed, now) => {
            Err(Absence::Unseen(unreadable(facts).into()))
        }
        _ => Ok((Reading { activity, ..weighed.reading.clone() }, why)),
    }
}

/// No hook tells of Esc. True if the screen cannot either, and has not moved as it would in a turn.
fn is_unconfirmed(facts: &StateFacts, weighed: &Weighed, now: Timestamp) -> bool {
    weighed.is_open
        && matches!(weighed.reading.source, Source::Hooks | Source::StatusFile | Source::Mod)
        && facts.sources.title.is_none()
        && weighed.reading.at.is_some_and(|at| clock::has_passed(STILL_FOR, at, now))
        && facts.still_for >= Some(STILL_FOR)
}

fn unreadable(facts: &StateFacts) -> &'static str {
    if facts.is_pane_short {
        "its pane is too short to show whether a turn runs"
    } else {
        "its screen does not show whether a turn runs"
    }
}

/// The requests that the dialog now open can be about.
fn open_asks(facts: &StateFacts, reading: &Reading, now: Timestamp) -> Vec<ToldRequest> {
    let cleared = facts.before.and_then(|before| before.cleared);
    let opened = if reading.source == Source::Hooks { None } else { reading.at };
    let is_open = |ask: &&ToldRequest| {
        reading.activity.is_waiting()
            && !clock::is_after(cleared, Some(ask.at), now)
            && opened.is_none_or(|opened| clock::between(ask.at, opened) < ASK_SLACK)
    };
    facts.asks.iter().filter(is_open).cloned().collect()
}

fn follow_history(
    facts: &StateFacts,
    reading: Option<&Reading>,
    ask: Option<&ToldRequest>,
    time: Timestamp,
) -> StateHistory {
    let without_reading = match facts.absence {
        Some(Absence::Exited) => State::Exited,
        Some(Absence::Asleep) => State::Asleep,
        Some(Absence::Unseen(_)) | None => State::Unknown,
    };
    let now = Now {
        reading: reading.ok_or(without_reading),
        request: ask.map(|ask| ask.id.as_str()),
        viewed: facts.is_pane_viewed,
        marked: facts.marked,
        ends_are_told: facts.sources.hooks.is_some()
            || facts.is_blank
            || facts.screen.is_some_and(|screen| screen.is_unused),
        time,
    };
    let mut history = StateHistory::follow(facts.before, &now);
    // A hook may have told of the next dialog already, and that one has not closed.
    if let Some(before) = facts.before
        && facts.sources.hooks_are_early
        && before.cleared != history.cleared
    {
        history.cleared = Some(before.since);
    }
    let is_idle_by_pane = history.state == State::Idle && reading.is_some_and(|reading| reading.at.is_none());
    if let Some(told) = &facts.sources.hooks
        && told.activity.is_in_turn()
        && is_idle_by_pane
    {
        history.overruled = Some(told.at);
    }
    history
}

/// The words that go with an agent's state. `why_unknown` is empty unless its sources were set aside.
fn reason(
    facts: &StateFacts,
    reading: Option<&Reading>,
    ask: Option<&ToldRequest>,
    why_unknown: &str,
) -> String {
    use Activity::*;
    let is_brief = reading.is_some_and(|reading| matches!(reading.source, Source::Osc | Source::Title));
    match (reading.map(|reading| &reading.activity), &facts.sources.screen) {
        _ if let Some(why) = facts.wake_failure => format!("cannot wake: {why}"),
        (Some(Waiting(_)), _) if let Some(ask) = ask => ask.call.summary(),
        (Some(Waiting(_)), Some(Waiting(shown))) if is_brief && shown.kind != Dialog::Other => {
            shown.text.clone()
        }
        (Some(Waiting(reason)), _) => reason.text.clone(),
        (Some(Failed(reason)), _) => text::line(&reason.text, 200),
        (Some(WaitingOnLead), _) => facts.tool.map_or("permission prompt".into(), Call::summary),
        _ if facts.is_suspended => SUSPENDED.into(),
        (Some(Ready | Interrupted), _) if facts.is_interrupted => "interrupted".into(),
        (Some(Working), _) if let Some(Screen { retrying: Some(words), .. }) = facts.screen => words.clone(),
        (None, _) if why_unknown.is_empty() && facts.screen.is_some() && facts.is_pane_short => {
            unreadable(facts).into()
        }
        _ => why_unknown.into(),
    }
}

/// A client shows parallel requests one by one, and nothing but the screen says which. This puts that one first,
/// takes out those that were shown before it, and returns all that have shown so far.
fn follow_screen(
    asks: &mut Vec<ToldRequest>,
    screen: Option<&Screen>,
    before: Option<&StateHistory>,
) -> Vec<String> {
    let mut shown = before.filter(|_| !asks.is_empty()).map_or(Vec::new(), |before| before.shown.clone());
    let sign = |ask: &ToldRequest| -> String {
        let name = ask.call.file.as_ref().and_then(|file| file.rsplit('/').next());
        name.unwrap_or(ask.call.subject.trim_end_matches('…')).split_whitespace().collect()
    };
    let is_on_screen = |ask: &&ToldRequest| {
        screen.is_some_and(|screen| !sign(ask).is_empty() && screen.dialog_text.contains(&sign(ask)))
    };
    let mut candidates: Vec<&ToldRequest> =
        asks.iter().filter(|ask| !is_answered(&shown, &ask.id)).filter(is_on_screen).collect();
    candidates.sort_by_key(|ask| std::cmp::Reverse(sign(ask).len()));
    if let Some(front) = candidates.first().filter(|front| asks.len() > 1 && shown.last() != Some(&front.id))
    {
        shown.push(front.id.clone());
    }
    asks.retain(|ask| !is_answered(&shown, &ask.id));
    asks.sort_by_key(|ask| shown.last() != Some(&ask.id));
    shown
}

pub fn is_answered(shown: &[String], id: &str) -> bool {
    shown.iter().rev().skip(1).any(|earlier| earlier == id)
}
