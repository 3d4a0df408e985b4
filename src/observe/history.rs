//! What no source says: since when an agent has been in its state, and whether a person has looked.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::merge::{Reading, Source};
use crate::model::activity::Activity;
use crate::model::state::State;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateHistory {
    pub state: State,
    pub since: Timestamp,
    /// Tells one dialog or finished turn from the next, where no other state was seen in between.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    episode: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// Turns that finished by then have been looked at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    looked: Option<Timestamp>,
    /// When a dialog was last seen to have closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleared: Option<Timestamp>,
    /// The turn that hooks told of up to this time was seen to be over, which a draft must not undo by hiding the signs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overruled: Option<Timestamp>,
    /// Of several requests at once, those whose dialogs have shown, in order. All but the last are answered.
    #[serde(default)]
    pub shown: Vec<String>,
}

/// What a snapshot has found out about one agent.
pub struct Now<'a> {
    /// `Err` is a state that needs no source: exited, or unknown.
    pub reading: Result<&'a Reading, State>,
    pub request: Option<&'a str>,
    pub viewed: bool,
    /// When it was marked as unread.
    pub marked: Option<Timestamp>,
    /// Whether some source tells a finished turn from an interrupted one.
    pub ends_are_told: bool,
    /// When the snapshot began: what was stamped later may not be in it.
    pub time: Timestamp,
}

impl Default for StateHistory {
    fn default() -> Self {
        Self::unknown(Timestamp::UNIX_EPOCH)
    }
}

impl StateHistory {
    /// For an agent of which nothing is remembered.
    pub fn unknown(time: Timestamp) -> Self {
        let now = Now {
            reading: Err(State::Unknown),
            request: None,
            viewed: false,
            marked: None,
            ends_are_told: false,
            time,
        };
        Self::follow(None, &now)
    }

    /// Whether a mark from this time still holds.
    pub fn is_unread(&self, marked: Option<Timestamp>) -> bool {
        marked > self.looked
    }

    pub fn follow(before: Option<&Self>, now: &Now) -> Self {
        let (was, looked) = (before.map(|before| before.state), before.and_then(|before| before.looked));
        let at = now.reading.ok().and_then(|reading| reading.at);
        let mut state = match now.reading.map(|reading| &reading.activity) {
            Err(state) => state,
            Ok(Activity::Working) => State::Working,
            Ok(Activity::Waiting(_) | Activity::WaitingOnLead) => State::Waiting,
            Ok(Activity::Background) => State::Background,
            Ok(Activity::Failed(_)) => State::Error,
            Ok(Activity::Finished) if crate::sys::clock::is_after(at, looked, now.time) => State::Done,
            Ok(Activity::Ready) if now.ends_are_told => State::Idle,
            Ok(Activity::Ready) if matches!(was, Some(State::Working | State::Background | State::Done)) => {
                State::Done
            }
            Ok(Activity::Ready | Activity::Finished | Activity::Interrupted) => State::Idle,
        };
        let is_marked = now.marked > looked;
        let is_looked_at = now.viewed && (state == State::Done || is_marked);
        match state {
            State::Done if is_looked_at => state = State::Idle,
            State::Idle if is_marked && !is_looked_at => state = State::Done,
            _ => {}
        }
        // A hook's word for a dialog comes seconds after the dialog, so its time marks no new one.
        let marks_episode = |reading: &&Reading| match state {
            State::Waiting => reading.source != Source::Hooks,
            State::Done | State::Error => {
                reading.source == Source::Hooks || !now.ends_are_told && reading.activity != Activity::Ready
            }
            _ => false,
        };
        let episode = now.reading.ok().filter(marks_episode).and_then(|reading| reading.at);
        let request = now.request.map(str::to_owned);
        let same = before.filter(|before| {
            let is_later =
                |(old, new)| crate::sys::clock::between(old, new) > std::time::Duration::from_millis(500);
            let new_request =
                before.request.as_ref().zip(request.as_ref()).is_some_and(|(old, new)| old != new);
            before.state == state && !new_request && !before.episode.zip(episode).is_some_and(is_later)
        });
        // An old stamp may belong to an earlier spell in this state.
        let began = at
            .filter(|&at| before.is_none_or(|before| at > before.since) && !is_looked_at)
            .unwrap_or(now.time);
        let has_cleared = was == Some(State::Waiting) && !matches!(state, State::Waiting | State::Unknown);
        Self {
            state,
            since: same.map_or(began, |before| before.since),
            episode: episode.or(same.and_then(|before| before.episode)),
            request: request.or(same.and_then(|before| before.request.clone())),
            overruled: before.and_then(|before| before.overruled),
            shown: Vec::new(),
            looked: match state {
                _ if is_looked_at => Some(now.time).max(at).max(now.marked),
                State::Working => looked.max(now.marked),
                _ => looked,
            },
            cleared: if has_cleared {
                Some(began.min(now.time))
            } else {
                before.and_then(|before| before.cleared)
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The states after each `(activity, when it was told, viewed)`, one snapshot a second.
    fn states(ends_are_told: bool, steps: &[(Activity, i64, bool)]) -> Vec<State> {
        let (mut history, second) = (None, |n| Timestamp::from_second(n).unwrap());
        let follow = |(n, (activity, at, viewed)): (usize, &(Activity, i64, bool))| {
            let reading =
                Reading { source: Source::Hooks, activity: activity.clone(), at: Some(second(*at)) };
            let now = Now {
                marked: None,
                reading: Ok(&reading),
                request: None,
                viewed: *viewed,
                ends_are_told,
                time: second(n as i64),
            };
            history.insert(StateHistory::follow(history.as_ref(), &now)).state
        };
        steps.iter().enumerate().map(follow).collect()
    }

    #[test]
    fn done_holds_until_it_is_looked_at_and_returns_with_the_next_turn() {
        let finished = |at, viewed| (Activity::Finished, at, viewed);
        let steps = [
            finished(0, false),
            finished(0, false),
            finished(0, true),
            finished(0, false),
            finished(4, false),
        ];
        assert_eq!(states(true, &steps), [State::Done, State::Done, State::Idle, State::Idle, State::Done]);
    }

    #[test]
    fn without_hooks_only_a_turn_that_was_seen_is_done() {
        let steps = [(Activity::Ready, 0, false), (Activity::Working, 1, false), (Activity::Ready, 2, false)];
        assert_eq!(states(false, &steps), [State::Idle, State::Working, State::Done]);
    }
}
