//! Who is a member of which team, and how a member left. `membership` gathers the facts, and these functions decide.

use std::time::Duration;

use crate::model::team::STARTUP;
use crate::sys::process::Tick;

/// A pane that died before it was listed has no birth time, so only a claim this fresh can speak for it.
pub const FRESH_CLAIM: Duration = Duration::from_secs(5);

/// What is known of the pane that a spawn's response has named.
#[derive(Clone, Copy, Debug)]
pub struct ClaimFacts {
    pub claim_age: Duration,
    /// `None` for a pane that is dead.
    pub pane_born: Option<Tick>,
    /// `None` for a lead that could not be identified.
    pub lead_started: Option<Tick>,
    pub was_listed_before_spawn: bool,
    pub holds_lead: bool,
    /// Its first process is a shell for people.
    pub has_shell: bool,
    /// A process in it says that it is the teammate of the claim.
    pub holds_teammate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Admission {
    /// The pane was made for the teammate, and goes with it.
    OwnPane,
    /// The teammate runs in a person's shell, which stays.
    Guest,
}

/// Whether a claim makes its pane a member. A pane that may be older than the spawn needs its teammate's word too.
pub fn admit_by_claim(facts: ClaimFacts) -> Option<Admission> {
    let is_young = match facts.pane_born {
        Some(born) => facts.lead_started.is_none_or(|started| born >= started),
        None => facts.claim_age < FRESH_CLAIM,
    };
    let is_new = is_young && !facts.was_listed_before_spawn && !facts.holds_lead;
    match (is_new, facts.holds_teammate) {
        (false, false) => None,
        (false, true) if facts.has_shell => Some(Admission::Guest),
        _ => Some(Admission::OwnPane),
    }
}

/// What is known of a pane whose process is tied to a lead, with no claim to go by.
#[derive(Clone, Copy, Debug)]
pub struct TieFacts {
    pub pane_born: Option<Tick>,
    /// `None` for a teammate that no hook has tied to a lead.
    pub lead_started: Option<Tick>,
    pub teammate_started: Tick,
    /// It was there before the spawn, or has held an earlier member.
    pub was_seen_before: bool,
    pub has_shell: bool,
}

/// A teammate is a guest in any shell that had not just been opened for it.
pub fn admit_by_tie(facts: TieFacts) -> Admission {
    let is_old = |born: Tick| Some(born) < facts.lead_started || born.plus(STARTUP) < facts.teammate_started;
    let is_guest = facts.has_shell && (facts.was_seen_before || facts.pane_born.is_none_or(is_old));
    if is_guest { Admission::Guest } else { Admission::OwnPane }
}

/// What is known of one agent that may be a teammate's lead.
#[derive(Clone, Copy, Debug)]
pub struct LeadFacts {
    /// The teammate's flags, its team file or the lead's own hooks name it.
    pub is_named: bool,
    pub shares_server: bool,
    /// It runs or ran in the teammate's own pane.
    pub is_in_pane: bool,
    /// `None` for one from another host or boot.
    pub started: Option<Tick>,
    pub is_gone: bool,
}

/// Each holds the lead's place among those that were offered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LeadChoice {
    Living(usize),
    Gone(usize),
}

/// The one living lead that fits, else the newest of those that are gone. Two living ones are no answer.
pub fn choose_lead(leads: &[LeadFacts], teammate_started: Tick) -> Option<LeadChoice> {
    let fits = |&n: &usize| {
        let lead = leads[n];
        // A resumed lead has the old session id, but cannot have started what is older than itself.
        let is_older = lead.started.is_some_and(|started| started <= teammate_started);
        lead.is_named && lead.shares_server && !lead.is_in_pane && is_older
    };
    let (gone, living): (Vec<usize>, Vec<usize>) =
        (0..leads.len()).filter(fits).partition(|&n| leads[n].is_gone);
    match living[..] {
        [only] => Some(LeadChoice::Living(only)),
        [] => gone.into_iter().max_by_key(|&n| leads[n].started).map(LeadChoice::Gone),
        _ => None,
    }
}

/// What has become of the pane of a member whose process has ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PaneAfterExit {
    /// A person is looking at it, or it is in copy mode.
    Attended,
    /// With the exit status of its process.
    Dead(Option<i32>),
    /// Its shell or launcher runs on.
    Running,
    /// It has closed, was respawned, or cannot be asked about.
    OutOfReach,
}

#[derive(Clone, Copy, Debug)]
pub struct ExitFacts {
    /// The watcher saw it alive until a moment ago.
    pub was_watched: bool,
    /// Its hook has just said that it was leaving.
    pub was_announced: bool,
    pub pane: PaneAfterExit,
}

impl ExitFacts {
    /// Whether it is known to have ended just now.
    pub fn is_witnessed(self) -> bool {
        self.was_watched || self.was_announced
    }

