//! What stands between a message and its receiver. `readiness` gathers the facts, and these functions decide.

use crate::model::activity::Activity;
use crate::model::screen::{Input, Screen};
use crate::model::state::State;

/// What is waited for, as it follows "waits for".
pub type Obstacle = &'static str;

pub const NOT_RUNNING: Obstacle = "its receiver to be running";
pub const LOST: Obstacle = "its receiver, which is lost, to be resumed";
pub const SUSPENDED: Obstacle = "its receiver, which is suspended, to be resumed";
pub const DRAFT: Obstacle = "a person to send or clear the input box";
const DRAFT_OR_SUGGESTION: Obstacle =
    "a person to send or clear the input box; with NO_COLOR, a suggestion there looks like a draft";
const TOO_SHORT: Obstacle = "a taller pane; this one is too short to show the input box";
pub const NO_BOX: Obstacle = "an input box to show";
pub const HELPERS: Obstacle = "its teammates or background work to end, whose dialogs could open there";
const TURN: Obstacle = "the turn to end";
const DIALOG: Obstacle = "a dialog to be answered";

#[derive(Clone, Copy, Debug)]
pub struct ReceiverFacts {
    pub state: State,
    pub is_alive: bool,
    pub is_suspended: bool,
    pub is_being_stopped: bool,
    /// A usage limit would fail its turn.
    pub is_limited: bool,
    /// A person types to it on the page.
    pub is_typed_to: bool,
    /// It has teammates or subagents, whose dialogs could open in its pane.
    pub has_helpers: bool,
}

#[derive(Clone, Debug)]
pub struct PaneFacts {
    pub screen: Screen,
    pub is_in_front: bool,
    pub is_short: bool,
    /// It is in copy mode, or its input is switched off.
    pub ignores_keys: bool,
    pub is_raw: bool,
    pub has_unread_input: bool,
    pub may_show_suggestion: bool,
}

/// Whether its pane is worth a look.
pub fn may_be_ready(state: State, is_suspended: bool) -> Result<(), Obstacle> {
    match state {
        _ if is_suspended => Err(SUSPENDED),
        State::Working => Err(TURN),
        State::Waiting => Err(DIALOG),
        _ => Ok(()),
    }
}

/// Whether it may be given a message at all, by any way.
pub fn may_send(receiver: ReceiverFacts) -> Result<(), Obstacle> {
    may_be_ready(receiver.state, receiver.is_suspended)?;
    match () {
        () if !receiver.is_alive => Err(NOT_RUNNING),
        // A stop's Ctrl-C ends the turn, which must not let a message in.
        () if receiver.is_being_stopped => Err("nothing: its receiver is being stopped"),
        () if receiver.is_limited => Err("its receiver's usage limit to be reset"),
        () if receiver.is_typed_to => Err("a person to stop typing to it on the page"),
        () => Ok(()),
    }
}

/// Whether a key sent to the pane now would land in the agent's plain input box.
pub fn may_type(receiver: ReceiverFacts, pane: &PaneFacts) -> Result<(), Obstacle> {
    may_send(receiver)?;
    let screen = &pane.screen;
    match () {
        () if screen.activity.as_ref().is_some_and(Activity::is_waiting) => Err(DIALOG),
        () if screen.activity == Some(Activity::Working) => Err(TURN),
        () if receiver.has_helpers => Err(HELPERS),
        () if pane.ignores_keys => Err("the pane to leave copy mode and take input"),
        () if screen.input == Input::Absent && pane.is_short && pane.is_in_front => Err(TOO_SHORT),
        () if screen.input == Input::Absent || !pane.is_raw || !pane.is_in_front => Err(NO_BOX),
        () if pane.has_unread_input => Err("its receiver to read the keys that it has been sent"),
        () => Ok(()),
    }
}

/// Whether a new message may be pasted: the box must be empty too, and the receiver known to be between turns.
pub fn may_paste(receiver: ReceiverFacts, pane: &PaneFacts) -> Result<(), Obstacle> {
    may_type(receiver, pane)?;
    match pane.screen.input {
        Input::Text(_) if pane.may_show_suggestion => Err(DRAFT_OR_SUGGESTION),
        Input::Text(_) => Err(DRAFT),
        _ if receiver.state != State::Unknown => Ok(()),
        _ if pane.is_short => Err("a taller pane; this one is too short to show whether a turn runs"),
        _ => Err("its receiver to be seen between turns"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::bool::weighted;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::model::reason::Dialog;

    fn any_receiver() -> impl Strategy<Value = ReceiverFacts> {
        use State::*;
        let state = select(vec![Idle, Done, Working, Waiting, Background, Error, Unknown]);
        (state, [weighted(0.1); 6]).prop_map(
            |(state, [is_gone, is_suspended, is_being_stopped, is_limited, is_typed_to, has_helpers])| {
                ReceiverFacts {
                    state,
                    is_alive: !is_gone,
                    is_suspended,
                    is_being_stopped,
                    is_limited,
                    is_typed_to,
                    has_helpers,
                }
            },
        )
    }

    fn any_pane() -> impl Strategy<Value = PaneFacts> {
        let shown = [Activity::Ready, Activity::Working, Activity::Waiting(Dialog::Other.saying("dialog"))];
        let activity = prop::option::of(select(shown.to_vec()));
        let input = select(vec![Input::Empty, Input::Empty, Input::Absent, Input::Text("draft".into())]);
        (activity, input, [weighted(0.1); 6]).prop_map(|(activity, input, odd)| PaneFacts {
            screen: Screen { activity, input, ..Screen::default() },
            is_in_front: !odd[0],
            is_short: odd[1],
            ignores_keys: odd[2],
            is_raw: !odd[3],
            has_unread_input: odd[4],
            may_show_suggestion: odd[5],
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn a_paste_goes_only_into_the_empty_box_of_an_agent_at_rest(receiver in any_receiver(), pane in any_pane()) {
            let is_at_rest = !matches!(receiver.state, State::Working | State::Waiting | State::Unknown)
                && matches!(pane.screen.activity, None | Some(Activity::Ready));
            let is_free = !receiver.is_limited && !receiver.is_typed_to && receiver.is_alive && !receiver.is_suspended && !receiver.is_being_stopped && !receiver.has_helpers;
            let takes_keys = pane.is_in_front && pane.is_raw && !pane.ignores_keys && !pane.has_unread_input;
            let is_safe = is_at_rest && is_free && takes_keys && pane.screen.input == Input::Empty;
            prop_assert_eq!(may_paste(receiver, &pane).is_ok(), is_safe);
        }

        #[test]
        fn no_key_goes_where_either_source_sees_a_dialog(receiver in any_receiver(), pane in any_pane()) {
            if receiver.state == State::Waiting || pane.screen.activity.as_ref().is_some_and(Activity::is_waiting) {
                prop_assert!(may_type(receiver, &pane).is_err());
            }
        }
    }
}
