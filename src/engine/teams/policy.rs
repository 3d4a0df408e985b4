//! When a teammate is stopped without being asked. These are the only four reasons.

use std::time::Duration;

use crate::engine::config::{Config, Grace};

/// The longest that an orphan may take to finish its turn.
const LAST_TURN: Duration = Duration::from_secs(60);
/// Leaves the client time to close the pane itself.
const AFTER_EXIT: Duration = Duration::from_millis(500);

/// What is known of one member. Each duration is how long its condition has held.
#[derive(Default)]
pub struct MemberFacts {
    /// Kept, the secretary, in use by a person, or of a lead that could not be identified.
    pub exempt: bool,
    pub deleted: bool,
    pub lead_gone: Option<Duration>,
    pub mid_turn: bool,
    pub idle_after_request: Option<Duration>,
    pub left_cleanly: Option<Duration>,
}

#[derive(Debug, PartialEq)]
pub enum Ruling {
    Stop(&'static str),
    /// Nothing is due before this much time has passed.
    Wait(Duration),
    Leave,
}

pub fn verdict(facts: &MemberFacts, config: &Config) -> Ruling {
    if facts.exempt || config.error.is_some() {
        return Ruling::Leave;
    }
    let grace = |grace| if let Grace::After(span) = grace { Some(span) } else { None };
    let orphan_grace =
        grace(config.teams.orphan_grace).map(|span| if facts.mid_turn { span.max(LAST_TURN) } else { span });
    let reasons = [
        ("its team was deleted", facts.deleted.then_some(Duration::ZERO), Some(Duration::ZERO)),
        ("its lead is gone", facts.lead_gone, orphan_grace),
        ("it ignored a shutdown request", facts.idle_after_request, grace(config.teams.shutdown_grace)),
        ("it exited and left its pane behind", facts.left_cleanly, Some(AFTER_EXIT)),
    ];
    let remaining =
        reasons.into_iter().filter_map(|(why, held, grace)| Some((grace?.saturating_sub(held?), why)));
    match remaining.min_by_key(|(left, _)| *left) {
        Some((Duration::ZERO, why)) => Ruling::Stop(why),
        Some((left, _)) => Ruling::Wait(left),
        None => Ruling::Leave,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn orphan(seconds: u64, mid_turn: bool) -> MemberFacts {
        MemberFacts { lead_gone: Some(Duration::from_secs(seconds)), mid_turn, ..MemberFacts::default() }
    }

    #[test]
    fn an_orphan_in_mid_turn_gets_a_minute_at_most() {
        let config = Config::default();
        assert_eq!(verdict(&orphan(1, false), &config), Ruling::Wait(Duration::from_secs(1)));
        assert_eq!(verdict(&orphan(2, false), &config), Ruling::Stop("its lead is gone"));
        assert_eq!(verdict(&orphan(2, true), &config), Ruling::Wait(Duration::from_secs(58)));
        assert_eq!(verdict(&orphan(60, true), &config), Ruling::Stop("its lead is gone"));
    }

    #[test]
    fn never_keep_and_a_broken_configuration_each_prevent_a_stop() {
        let mut never = Config::default();
        never.teams.orphan_grace = Grace::Never;
        let broken = Config { error: Some("bad".into()), ..Config::default() };
        assert_eq!(verdict(&orphan(999, false), &never), Ruling::Leave);
        assert_eq!(verdict(&MemberFacts { deleted: true, ..orphan(999, false) }, &broken), Ruling::Leave);
        assert_eq!(
            verdict(&MemberFacts { exempt: true, deleted: true, ..orphan(999, false) }, &Config::default()),
            Ruling::Leave
        );
    }
}
