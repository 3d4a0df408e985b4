//! What must hold before anything reaches an agent: one table, by purpose. `Sight` gathers the facts.

use crate::model::activity::Activity;
use crate::model::screen::{Input, Screen};
use crate::model::state::State;

/// What is waited for, as it follows "waits for" or "needs".
pub type Obstacle = &'static str;

pub const NOT_RUNNING: Obstacle = "its receiver to be running";
pub const SUSPENDED: Obstacle = "its receiver, which is suspended, to be resumed";
pub const NO_PANE: Obstacle = "its receiver to be in a pane that can be reached";
pub const NO_BOX: Obstacle = "an input box to show";
pub const DRAFT: Obstacle = "a person to send or clear the input box";
pub const IN_USE: Obstacle = "another command to finish typing to its receiver";
const DRAFT_OR_SUGGESTION: Obstacle =
    "a person to send or clear the input box; with NO_COLOR, a suggestion there looks like a draft";
const TURN: Obstacle = "the turn to end";
const DIALOG: Obstacle = "a dialog to be answered";

/// Why an agent is reached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// A prompt, by its protocol or into its inbox.
    Post,
    /// A prompt, by its protocol into the turn that runs.
    Join,
    /// An answer or an interrupt, by its protocol.
    Control,
    /// A prompt, into its input box.
    Paste,
    /// The Enter after that.
    Submit,
    /// The key for an option of a dialog.
    Answer,
    /// The Esc that ends a turn.
    Interrupt,
    /// What a person types on the page, with an eye on the screen.
    PersonsKeys,
}

/// In the order in which they are told to a person. A stop needs none of them: see `Channel::stop_keys`.
fn needs(purpose: Purpose) -> impl Iterator<Item = Need> {
    use Need::*;
    const PROMPT: &[Need] = &[Awake, AtRest, Loaded, Running, NoStop, NoLimit, NoTypist];
    const BOX: &[Need] = &[Pane, ShownAtRest, NoHelpers, NoCopyMode, InputBox, InputRead];
    let groups: &[&[Need]] = match purpose {
        Purpose::Post => &[PROMPT],
        Purpose::Join => &[&[Awake, Running, NoStop]],
        Purpose::Control => &[&[NoStop]],
        Purpose::Paste => &[PROMPT, BOX, &[EmptyBox, KnownState]],
        Purpose::Submit => &[PROMPT, BOX],
        Purpose::Answer => &[&[NoStop, Pane, NoCopyMode, InFront, InputRead]],
        Purpose::Interrupt => &[&[NoStop, Pane, NoCopyMode, InFront, ShownInTurn]],
        Purpose::PersonsKeys => &[&[NoStop, Pane, InputOn, ReadingKeys]],
    };
    groups.iter().copied().flatten().copied()
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Running,
    Awake,
    AtRest,
    KnownState,
    Loaded,
    NoStop,
    NoLimit,
    NoTypist,
    NoHelpers,
    Pane,
    InFront,
    ReadingKeys,
    NoCopyMode,
    InputOn,
    InputRead,
    ShownAtRest,
    ShownInTurn,
    InputBox,
    EmptyBox,
}

#[derive(Clone, Debug)]
pub struct ReachFacts {
    pub state: State,
    pub is_alive: bool,
    pub is_suspended: bool,
    /// It was resumed, and has yet to load its conversation.
    pub is_loading: bool,
    pub is_being_stopped: bool,
    /// A usage limit would fail its turn.
    pub is_limited: bool,
    /// A person types to it on the page.
    pub is_typed_to: bool,
    /// It has teammates or subagents, whose dialogs could open in its pane.
    pub has_helpers: bool,
    pub pane: PaneFacts,
}

#[derive(Clone, Debug, Default)]
pub struct PaneFacts {
    pub is_reached: bool,
    pub screen: Screen,
    pub is_in_front: bool,
    pub is_short: bool,
    pub is_in_copy_mode: bool,
    pub is_input_off: bool,
    pub is_raw: bool,
    pub has_unread_input: bool,
    pub may_show_suggestion: bool,
}

