//! Weighs an agent's sources by trust and age. Pure: the time is an argument.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::activity::{Activity, Stamped};
use crate::sys::clock;

/// How long a client may take to draw what its hook has already said.
pub const REDRAW: Duration = Duration::from_secs(1);
/// How long a client's own report may lag behind the end of a turn.
const REPORT_LAG: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    StatusFile,
    Mod,
    Osc,
    Record,
    Hooks,
    Title,
    Screen,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::StatusFile => "status file",
            Self::Mod => "mod",
            Self::Osc => "OSC 7501",
            Self::Record => "record",
            Self::Hooks => "hooks",
            Self::Title => "title",
            Self::Screen => "screen",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub status: Option<Stamped>,
    /// That status comes from our mod, since it has no status file.
    pub is_by_mod: bool,
    pub osc: Option<Stamped>,
    pub record: Option<Stamped>,
    pub hooks: Option<Stamped>,
    pub title: Option<Activity>,
    pub screen: Option<Activity>,
    /// It has teammates, and then its status file says `busy` for as long as they exist.
    pub leads: bool,
    /// A dialog that its hooks tell of may be seconds from opening.
    pub hooks_are_early: bool,
    /// Only its hooks know of some of its background work.
    pub has_hidden_task: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub source: Source,
    pub activity: Activity,
    /// `None` for a title or a screen, which show how things are and not since when.
    pub at: Option<Timestamp>,
}

#[derive(Clone)]
pub struct Weighed {
    pub reading: Reading,
    pub why: &'static str,
    /// Whether what the pane shows could change it.
    pub is_open: bool,
}

impl Sources {
    /// Whether a hook has told of a dialog so lately that it may open at any instant.
    pub fn expects_dialog(&self, now: Timestamp) -> bool {
        self.hooks
            .as_ref()
            .is_some_and(|told| told.activity.is_waiting() && !clock::has_passed(REDRAW, told.at, now))
    }

    /// Every source, most trusted first.
    pub fn all(&self) -> [(Source, Option<Reading>); 6] {
        let told = |source, report: &Option<Stamped>| {
            (
                source,
                report.clone().map(|Stamped { activity, at }| Reading { source, activity, at: Some(at) }),
            )
        };
        let shown = |source, seen: &Option<Activity>| {
            (source, seen.clone().map(|activity| Reading { source, activity, at: None }))
        };
        [
            told(if self.is_by_mod { Source::Mod } else { Source::StatusFile }, &self.status),
            told(Source::Osc, &self.osc),
            told(Source::Record, &self.record),
            told(Source::Hooks, &self.hooks),
            shown(Source::Title, &self.title),
            shown(Source::Screen, &self.screen),
        ]
    }
}

fn alone(reading: Reading, sources: &Sources) -> Weighed {
    let is_open = match reading.source {
        // A record may not show dialogs, and a lead's `busy` may be its teammates'.
        Source::Record => reading.activity == Activity::Working,
        Source::StatusFile | Source::Mod => sources.leads && reading.activity == Activity::Working,
        source => source != Source::Osc,
    };
    Weighed { reading, why: "No more reliable source says anything.", is_open }
}

/// Weighs the client's own reports. The result says whether its screen is worth reading.
pub fn reports(sources: &Sources, now: Timestamp) -> Option<Weighed> {
    let mut told =
        sources.all().into_iter().filter_map(|(_, reading)| reading).filter(|reading| reading.at.is_some());
    let best = alone(told.next()?, sources);
    Some(told.fold(best, |best, next| weigh(best, next, sources, now)))
}

/// Weighs what `reports` has made of them against the title and the screen.
pub fn with_pane(told: Option<Weighed>, sources: &Sources, now: Timestamp) -> Option<Weighed> {
    let seen =
        |source, activity: &Option<Activity>| Some(Reading { source, activity: activity.clone()?, at: None });
    match (told, shown(seen(Source::Title, &sources.title), seen(Source::Screen, &sources.screen))) {
        (Some(told), Some(shown)) if told.is_open => Some(correct(told, shown, sources, now)),
        (told, shown) => told.or(shown.map(|shown| alone(shown, sources))),
    }
}

