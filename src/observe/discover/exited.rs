//! Which of the agents whose processes have gone are still listed.

use std::time::Duration;

use super::clues::Clues;
use crate::model::state::State;
use crate::observe::found::FoundAgent;
use crate::sys::clock;

/// How long an agent that has left the user's own pane is still listed.
const EXITED_FOR: Duration = Duration::from_secs(3600);

/// Adds those of `gone` that are still worth listing, of which the latest in each pane is one.
pub fn add(clues: &Clues, agents: &mut Vec<FoundAgent>, mut gone: Vec<FoundAgent>) {
    gone.sort_by_key(|agent| std::cmp::Reverse(agent.process.as_ref().map(|process| process.start)));
    for mut exited in gone {
        exited.is_moving = is_moving(clues, &exited);
        if !has_moved(&exited, agents) && (exited.is_moving || still_shows(clues, &exited, agents)) {
            agents.push(exited);
        }
    }
}

/// Whether the conversation of a process that has ended goes on as one of `running`.
fn has_moved(exited: &FoundAgent, running: &[FoundAgent]) -> bool {
    running.iter().filter_map(|agent| agent.hosting.as_ref()).any(|hosting| {
        exited.hosting.as_ref().is_some_and(|earlier| earlier.job == hosting.job)
            || exited.session.as_ref().is_some_and(|session| Some(&session.id) == hosting.moved_from.as_ref())
    })
}

/// An exited agent is listed until its pane is put to other use.
fn still_shows(clues: &Clues, exited: &FoundAgent, others: &[FoundAgent]) -> bool {
    let Some(pane) = &exited.pane else { return false };
    let history = clues.tracked(exited.process.as_ref(), None).map(|tracked| &tracked.history);
    let is_old = history
        .is_some_and(|history| history.state == State::Exited && clock::since(history.since) > EXITED_FOR);
    let has_successor =
        others.iter().any(|other| other.at.as_ref().is_some_and(|at| at.same_place(&pane.at)));
    !is_old && !has_successor && clues.scan.fronts.iter().all(|(other, _)| other.at != pane.at)
}

/// Whether an agent's process has left only because its client's daemon is taking the conversation over.
fn is_moving(clues: &Clues, exited: &FoundAgent) -> bool {
    let tracked = clues.tracked(exited.process.as_ref(), None).filter(|tracked| tracked.ended.is_none());
    let session = tracked.and_then(|tracked| exited.session.as_ref().or(tracked.profile.session.as_ref()));
    exited
        .client
        .daemon()
        .zip(session)
        .is_some_and(|(daemon, session)| daemon.is_taking_over(&exited.home, &session.id))
}
