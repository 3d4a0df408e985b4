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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::activity::Activity::*;
    use crate::model::activity::Stamped;
    use crate::model::reason::Failure;
    use crate::observe::merge;

    /// Every verdict is given at this second.
    const NOW: i64 = 100;

    fn second(n: i64) -> Timestamp {
        Timestamp::from_second(n).unwrap()
    }

    fn at(n: i64, activity: Activity) -> Option<Stamped> {
        Some(Stamped { activity, at: second(n) })
    }

    fn by_hooks(activity: Activity) -> Sources {
        Sources { hooks: at(90, activity), ..Sources::default() }
    }

    fn by_status(activity: Activity) -> Sources {
        Sources { status: at(90, activity), ..Sources::default() }
    }

    fn dialog() -> Activity {
        Waiting(Dialog::Permission.saying("may I?"))
    }

    /// Its id and its call's id are its command.
    fn ask(command: &str, n: i64) -> ToldRequest {
        let call = serde_json::json!({"tool": "Bash", "subject": command, "fingerprint": ""});
        ToldRequest {
            id: command.into(),
            call: serde_json::from_value(call).unwrap(),
            dialog: Dialog::Plan,
            subagent: None,
            call_id: Some(command.into()),
            at: second(n),
        }
    }

    fn ids(verdict: &Verdict) -> Vec<&str> {
        verdict.asks.iter().map(|ask| ask.id.as_str()).collect()
    }

    static NO_SOURCES: std::sync::LazyLock<Sources> = std::sync::LazyLock::new(Sources::default);

    fn usual<'a>() -> StateFacts<'a> {
        StateFacts {
            absence: None,
            sources: &NO_SOURCES,
            weighed: None,
            screen: None,
            still_for: None,
            asks: &[],
            tool: None,
            on_top: None,
            team: InTeam::default(),
            only_servers_since: None,
            limit: None,
            is_suspended: false,
            is_interrupted: false,
            is_blank: false,
            is_pane_short: false,
            is_pane_viewed: false,
            marked: None,
            wake_failure: None,
            before: None,
        }
    }

    fn judge(sources: &Sources, facts: StateFacts) -> Verdict {
        let now = second(NOW);
        let weighed = merge::with_pane(merge::reports(sources, now), sources, now);
        decide(&StateFacts { sources, weighed: weighed.as_ref(), ..facts }, now)
    }

    fn state(sources: &Sources, facts: StateFacts) -> State {
        judge(sources, facts).history.state
    }

    #[test]
    fn an_absence_overrules_every_source_and_says_why() {
        for (absence, state, why) in [
            (Absence::Exited, State::Exited, "is gone"),
            (Absence::Asleep, State::Asleep, "a sleeper"),
            (Absence::Unseen("tmux is silent".into()), State::Unknown, "trusted: tmux is silent"),
        ] {
            let verdict = judge(&by_hooks(Working), StateFacts { absence: Some(&absence), ..usual() });
            assert!(verdict.history.state == state && verdict.why.contains(why), "{}", verdict.why);
        }
        assert!(judge(&NO_SOURCES, usual()).why.starts_with("None of the sources"));
        assert!(judge(&by_hooks(Working), usual()).why.starts_with("This comes from its hooks."));
    }

    #[test]
    fn a_lead_is_not_done_before_its_teammates_and_servers_alone_are_no_work() {
        let team = InTeam { has_teammates_at_work: true, ..InTeam::default() };
        let only_servers_since = Some(second(90));
        let (finished, background) = (&by_hooks(Finished), &by_hooks(Background));
        assert_eq!(state(finished, usual()), State::Done);
        assert_eq!(state(finished, StateFacts { team, ..usual() }), State::Background);
        assert_eq!(state(background, usual()), State::Background);
        assert_eq!(state(background, StateFacts { only_servers_since, ..usual() }), State::Done);
        assert_eq!(state(background, StateFacts { only_servers_since, team, ..usual() }), State::Background);
    }

    #[test]
    fn a_teammate_waits_on_the_dialog_that_its_lead_shows() {
        let (team, request) = (InTeam { is_relayed: true, ..InTeam::default() }, ask("make", 90));
        let verdict = judge(&by_hooks(Working), StateFacts { team, tool: Some(&request.call), ..usual() });
        assert!(verdict.waits_on_lead && verdict.history.state == State::Waiting);
        assert_eq!(verdict.reason, "Bash: make");
    }

    #[test]
    fn the_screen_says_how_a_turn_ended_only_where_no_hook_does() {
        let failed = Some(Failed(Failure::Other.saying("overloaded")));
        let without_hooks = Sources { screen: failed, ..by_status(Ready) };
        let verdict = judge(&without_hooks, usual());
        assert_eq!((verdict.history.state, verdict.reason.as_str()), (State::Error, "overloaded"));
        assert_eq!(state(&Sources { hooks: at(80, Ready), ..without_hooks }, usual()), State::Idle);
    }

    #[test]
    fn a_turn_that_just_stops_is_done_only_if_nothing_would_have_told_of_its_end() {
        let working = judge(&by_status(Working), usual()).history;
        let after_turn = || StateFacts { before: Some(&working), ..usual() };
        let (ready, unused) = (&by_status(Ready), Screen { is_unused: true, ..Screen::default() });
        assert_eq!(state(ready, after_turn()), State::Done);
        assert_eq!(state(&by_hooks(Ready), after_turn()), State::Idle);
        assert_eq!(state(ready, StateFacts { is_blank: true, ..after_turn() }), State::Idle);
        assert_eq!(state(ready, StateFacts { screen: Some(&unused), ..after_turn() }), State::Idle);
    }

    #[test]
    fn a_turn_that_the_pane_shows_to_be_over_stays_overruled() {
        let overruled = |sources: Sources| judge(&sources, usual()).history.overruled;
        assert_eq!(overruled(Sources { screen: Some(Ready), ..by_hooks(Working) }), Some(second(90)));
        assert_eq!(overruled(Sources { screen: Some(dialog()), ..by_hooks(Working) }), None);
        assert_eq!(overruled(Sources { status: at(95, Ready), ..by_hooks(Working) }), None);
    }

    #[test]
    fn a_suspended_agent_is_not_said_to_work() {
        let suspended = |activity| judge(&by_hooks(activity), StateFacts { is_suspended: true, ..usual() });
        for (activity, state) in [(Working, State::Unknown), (Finished, State::Done)] {
            let verdict = suspended(activity);
            assert_eq!((verdict.history.state, verdict.reason.as_str()), (state, SUSPENDED));
        }
    }

    #[test]
    fn a_turn_is_in_doubt_once_the_only_screen_that_could_show_it_stands_still() {
        let still = || StateFacts { still_for: Some(STILL_FOR), ..usual() };
        let verdict = judge(&by_hooks(Working), still());
        assert!(verdict.history.state == State::Unknown && verdict.reason.contains("does not show"));
        assert_eq!(state(&by_hooks(Working), usual()), State::Working);
        for sources in [
            by_status(Working),
            Sources { record: at(90, Working), ..Sources::default() },
            Sources { title: Some(Working), ..by_hooks(Working) },
            Sources { hooks: at(NOW - 1, Working), ..Sources::default() },
        ] {
            assert_eq!(state(&sources, still()), State::Working, "{sources:?}");
        }
    }

    #[test]
    fn a_short_pane_is_blamed_only_if_its_screen_was_read_and_nothing_else_is_wrong() {
        let (screen, silent) = (Screen::default(), Absence::Unseen("tmux is silent".into()));
        let reason = |screen, is_pane_short, absence| {
            judge(&NO_SOURCES, StateFacts { screen, is_pane_short, absence, ..usual() }).reason
        };
        assert!(reason(Some(&screen), true, None).contains("too short"));
        assert_eq!([reason(None, true, None), reason(Some(&screen), false, None)], ["", ""]);
        assert_eq!(reason(Some(&screen), true, Some(&silent)), "tmux is silent");
    }

    #[test]
    fn only_an_agent_that_was_resumed_in_a_turn_is_said_to_be_interrupted() {
        let reason =
            |is_interrupted| judge(&by_hooks(Ready), StateFacts { is_interrupted, ..usual() }).reason;
        assert_eq!([true, false].map(reason), ["interrupted", ""]);
    }

    #[test]
    fn a_limit_is_the_reason_for_an_agent_that_could_go_on() {
        let limited = || StateFacts { limit: Some(Limit::new(second(90), second(900))), ..usual() };
        let reason = judge(&by_hooks(Ready), limited()).reason;
        assert!(reason.starts_with("limit resets") && !reason.contains("menu"));
        assert!(judge(&by_hooks(dialog()), limited()).reason.ends_with("a menu is open"));
        assert_eq!(
            judge(&NO_SOURCES, StateFacts { absence: Some(&Absence::Exited), ..limited() }).reason,
            ""
        );
        assert_eq!(judge(&by_hooks(Ready), StateFacts { is_suspended: true, ..limited() }).reason, SUSPENDED);
    }

    #[test]
    fn a_screen_that_knows_the_dialog_has_better_words_than_a_brief_source() {
        let reason = |sources, kind: Dialog| {
            judge(&Sources { screen: Some(Waiting(kind.saying("run make?"))), ..sources }, usual()).reason
        };
        let by_osc = Sources { osc: at(90, dialog()), ..Sources::default() };
        assert_eq!(reason(by_osc.clone(), Dialog::Permission), "run make?");
        assert_eq!(reason(by_osc, Dialog::Other), "may I?");
        assert_eq!(reason(by_status(dialog()), Dialog::Permission), "may I?");
    }

    #[test]
    fn a_request_is_not_given_to_a_dialog_that_opened_long_after_it_or_after_another_closed() {
        let asks = &[ask("old", 80), ask("early", 88), ask("make", 89)];
        let open = |sources, before| judge(&sources, StateFacts { asks, before, ..usual() });
        let verdict = open(by_status(dialog()), None);
        assert_eq!(ids(&verdict), ["make"]);
        assert_eq!((verdict.dialog, verdict.reason.as_str()), (Some(Dialog::Plan), "Bash: make"));
        assert!(open(by_status(Working), None).asks.is_empty());

        let mut before = StateHistory::default();
        before.cleared = Some(second(85));
        assert_eq!(ids(&open(by_hooks(dialog()), Some(&before))), ["early", "make"]);
    }

    #[test]
    fn where_hooks_are_early_a_closing_dialog_does_not_close_the_next() {
        let waiting = judge(&by_status(dialog()), usual()).history;
        let cleared = |status, hooks_are_early| {
            let sources = Sources { status: at(95, status), hooks_are_early, ..Sources::default() };
            judge(&sources, StateFacts { before: Some(&waiting), ..usual() }).history.cleared
        };
        assert_eq!([cleared(Working, false), cleared(Working, true)], [95, 90].map(|n| Some(second(n))));
        assert_eq!(cleared(dialog(), true), None);
    }

    #[test]
    fn of_parallel_requests_the_one_that_the_mod_names_comes_first() {
        let asks = &[ToldRequest { call_id: None, ..ask("nameless", 90) }, ask("a", 90), ask("b", 90)];
        let first =
            |on_top| judge(&by_hooks(dialog()), StateFacts { asks, on_top, ..usual() }).asks.remove(0).id;
        assert_eq!([Some("b"), None].map(first), ["b", "nameless"]);
    }

    #[test]
    fn the_screen_says_which_parallel_request_is_open_and_so_which_were_answered() {
        let all = [ask("", 90), ask("make", 90), ask("make test", 90), ask("halt", 90)];
        let showing = |asks, text: &str, before: Option<&StateHistory>| {
            let screen = Screen { dialog_text: text.into(), ..Screen::default() };
            judge(&by_hooks(dialog()), StateFacts { asks, screen: Some(&screen), before, ..usual() })
        };
        assert!(showing(&all, "other", None).history.shown.is_empty());
        assert!(showing(&all[1..2], "make", None).history.shown.is_empty());

        let first = showing(&all, "Run:maketest", None);
        assert_eq!(ids(&first), ["make test", "", "make", "halt"]);
        let again = showing(&all, "Run:maketest", Some(&first.history));
        assert_eq!(again.history.shown, ["make test"]);
        let next = showing(&all, "Run:halt", Some(&again.history));
        assert_eq!(ids(&next), ["halt", "", "make"]);
        assert!(showing(&[], "", Some(&next.history)).history.shown.is_empty());
    }
}