/// Chooses between a source and a less trusted one.
fn weigh(best: Weighed, next: Reading, sources: &Sources, now: Timestamp) -> Weighed {
    use Activity::*;
    let is_newer = clock::is_after(next.at, best.reading.at, now);
    let is_settled = next.at.is_some_and(|at| clock::has_passed(REPORT_LAG, at, now));
    let (why, is_open) = match (&best.reading.activity, &next.activity) {
        // Hooks go on firing behind an open dialog.
        (Waiting(_) | WaitingOnLead, _) => return best,
        (Ready, Finished | Failed(_) | Interrupted) => {
            ("Another source agrees that the turn is over.", false)
        }
        (Ready, Background) if sources.has_hidden_task => {
            ("Only hooks tell of the work that still runs.", false)
        }
        (Ready, Background) if !is_newer => {
            return retell(best, Finished, "The background work has ended since the last hook.");
        }
        (Ready, Working) if !is_newer => {
            return retell(best, Interrupted, "The turn is over and never finished, so it was interrupted.");
        }
        (Finished, Background) | (Working, Background) => {
            ("The turn is over, and only background work still runs.", true)
        }
        (Working, Finished | Failed(_)) if sources.leads => {
            ("The status file says busy only because it has teammates.", true)
        }
        (Background, Failed(_)) => ("The turn failed, though background work still runs.", false),
        (Working, Finished | Failed(_) | Interrupted) if is_newer && is_settled => {
            ("The source that still says working is out of date.", true)
        }
        (Failed(_), Failed(_)) if next.source == Source::Record => {
            ("That has the client's own words for the failure.", false)
        }
        (Working, Working) | (Background, Finished | Ready) => return best,
        (_, Working | Waiting(_)) | (Ready, Background) if is_newer => {
            ("That is newer than the other sources.", true)
        }
        _ => return best,
    };
    Weighed { reading: next, why, is_open }
}

fn retell(verdict: Weighed, activity: Activity, why: &'static str) -> Weighed {
    Weighed { reading: Reading { activity, ..verdict.reading }, why, ..verdict }
}

/// The title, unless the screen shows something that a title has no sign for.
fn shown(title: Option<Reading>, screen: Option<Reading>) -> Option<Reading> {
    use Activity::*;
    match (title.as_ref().map(|r| &r.activity), screen.as_ref().map(|r| &r.activity)) {
        (None, _)
        | (_, Some(Waiting(_) | WaitingOnLead | Background))
        | (Some(Ready), Some(Failed(_) | Interrupted)) => screen,
        _ => title,
    }
}

/// Lets the pane correct a source with blind spots: no hook tells of Esc, or of an answered dialog.
fn correct(told: Weighed, mut shown: Reading, sources: &Sources, now: Timestamp) -> Weighed {
    use Activity::*;
    let is_drawn = told.reading.at.is_none_or(|at| clock::has_passed(REDRAW, at, now));
    let why = match (&told.reading.activity, &shown.activity) {
        (Waiting(_), Waiting(_)) => return told,
        (_, Waiting(_) | WaitingOnLead) if is_drawn || told.reading.activity.is_in_turn() => {
            "A dialog is open there."
        }
        (Finished | Background, Failed(_)) => "An error is shown there.",
        (Waiting(_), Working) if sources.hooks_are_early => "No dialog is open there.",
        _ if !is_drawn || told.reading.source == Source::Record => return told,
        (Working | Waiting(_), Ready | Background | Interrupted | Failed(_)) => {
            if shown.activity == Ready && sources.hooks.is_some() {
                shown.activity = Interrupted;
            }
            "The turn is over there, though no hook has said so."
        }
        (Working, Working) => return told,
        (_, Working) => "A turn runs there, though no hook has said so.",
        _ => return told,
    };
    Weighed { reading: shown, why, is_open: true }
}

#[cfg(test)]
mod tests {
    use super::Activity::*;
    use super::*;
    use crate::model::reason::{Dialog, Failure};

    fn at(second: i64, activity: Activity) -> Option<Stamped> {
        Some(Stamped { activity, at: Timestamp::from_second(second).unwrap() })
    }

    fn merge(sources: &Sources, now: Timestamp) -> Option<Weighed> {
        with_pane(reports(sources, now), sources, now)
    }

