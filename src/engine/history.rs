//! What an agent has done, told from its record and the journal.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::queue;
use super::registry::journal;
use crate::model::event::{Event, EventKind};
use crate::model::history::{HistoryEntry, StepEntry, StepKind};
use crate::model::id::AgentId;
use crate::model::record::{AgentRecord, End};
use crate::model::state::State;
use crate::observe::launch::obstacles;
use crate::observe::snapshot::Snapshot;
use crate::sys::{clock, store};

const MOST_STEPS: usize = 200;

/// The events of these agents, by id. Some may be from before `from`.
pub fn events(records: &[AgentRecord], from: Timestamp) -> HashMap<&AgentId, Vec<Event>> {
    let mut events: HashMap<&AgentId, Vec<Event>> =
        records.iter().map(|record| (&record.id, Vec::new())).collect();
    let first_start = records.iter().map(|record| record.runs.first().map(|run| run.began)).min().flatten();
    let ids = records.iter().map(|record| record.id.as_str()).collect();
    // A day to spare, for a clock that has been set back.
    let from = first_start.and_then(|at| at.checked_sub(store::DAY).ok()).map_or(from, |at| at.max(from));
    for event in journal::read_back_to(from, &ids) {
        if let Some(own) = events.get_mut(&event.agent) {
            own.push(event);
        }
    }
    events
}

/// The histories of those of these agents that have done anything since `from`, the one that was last active last.
pub fn of(snapshot: &Snapshot, records: &[AgentRecord], from: Timestamp) -> Vec<HistoryEntry> {
    let events = events(records, from);
    let entry = |record: &AgentRecord| {
        let state = snapshot.present(&record.id).map(|agent| agent.state);
        let Summary { mut steps, worked, waited, outcome } =
            summarise(&events[&record.id], from, state.map(|_| snapshot.basis.time));
        steps.extend(starts_and_ends(record).filter(|step| step.at >= from));
        // An end may have the very time of the last thing that was known of the agent.
        steps.sort_by_key(|step| (step.at, step.kind == StepKind::Ended));
        let mut entry = HistoryEntry {
            id: record.id.clone(),
            name: record.profile.name.clone(),
            full_name: record.full_name(),
            team: record.profile.team.clone(),
            client: record.profile.client.clone(),
            cwd: record.launch.folder.to_string_lossy().into_owned(),
            host: None,
            state,
            end: record.lost.or(record.last_real_run().and_then(|run| run.end)).filter(|_| state.is_none()),
            lost: snapshot.is_lost(&record.id),
            obstacle: snapshot.is_lost(&record.id).then(|| obstacles::first_of_lost(record)).flatten(),
            outcome,
            needs: None,
            worked_seconds: worked.as_secs(),
            waited_seconds: waited.as_secs(),
            steps,
            earlier_steps: 0,
        };
        entry.keep_last(MOST_STEPS);
        entry
    };
    let is_active =
        |entry: &HistoryEntry| !entry.steps.is_empty() || entry.worked_seconds + entry.waited_seconds > 0;
    let mut entries: Vec<HistoryEntry> = records.iter().map(entry).filter(is_active).collect();
    entries.sort_by_key(|entry| entry.steps.last().map(|step| step.at));
    entries
}

/// A conversation that moves to another process neither ends nor starts.
fn starts_and_ends(record: &AgentRecord) -> impl Iterator<Item = StepEntry> {
    let step = |at, kind, text: &str| StepEntry { at, kind, text: text.into(), seconds: None };
    record.runs.iter().enumerate().flat_map(move |(n, run)| {
        let start = match n.checked_sub(1).map(|before| record.runs[before].end) {
            None => Some(StepKind::Started),
            Some(Some(End::Moved)) => None,
            Some(_) => Some(StepKind::Resumed),
        };
        let end = run.ended.zip(run.end).filter(|(_, end)| *end != End::Moved).map(|(at, end)| {
            let words = match (run.has_started || end != End::Unknown, run.was_interrupted) {
                (false, _) => "ended before it was ready".into(),
                (true, true) => format!("{}, in the middle of a turn", end.describe()),
                (true, false) => end.describe().into(),
            };
            step(at, StepKind::Ended, &words)
        });
        start.map(|kind| step(run.began, kind, "")).into_iter().chain(end)
    })
}