impl Need {
    fn obstacle(self, facts: &ReachFacts) -> Option<Obstacle> {
        let (pane, screen) = (&facts.pane, &facts.pane.screen);
        let unless = |is_met: bool, obstacle| (!is_met).then_some(obstacle);
        match self {
            Self::Running => unless(facts.is_alive, NOT_RUNNING),
            Self::Awake => unless(!facts.is_suspended, SUSPENDED),
            Self::AtRest => turn_or_dialog(facts.state),
            Self::KnownState if facts.state != State::Unknown => None,
            Self::KnownState if pane.is_short => {
                Some("a taller pane; this one is too short to show whether a turn runs")
            }
            Self::KnownState => Some("its receiver to be seen between turns"),
            Self::Loaded => unless(!facts.is_loading, "its receiver to load its conversation"),
            // A stop's Ctrl-C ends the turn, which must not let a message in.
            Self::NoStop => {
                unless(!facts.is_being_stopped, "its receiver, which is being stopped, to run again")
            }
            Self::NoLimit => unless(!facts.is_limited, "its receiver's usage limit to be reset"),
            Self::NoTypist => unless(!facts.is_typed_to, "a person to stop typing to it on the page"),
            Self::NoHelpers => unless(
                !facts.has_helpers,
                "its teammates or background work to end, whose dialogs could open there",
            ),
            Self::Pane => unless(pane.is_reached, NO_PANE),
            Self::InFront => {
                unless(pane.is_in_front, "its receiver, which is not at the front of its pane, to be there")
            }
            Self::ReadingKeys => unless(
                pane.is_in_front && pane.is_raw && !facts.is_suspended,
                "its receiver, which is not reading keys at the front of its pane, to do so",
            ),
            Self::NoCopyMode => unless(
                !pane.is_in_copy_mode && !pane.is_input_off,
                "the pane to leave copy mode and take input",
            ),
            Self::InputOn => {
                unless(!pane.is_input_off, "the pane, which has its input switched off, to take keys")
            }
            Self::InputRead => {
                unless(!pane.has_unread_input, "its receiver to read the keys that it has been sent")
            }
            Self::ShownAtRest if screen.activity.as_ref().is_some_and(Activity::is_waiting) => Some(DIALOG),
            Self::ShownAtRest => unless(screen.activity != Some(Activity::Working), TURN),
            Self::ShownInTurn if screen.may_be_dialog => Some(DIALOG),
            Self::ShownInTurn => unless(
                screen.input != Input::Absent && matches!(screen.activity, None | Some(Activity::Working)),
                "its screen to show a running turn",
            ),
            Self::InputBox if screen.input == Input::Absent && pane.is_short && pane.is_in_front => {
                Some("a taller pane; this one is too short to show the input box")
            }
            Self::InputBox => {
                unless(screen.input != Input::Absent && pane.is_raw && pane.is_in_front, NO_BOX)
            }
            Self::EmptyBox => unless(
                !matches!(screen.input, Input::Text(_)),
                if pane.may_show_suggestion { DRAFT_OR_SUGGESTION } else { DRAFT },
            ),
        }
    }

    /// Whether a look a moment later may well find it met.
    fn is_fleeting(self) -> bool {
        matches!(self, Self::InputRead | Self::ShownInTurn)
    }
}

/// What keeps every prompt out, whatever its pane shows.
pub fn turn_or_dialog(state: State) -> Option<Obstacle> {
    match state {
        State::Working => Some(TURN),
        State::Waiting => Some(DIALOG),
        _ => None,
    }
}

pub fn check(purpose: Purpose, facts: &ReachFacts) -> Result<(), Obstacle> {
    needs(purpose).find_map(|need| need.obstacle(facts)).map_or(Ok(()), Err)
}

/// The first obstacle that a moment's wait would not remove.
pub fn lasting_obstacle(purpose: Purpose, facts: &ReachFacts) -> Option<Obstacle> {
    needs(purpose).filter(|need| !need.is_fleeting()).find_map(|need| need.obstacle(facts))
}

#[cfg(test)]
mod tests {
    use proptest::bool::weighted;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::model::reason::Dialog;

    fn any_facts() -> impl Strategy<Value = ReachFacts> {
        use State::*;
        let state = select(vec![Idle, Done, Working, Waiting, Background, Error, Unknown]);
        (state, [weighted(0.1); 7], any_pane()).prop_map(|(state, odd, pane)| ReachFacts {
            state,
            is_alive: !odd[0],
            is_suspended: odd[1],
            is_loading: odd[2],
            is_being_stopped: odd[3],
            is_limited: odd[4],
            is_typed_to: odd[5],
            has_helpers: odd[6],
            pane,
        })
    }

    fn any_pane() -> impl Strategy<Value = PaneFacts> {
        let shown = [Activity::Ready, Activity::Working, Activity::Waiting(Dialog::Other.saying("dialog"))];
        let activity = prop::option::of(select(shown.to_vec()));
        let input = select(vec![Input::Empty, Input::Empty, Input::Absent, Input::Text("draft".into())]);
        (activity, input, [weighted(0.1); 9]).prop_map(|(activity, input, odd)| PaneFacts {
            screen: Screen { activity, input, may_be_dialog: odd[8], ..Screen::default() },
            is_in_front: !odd[0],
            is_short: odd[1],
            is_in_copy_mode: odd[2],
            is_input_off: odd[6],
            is_reached: !odd[7],
            is_raw: !odd[3],
            has_unread_input: odd[4],
            may_show_suggestion: odd[5],
        })
    }