    fn at_ten(sources: Sources) -> Activity {
        merge(&sources, Timestamp::from_second(10).unwrap()).unwrap().reading.activity
    }

    #[test]
    fn a_prompt_typed_at_a_dialog_does_not_unblock_it() {
        let waiting = Waiting(Dialog::Other.saying("x"));
        assert_eq!(
            at_ten(Sources { status: at(1, waiting.clone()), hooks: at(5, Working), ..Sources::default() }),
            waiting
        );
    }

    #[test]
    fn the_newer_of_status_file_and_hook_decides_whether_a_turn_runs() {
        assert_eq!(
            at_ten(Sources { status: at(1, Ready), hooks: at(2, Working), ..Sources::default() }),
            Working
        );
        assert_eq!(
            at_ten(Sources { status: at(3, Ready), hooks: at(2, Working), ..Sources::default() }),
            Interrupted
        );
        assert_eq!(
            at_ten(Sources { status: at(3, Ready), hooks: at(2, Finished), ..Sources::default() }),
            Finished
        );
    }

    #[test]
    fn a_verdict_that_no_source_gives_says_how_it_came_about() {
        let sources = Sources { status: at(3, Ready), hooks: at(2, Working), ..Sources::default() };
        assert!(merge(&sources, Timestamp::from_second(10).unwrap()).unwrap().why.contains("interrupted"));
    }

    #[test]
    fn a_stop_that_another_hook_may_yet_refuse_is_not_done() {
        assert_eq!(
            at_ten(Sources { status: at(1, Working), hooks: at(9, Finished), ..Sources::default() }),
            Working
        );
        let still_spinning = Sources {
            status: at(1, Working),
            hooks: at(2, Finished),
            screen: Some(Working),
            ..Sources::default()
        };
        assert_eq!(at_ten(still_spinning), Working);
    }

    #[test]
    fn a_screen_corrects_a_hook_only_once_it_has_had_time_to_redraw() {
        assert_eq!(
            at_ten(Sources { hooks: at(10, Working), screen: Some(Ready), ..Sources::default() }),
            Working
        );
        assert_eq!(
            at_ten(Sources { hooks: at(8, Working), screen: Some(Ready), ..Sources::default() }),
            Interrupted
        );
    }

    #[test]
    fn a_dialog_on_the_screen_counts_at_once_in_a_turn() {
        let waiting = Waiting(Dialog::Other.saying("x"));
        let sources = Sources { hooks: at(10, Working), screen: Some(waiting.clone()), ..Sources::default() };
        assert_eq!(at_ten(sources), waiting);
    }

    #[test]
    fn a_screen_never_overrules_the_clients_own_word() {
        assert_eq!(
            at_ten(Sources {
                osc: at(1, Working),
                screen: Some(Waiting(Dialog::Other.saying("x"))),
                ..Sources::default()
            }),
            Working
        );
    }

    #[test]
    fn neither_background_work_nor_teammates_hide_a_failed_turn() {
        let failed = Failed(Failure::Other.saying("x"));
        for (status, leads) in [(Background, false), (Working, true)] {
            for second in [1, 3] {
                let (status, hooks) = (at(second, status.clone()), at(2, failed.clone()));
                assert_eq!(at_ten(Sources { status, hooks, leads, ..Sources::default() }), failed);
            }
        }
    }

    #[test]
    fn a_turn_from_before_the_clock_was_set_back_can_still_end() {
        let sources = Sources { hooks: at(3600, Working), screen: Some(Ready), ..Sources::default() };
        assert_eq!(at_ten(sources), Interrupted);
    }

    #[test]
    fn background_work_runs_on_if_a_hook_is_newer_or_alone_can_know() {
        let after_hook_at = |second, has_hidden_task| {
            let (status, hooks) = (at(2, Ready), at(second, Background));
            at_ten(Sources { status, hooks, has_hidden_task, ..Sources::default() })
        };
        assert_eq!(after_hook_at(1, false), Finished);
        assert_eq!([after_hook_at(3, false), after_hook_at(1, true)], [Background, Background]);
    }

