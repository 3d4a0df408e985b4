//! The order of a stop. The caller looks, asks `next_move`, stores the answer, and only then acts.

use std::time::Duration;

use crate::engine::stop_orders::Step;

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Self::Record => "record",
            Self::Interrupt | Self::InterruptAgain => "ctrl-c",
            Self::Exit => "exit",
            Self::KillPane => "kill-pane",
            Self::TermAgent | Self::Term => "SIGTERM",
            Self::Kill | Self::KillAgain => "SIGKILL",
        }
    }

    /// How long it gets to work. The two interrupts add up to three seconds.
    fn timeout(self) -> Duration {
        Duration::from_millis(match self {
            Self::Record => 0,
            // A client forgets a first Ctrl-C after 0.8 s.
            Self::Interrupt => 650,
            Self::InterruptAgain => 2350,
            Self::TermAgent => 3000,
            Self::Exit => 300,
            // Time for git to remove its locks, which a kill would leave.
            Self::Term => 1500,
            Self::KillPane | Self::Kill | Self::KillAgain => 1000,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PaneIs {
    Unknown,
    /// Closed, or no longer the agent's.
    Lost,
    /// Something has just started in it: a prompt's helper, or a person's work.
    Contested,
    /// The agent holds the foreground.
    Agents,
    BareShell,
    /// The agent has left, and what launched it is still finishing.
    Launcher,
    Remains,
}

#[derive(Clone, Copy, Debug)]
pub struct StopSeen {
    pub pane: PaneIs,
    /// The agent's own process is alive.
    pub agent: bool,
    /// Any recorded process is alive.
    pub processes: bool,
    /// None was alive at the look before, and this look found no new one.
    pub settled: bool,
    /// Ctrl-C would make the agent delete something on its way out.
    pub avoid_keys: bool,
    /// It falls asleep or sleeps, so its pane is taken from it first, and no shell shows in between.
    pub loses_pane_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopNext {
    Climb(Step),
    Wait,
    Stopped,
    Survived,
    /// tmux does not answer. Nothing is known, so nothing more is done.
    Defer,
}

/// Covers the moment in which a server exits with its last pane.
const UNKNOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a launcher gets to finish, on top of the time that its agent had.
const LAUNCHER_TIMEOUT: Duration = Duration::from_secs(3);

/// Ends the search for new processes, should each one be gone again before it can be signalled.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(2);

pub fn next_move(step: Step, waited: Duration, seen: StopSeen) -> StopNext {
    use {PaneIs as P, Step as R};
    let due = waited >= step.timeout();
    match (step, seen.pane) {
        (R::Record, P::Unknown) => StopNext::Defer,
        (_, P::Unknown) if waited >= step.timeout() + UNKNOWN_TIMEOUT => StopNext::Defer,
        (_, P::Unknown | P::Contested) => StopNext::Wait,
        (_, P::Lost) if !seen.processes && !seen.settled && waited < step.timeout() + SETTLE_TIMEOUT => {
            StopNext::Wait
        }
        (_, P::Lost) if !seen.processes => StopNext::Stopped,

        (R::Record, P::Agents) if seen.loses_pane_first => StopNext::Climb(R::KillPane),
        (R::Record | R::Interrupt, P::Agents) if seen.avoid_keys => StopNext::Climb(R::TermAgent),
        (R::Record, P::Agents) => StopNext::Climb(R::Interrupt),
        (R::Interrupt, P::Agents) if due => StopNext::Climb(R::InterruptAgain),
        (R::Interrupt | R::InterruptAgain | R::TermAgent, _) if seen.agent && !due => StopNext::Wait,
        (_, P::Launcher) if step < R::Exit && waited < step.timeout() + LAUNCHER_TIMEOUT => StopNext::Wait,
        (_, P::BareShell) if step < R::Exit => StopNext::Climb(R::Exit),
        (R::Exit, P::BareShell) if !due => StopNext::Wait,
        (_, P::Lost) if step < R::KillPane => StopNext::Climb(R::Term),
        (R::Record | R::Interrupt | R::InterruptAgain | R::TermAgent | R::Exit, _) => {
            StopNext::Climb(R::KillPane)
        }

        // What has outlived the agent and its terminal will not leave by itself.
        (R::KillPane, P::Lost) if !seen.agent && waited >= Duration::from_millis(100) => {
            StopNext::Climb(R::Term)
        }
        (_, _) if !due => StopNext::Wait,
        (R::KillPane, _) => StopNext::Climb(R::Term),
        (R::Term, _) => StopNext::Climb(R::Kill),
        (R::Kill, _) => StopNext::Climb(R::KillAgain),
        (R::KillAgain, _) => StopNext::Survived,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_seen() -> impl Strategy<Value = StopSeen> {
        use PaneIs::*;
        let pane = prop::sample::select(vec![Unknown, Lost, Contested, Agents, BareShell, Launcher, Remains]);
        (pane, any::<[bool; 5]>()).prop_map(|(pane, [agent, more, settled, avoid_keys, loses_pane_first])| {
            StopSeen { loses_pane_first, settled, avoid_keys, pane, agent, processes: agent || more }
        })
    }

    /// With its agent alive.
    fn seen(pane: PaneIs) -> StopSeen {
        StopSeen {
            pane,
            agent: true,
            processes: true,
            settled: false,
            avoid_keys: false,
            loses_pane_first: false,
        }
    }

    #[test]
    fn an_agent_that_ignores_everything_meets_every_rung_in_order() {
        let seen = seen(PaneIs::Agents);
        let climb = |&step: &Step| {
            if let StopNext::Climb(next) = next_move(step, step.timeout(), seen) { Some(next) } else { None }
        };
        let names: Vec<_> = std::iter::successors(Some(Step::Record), climb).map(Step::name).collect();
        assert_eq!(names, ["record", "ctrl-c", "ctrl-c", "kill-pane", "SIGTERM", "SIGKILL", "SIGKILL"]);
        assert_eq!(next_move(Step::KillAgain, Duration::from_secs(1), seen), StopNext::Survived);
    }

    #[test]
    fn a_stop_is_over_only_after_a_look_that_finds_nothing_new() {
        let seen = StopSeen { agent: false, processes: false, ..seen(PaneIs::Lost) };
        assert_eq!(next_move(Step::Term, Duration::ZERO, seen), StopNext::Wait);
        assert_eq!(
            next_move(Step::Term, Duration::ZERO, StopSeen { settled: true, ..seen }),
            StopNext::Stopped
        );
    }

    #[test]
    fn every_step_gets_its_time_to_work() {
        use {PaneIs::*, Step::*};
        for (step, pane) in [(Interrupt, Agents), (TermAgent, Agents), (Exit, BareShell), (Term, Lost)] {
            let seen = StopSeen { agent: pane == Agents, ..seen(pane) };
            assert_eq!(next_move(step, step.timeout() / 2, seen), StopNext::Wait, "{step:?}");
            assert!(matches!(next_move(step, step.timeout(), seen), StopNext::Climb(_)), "{step:?}");
        }
    }

    #[test]
    fn a_wait_ends_at_its_time_and_no_sooner() {
        use {PaneIs::*, Step::*, StopNext::*};
        let grace = Duration::from_millis(100);
        for (step, pane, agent, wait, then) in [
            (Interrupt, Unknown, true, Interrupt.timeout() + UNKNOWN_TIMEOUT, Defer),
            (Interrupt, Launcher, false, Interrupt.timeout() + LAUNCHER_TIMEOUT, Climb(KillPane)),
            (KillPane, Lost, true, KillPane.timeout(), Climb(Term)),
            (KillPane, Lost, false, grace, Climb(Term)),
        ] {
            let after = |waited| next_move(step, waited, StopSeen { agent, ..seen(pane) });
            assert_eq!(
                [after(wait - Duration::from_millis(1)), after(wait)],
                [Wait, then],
                "{step:?} {pane:?}"
            );
        }
        let nothing = StopSeen { agent: false, processes: false, ..seen(Lost) };
        assert_eq!(next_move(Term, Term.timeout() + SETTLE_TIMEOUT, nothing), Stopped);
    }

    #[test]
    fn a_shell_is_asked_to_exit_once_and_a_sleepers_pane_never_shows_one() {
        use {PaneIs::*, Step::*, StopNext::Climb};
        let left = |pane| StopSeen { agent: false, ..seen(pane) };
        assert_eq!(next_move(Interrupt, Duration::ZERO, left(BareShell)), Climb(Exit));
        assert_eq!(next_move(Exit, Duration::ZERO, left(Launcher)), Climb(KillPane));
        let sleeping = StopSeen { loses_pane_first: true, ..seen(Agents) };
        assert_eq!(next_move(Record, Duration::ZERO, sleeping), Climb(KillPane));
    }

    proptest! {
        #[test]
        fn whatever_is_seen_no_step_is_taken_without_its_grounds(looks in prop::collection::vec((any_seen(), 0..8000u64), 1..40)) {
            let mut step = Step::Record;
            for (seen, ms) in looks {
                match next_move(step, Duration::from_millis(ms), seen) {
                    StopNext::Climb(next) => {
                        prop_assert!(next > step && !matches!(seen.pane, PaneIs::Unknown | PaneIs::Contested));
                        match next {
                            Step::Interrupt | Step::InterruptAgain => prop_assert!(seen.pane == PaneIs::Agents && !seen.avoid_keys),
                            Step::Exit => prop_assert_eq!(seen.pane, PaneIs::BareShell),
                            Step::KillPane => prop_assert_ne!(seen.pane, PaneIs::Lost),
                            Step::Kill => prop_assert_eq!(step, Step::Term),
                            _ => {}
                        }
                        step = next;
                    }
                    StopNext::Stopped => prop_assert!(seen.pane == PaneIs::Lost && !seen.processes),
                    StopNext::Survived => prop_assert_eq!(step, Step::KillAgain),
                    StopNext::Defer => prop_assert_eq!(seen.pane, PaneIs::Unknown),
                    StopNext::Wait => prop_assert!(ms < 6000 || seen.pane == PaneIs::Contested),
                }
            }
        }
    }
}
