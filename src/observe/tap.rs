//! The last OSC 7501 report that a pane's listener has stored.

use serde::{Deserialize, Serialize};

use crate::model::activity::Stamped;
use crate::sys::process::{ProcessId, Tick};
use crate::sys::store::{Format, Place, Writing};
use crate::sys::tmux::{PaneKey, PaneRef};

#[derive(Serialize, Deserialize)]
pub struct Heard {
    /// A report is sent once, so it holds only while its listener has missed nothing.
    pub tap: ProcessId,
    pub latest: Option<Stamped>,
    /// No report has come yet. Otherwise, there is no `latest` only if the agent has cleared it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_silent: bool,
    /// The agent that it listened to until that had ended, after which no report can come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outlived: Option<ProcessId>,
    /// When it saw that agent end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Tick>,
}

impl Heard {
    /// Whether it has heard the last of `agent`. It may have followed the launcher that started it.
    pub fn has_outlived(&self, agent: &ProcessId) -> bool {
        let launched = |first: &ProcessId| first.start <= agent.start && Some(agent.start) < self.until;
        self.outlived.as_ref().is_some_and(|first| first == agent || launched(first))
    }
}

pub const HEARD: Format<Heard, PaneKey> = Format::json("osc", Place::Shared("osc/*"), Writing::InPlace);

pub fn load(pane: &PaneRef) -> Option<Heard> {
    HEARD.at(&pane.key()).load()
}

pub fn latest(pane: &PaneRef) -> Option<Stamped> {
    let heard = load(pane)?;
    heard.latest.filter(|_| heard.tap.is_alive())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_heard_of_one_agent_says_nothing_of_those_before_and_after_it() {
        let own = crate::sys::process::own_lineage().next().unwrap().id();
        let at = |seconds| own.start.plus(std::time::Duration::from_secs(seconds));
        let started = |seconds| {
            let mut process = own.clone();
            process.start = at(seconds);
            process
        };
        let (outlived, until) = (Some(started(1)), Some(at(3)));
        let heard = Heard { tap: own.clone(), latest: None, is_silent: false, outlived, until };
        assert_eq!(
            [0, 1, 2, 4].map(|seconds| heard.has_outlived(&started(seconds))),
            [false, true, true, false]
        );
    }
}