    #[test]
    fn a_hook_corrects_a_report_that_is_out_of_date_and_no_other() {
        let waiting = Waiting(Dialog::Other.saying("x"));
        for (status, hooks, verdict) in [
            (at(1, Working), at(2, Background), Background),
            (at(1, Working), at(2, Finished), Finished),
            (at(3, Working), at(2, waiting.clone()), Working),
            (at(1, Working), at(2, waiting.clone()), waiting),
        ] {
            assert_eq!(at_ten(Sources { status, hooks, ..Sources::default() }), verdict);
        }
    }

    #[test]
    fn a_failure_is_told_in_the_words_of_the_clients_record() {
        let [brief, whole] = ["failed", "overloaded"].map(|words| Failed(Failure::Other.saying(words)));
        let (osc, other) = (at(1, brief.clone()), at(2, whole.clone()));
        assert_eq!(at_ten(Sources { osc: osc.clone(), record: other.clone(), ..Sources::default() }), whole);
        assert_eq!(at_ten(Sources { osc, hooks: other, ..Sources::default() }), brief);
    }

    #[test]
    fn a_screen_adds_a_dialog_only_to_a_source_that_could_miss_one() {
        let waiting = Waiting(Dialog::Other.saying("x"));
        let shown = || Sources { screen: Some(waiting.clone()), ..Sources::default() };
        for (sources, verdict) in [
            (Sources { record: at(1, Working), ..shown() }, &waiting),
            (Sources { record: at(1, Finished), ..shown() }, &Finished),
            (Sources { status: at(1, Working), leads: true, ..shown() }, &waiting),
            (Sources { status: at(1, Ready), leads: true, ..shown() }, &Ready),
            (Sources { status: at(1, Working), ..shown() }, &Working),
            (Sources { status: at(1, Working), hooks: at(2, Working), ..shown() }, &Working),
            (Sources { hooks: at(1, Finished), ..shown() }, &waiting),
            (Sources { hooks: at(10, Finished), ..shown() }, &Finished),
        ] {
            assert_eq!(&at_ten(sources.clone()), verdict, "{sources:?}");
        }
    }

    #[test]
    fn a_screen_that_agrees_leaves_the_source_its_words_and_its_time() {
        let [told, shown] = ["Bash: make", "Proceed?"].map(|words| Waiting(Dialog::Other.saying(words)));
        for (told, shown) in [(told, shown), (Working, Working)] {
            let sources = Sources { hooks: at(1, told), screen: Some(shown), ..Sources::default() };
            let reading = merge(&sources, Timestamp::from_second(10).unwrap()).unwrap().reading;
            assert_eq!(reading.source.name(), "hooks");
        }
    }

    #[test]
    fn a_screen_adds_the_failure_that_no_hook_has_told_of() {
        let failed = Failed(Failure::Other.saying("x"));
        let screen = Some(failed.clone());
        assert_eq!(at_ten(Sources { hooks: at(1, Finished), screen, ..Sources::default() }), failed);
    }

    #[test]
    fn a_screen_with_no_hooks_to_tell_of_a_turns_end_does_not_call_it_interrupted() {
        let status = at(1, Working);
        assert_eq!(at_ten(Sources { status, leads: true, screen: Some(Ready), ..Sources::default() }), Ready);
    }

    #[test]
    fn a_dialog_that_a_hook_has_just_told_of_counts_unless_its_hooks_are_early() {
        let waiting = Waiting(Dialog::Other.saying("x"));
        let sources = Sources { hooks: at(10, waiting.clone()), screen: Some(Working), ..Sources::default() };
        assert_eq!(at_ten(sources.clone()), waiting);
        assert_eq!(at_ten(Sources { hooks_are_early: true, ..sources }), Working);
    }

    #[test]
    fn a_dialog_is_expected_only_just_after_its_hook() {
        let waiting = Waiting(Dialog::Other.saying("x"));
        let expects = |hooks| {
            Sources { hooks, ..Sources::default() }.expects_dialog(Timestamp::from_second(10).unwrap())
        };
        assert_eq!(
            [at(10, waiting.clone()), at(9, waiting), at(10, Working)].map(expects),
            [true, false, false]
        );
    }

    #[test]
    fn no_source_is_no_answer() {
        assert!(merge(&Sources::default(), Timestamp::MIN).is_none());
    }
}