    /// Whether its pane may be closed for that alone. After a crash, the pane shows what went wrong.
    pub fn is_clean(self) -> bool {
        match self.pane {
            PaneAfterExit::Dead(status) => self.is_witnessed() && status == Some(0),
            PaneAfterExit::Running => self.was_announced,
            PaneAfterExit::Attended | PaneAfterExit::OutOfReach => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::{bool::weighted, option};

    use super::*;

    fn second(n: u64) -> Tick {
        serde_json::from_value((n * 1_000_000).into()).unwrap()
    }

    fn any_tick() -> impl Strategy<Value = Tick> {
        (0..200u64).prop_map(second)
    }

    fn any_lead() -> impl Strategy<Value = LeadFacts> {
        ([weighted(0.8); 3], option::weighted(0.9, any_tick()), any::<bool>()).prop_map(
            |([is_named, shares_server, is_apart], started, is_gone)| LeadFacts {
                is_named,
                shares_server,
                is_in_pane: !is_apart,
                started,
                is_gone,
            },
        )
    }

    #[test]
    fn a_shell_is_the_teammates_own_only_if_it_was_just_opened_for_it() {
        let admit = |born, was_seen_before| {
            let (lead_started, teammate_started) = (Some(second(100)), second(200));
            admit_by_tie(TieFacts {
                pane_born: born,
                lead_started,
                teammate_started,
                was_seen_before,
                has_shell: true,
            })
        };
        assert_eq!([140, 199].map(|born| admit(Some(second(born)), false)), [Admission::OwnPane; 2]);
        for (born, was_seen_before) in
            [(Some(199), true), (Some(130), false), (Some(99), false), (None, false)]
        {
            assert_eq!(admit(born.map(second), was_seen_before), Admission::Guest, "{born:?}");
        }
    }

    #[test]
    fn a_shell_that_is_older_than_the_lead_is_a_persons_however_young() {
        let admit = |born| {
            admit_by_tie(TieFacts {
                pane_born: Some(second(born)),
                lead_started: Some(second(100)),
                teammate_started: second(101),
                was_seen_before: false,
                has_shell: true,
            })
        };
        assert_eq!([99, 100].map(admit), [Admission::Guest, Admission::OwnPane]);
    }

    #[test]
    fn a_teammate_whose_leads_are_all_gone_had_the_newest() {
        let gone = |started| LeadFacts {
            is_named: true,
            shares_server: true,
            is_in_pane: false,
            started: Some(second(started)),
            is_gone: true,
        };
        assert_eq!(choose_lead(&[10, 20, 40].map(gone), second(30)), Some(LeadChoice::Gone(1)));
    }

    #[test]
    fn only_an_exit_that_was_seen_and_went_well_is_clean() {
        use PaneAfterExit::*;
        let is_clean =
            |was_watched, was_announced, pane| ExitFacts { was_watched, was_announced, pane }.is_clean();
        assert!(is_clean(true, false, Dead(Some(0))) && is_clean(false, true, Running));
        assert!(!is_clean(false, false, Dead(Some(0))) && !is_clean(true, false, Running));
        for pane in [Dead(Some(1)), Dead(None), Attended, OutOfReach] {
            assert!(!is_clean(true, true, pane), "{pane:?}");
        }
    }

    #[test]
    fn only_a_fresh_claim_speaks_for_a_dead_pane() {
        let admit = |claim_age| {
            admit_by_claim(ClaimFacts {
                claim_age,
                pane_born: None,
                lead_started: Some(second(100)),
                was_listed_before_spawn: false,
                holds_lead: false,
                has_shell: false,
                holds_teammate: false,
            })
        };
        assert_eq!([Duration::ZERO, FRESH_CLAIM].map(admit), [Some(Admission::OwnPane), None]);
    }

    proptest! {
        #[test]
        fn a_claim_alone_never_takes_a_pane_that_was_there_before(
            [was_listed_before_spawn, holds_lead, has_shell, holds_teammate] in any::<[bool; 4]>(),
            born in any_tick(), started in any_tick(), age in 0..10u64,
        ) {
            let admission = admit_by_claim(ClaimFacts {
                claim_age: Duration::from_secs(age), pane_born: Some(born), lead_started: Some(started),
                was_listed_before_spawn, holds_lead, has_shell, holds_teammate,
            });
            if was_listed_before_spawn || holds_lead || born < started {
                prop_assert_eq!(admission.is_some(), holds_teammate);
                prop_assert_eq!(admission == Some(Admission::Guest), has_shell && holds_teammate);
            } else {
                prop_assert_eq!(admission, Some(Admission::OwnPane));
            }
        }

        #[test]
        fn no_teammate_is_given_a_dead_lead_while_a_living_one_fits(
            leads in prop::collection::vec(any_lead(), 0..5), started in any_tick(),
        ) {
            let fits = |lead: &LeadFacts| choose_lead(&[*lead], started).is_some();
            let living = leads.iter().filter(|lead| fits(lead) && !lead.is_gone).count();
            match choose_lead(&leads, started) {
                Some(LeadChoice::Living(n)) => prop_assert!(living == 1 && !leads[n].is_gone),
                Some(LeadChoice::Gone(n)) => prop_assert!(living == 0 && leads[n].is_gone),
                None => prop_assert!(living > 1 || !leads.iter().any(fits)),
            }
            for lead in leads.iter().filter(|lead| fits(lead)) {
                prop_assert!(lead.is_named && lead.shares_server && !lead.is_in_pane);
                prop_assert!(lead.started.is_some_and(|lead| lead <= started));
            }
        }
    }
}