#[derive(Default)]
struct Summary {
    steps: Vec<StepEntry>,
    worked: Duration,
    waited: Duration,
    outcome: Option<String>,
}

/// `now` is given for an agent that still runs, whose last state lasts until then.
fn summarise(events: &[Event], from: Timestamp, now: Option<Timestamp>) -> Summary {
    let is_change =
        |event: &&Event| matches!(event.kind, EventKind::Changed { .. } | EventKind::Ended { .. });
    let changes: Vec<&Event> = events.iter().filter(is_change).collect();
    let requests: HashMap<Timestamp, &String> = events
        .iter()
        .filter_map(|event| match &event.kind {
            EventKind::Requested { text } => Some((event.at, text)),
            _ => None,
        })
        .collect();
    let mut summary = Summary::default();
    for (n, event) in changes.iter().enumerate() {
        let EventKind::Changed { state, reason } = &event.kind else { continue };
        let reason = requests.get(&event.at).copied().unwrap_or(reason);
        let until = changes.get(n + 1).map(|next| next.at).or(now).unwrap_or(event.at);
        let (lasted, counted) = (clock::between(event.at, until), clock::between(event.at.max(from), until));
        let step = |kind, seconds| StepEntry { at: event.at, kind, text: reason.clone(), seconds };
        match state {
            State::Working => summary.worked += counted,
            State::Waiting if until >= from => {
                summary.waited += counted;
                summary.steps.push(step(StepKind::Waited, Some(lasted.as_secs())));
            }
            State::Error if event.at >= from => summary.steps.push(step(StepKind::Failed, None)),
            _ => {}
        }
    }
    // A teammate's assignment may be noted after its reply.
    let (mut asked, mut in_order) = (None, Vec::from_iter(events));
    in_order.sort_by_key(|event| event.at);
    for event in in_order {
        let (kind, text, seconds) = match &event.kind {
            EventKind::Prompted { text } => {
                asked = Some(event.at);
                (StepKind::Asked, queue::without_frame(text), None)
            }
            EventKind::Replied { text, ending } => {
                summary.outcome = (event.at >= from).then(|| ending.as_ref().unwrap_or(text).clone());
                (StepKind::Said, text.as_str(), asked.take().map(|at| clock::between(at, event.at).as_secs()))
            }
            EventKind::Ended { .. } => {
                asked = None;
                continue;
            }
            EventKind::Began { .. } | EventKind::Changed { .. } | EventKind::Requested { .. } => continue,
        };
        summary.steps.extend((event.at >= from).then(|| StepEntry {
            at: event.at,
            kind,
            text: text.into(),
            seconds,
        }));
    }
    summary
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_is_counted_by_state_within_the_period_and_only_while_the_agent_runs() {
        let second = |n| Timestamp::from_second(n).unwrap();
        let changed = |state| EventKind::Changed { state, reason: "why".into() };
        let events = [
            (0, EventKind::Prompted { text: "go".into() }),
            (0, changed(State::Working)),
            (10, changed(State::Waiting)),
            (40, changed(State::Working)),
            (45, EventKind::Replied { text: "done".into(), ending: None }),
            (45, changed(State::Done)),
            (50, changed(State::Working)),
            (52, EventKind::Ended { end: End::Crashed }),
            (900, changed(State::Working)),
        ];
        let events = events.map(|(at, kind)| Event { at: second(at), agent: AgentId::default(), kind });
        let seconds = |from, now: Option<i64>| {
            let summary = summarise(&events, second(from), now.map(second));
            (summary.worked.as_secs(), summary.waited.as_secs(), summary.steps.len())
        };
        assert_eq!(
            [seconds(0, None), seconds(0, Some(903)), seconds(30, None)],
            [(17, 30, 3), (20, 30, 3), (7, 10, 2)]
        );
    }
}