    fn at_rest() -> ReachFacts {
        let screen = Screen::prompt(Some(Activity::Ready), Input::Empty);
        ReachFacts {
            state: State::Idle,
            is_alive: true,
            is_suspended: false,
            is_loading: false,
            is_being_stopped: false,
            is_limited: false,
            is_typed_to: false,
            has_helpers: false,
            pane: PaneFacts {
                screen,
                is_reached: true,
                is_in_front: true,
                is_raw: true,
                ..PaneFacts::default()
            },
        }
    }

    #[test]
    fn a_taller_pane_is_asked_for_only_where_it_would_help() {
        let blames_height = |state, input, is_short| {
            let mut facts = ReachFacts { state, ..at_rest() };
            (facts.pane.screen.input, facts.pane.is_short) = (input, is_short);
            check(Purpose::Paste, &facts).unwrap_err().contains("taller")
        };
        for (state, input) in [(State::Unknown, Input::Empty), (State::Idle, Input::Absent)] {
            assert!(blames_height(state, input.clone(), true) && !blames_height(state, input, false));
        }
    }

    #[test]
    fn keys_that_are_still_unread_are_no_lasting_obstacle() {
        let mut facts = at_rest();
        facts.pane.has_unread_input = true;
        assert!(check(Purpose::Paste, &facts).is_err() && lasting_obstacle(Purpose::Paste, &facts).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn a_paste_goes_only_into_the_empty_box_of_an_agent_at_rest(receiver in any_facts()) {
            let pane = &receiver.pane;
            let is_at_rest = !matches!(receiver.state, State::Working | State::Waiting | State::Unknown)
                && matches!(pane.screen.activity, None | Some(Activity::Ready));
            let is_free = !receiver.is_limited && !receiver.is_typed_to && !receiver.is_loading
                && receiver.is_alive && !receiver.is_suspended && !receiver.is_being_stopped && !receiver.has_helpers;
            let takes_keys = pane.is_in_front && pane.is_raw && !pane.has_unread_input
                && pane.is_reached && !pane.is_in_copy_mode && !pane.is_input_off;
            let is_safe = is_at_rest && is_free && takes_keys && pane.screen.input == Input::Empty;
            prop_assert_eq!(check(Purpose::Paste, &receiver).is_ok(), is_safe);
        }

        #[test]
        fn an_escape_goes_only_to_an_input_box_whose_turn_may_run(facts in any_facts()) {
            let (pane, screen) = (&facts.pane, &facts.pane.screen);
            let takes_keys = pane.is_reached && pane.is_in_front && !pane.is_in_copy_mode && !pane.is_input_off;
            let may_run = screen.activity.as_ref().is_none_or(|shown| *shown == Activity::Working);
            let has_box = screen.input != Input::Absent && !screen.may_be_dialog;
            let is_safe = !facts.is_being_stopped && takes_keys && may_run && has_box;
            prop_assert_eq!(check(Purpose::Interrupt, &facts).is_ok(), is_safe);
        }

        #[test]
        fn a_persons_keys_go_to_any_screen_but_never_to_a_shell(facts in any_facts()) {
            let pane = &facts.pane;
            let reads_keys = pane.is_reached && pane.is_in_front && pane.is_raw && !pane.is_input_off;
            let is_safe = reads_keys && !facts.is_suspended && !facts.is_being_stopped;
            prop_assert_eq!(check(Purpose::PersonsKeys, &facts).is_ok(), is_safe);
        }

        #[test]
        fn no_key_goes_where_either_source_sees_a_dialog(receiver in any_facts()) {
            let pane = &receiver.pane;
            if receiver.state == State::Waiting || pane.screen.activity.as_ref().is_some_and(Activity::is_waiting) {
                prop_assert!(check(Purpose::Submit, &receiver).is_err());
            }
        }

        #[test]
        fn nothing_reaches_an_agent_that_is_being_stopped_and_no_key_one_that_is_not_in_front(facts in any_facts()) {
            use Purpose::*;
            for purpose in [Post, Join, Control, Paste, Submit, Answer, Interrupt, PersonsKeys] {
                let is_barred = facts.is_being_stopped || !matches!(purpose, Post | Join | Control) && !facts.pane.is_in_front;
                prop_assert!(!is_barred || lasting_obstacle(purpose, &facts).is_some());
            }
        }
    }
}
