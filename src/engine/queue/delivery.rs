//! What to do next about messages that have been claimed. It goes by what is seen, not by what was
//! done, so a drainer that was killed at any point is followed by one that does the right thing.

use std::time::Duration;

use crate::engine::channel;

/// Some clients take an Enter that comes sooner after a paste for a newline. One that is lost is pressed again.
pub const BEFORE_ENTER: Duration = Duration::from_millis(130);
/// How soon, and how often, the screen is read while a client has yet to draw a paste or the end of its turn.
pub const SCREEN_POLL: Duration = Duration::from_millis(20);
/// After this the screen is read less often. The slowest client is about 250 ms late.
pub const MAX_SCREEN_LAG: Duration = Duration::from_millis(500);
/// An idle client that has read a message gives its receipt well within this time.
pub const RECEIPT_TIMEOUT: Duration = Duration::from_secs(5);
/// An idle client that has queued a message runs it well within this time.
const HELD_TIMEOUT: Duration = Duration::from_secs(60);
/// A client that has ended a turn has written its prompt down by then.
const RECORDED_WITHIN: Duration = Duration::from_secs(2);
/// When a queue is looked at again: while something is about to happen, and otherwise.
pub const SOON: Duration = Duration::from_millis(100);
pub const LATER: Duration = Duration::from_secs(1);
pub const REFUSED: &str = "its client dropped it";
pub const MAX_ATTEMPTS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReceiverState {
    Gone,
    Suspended,
    /// In a turn, at a dialog, or not known to be idle. It may still hold the messages.
    Occupied,
    IdleFor(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InputBox {
    /// The messages were not typed.
    NotUsed,
    /// It cannot be seen, or a key could now land elsewhere. This says what is waited for.
    Unsafe(&'static str),
    /// The client has read its keys, and shows something else in the box's place.
    Gone,
    Empty,
    JustOurs,
    /// A person has typed, with or without our text.
    Other,
}

/// What the evidence says of the copy that was sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SentCopy {
    /// The client has not been seen to read it.
    Unread,
    /// The client has put it in a queue of its own.
    Held,
    /// The client has read it, and its hooks and records would show it if it had been kept.
    Dropped,
    /// The client itself says that it has dropped it.
    Refused,
    /// It was submitted to a client that has neither hooks nor records.
    Untraceable,
    /// It has no id, and the client has taken a prompt that may be an edited form of it.
    Doubtful,
    /// Our hook has seen it, and the client's records have not. Another hook may block it.
    Heard,
    /// It may be a command, which leaves no trace and is never typed again.
    Raw,
}

#[derive(Clone, Copy, Debug)]
pub struct DeliverySeen {
    pub receiver: ReceiverState,
    pub input: InputBox,
    pub copy: SentCopy,
    pub enters: u32,
    pub since_last_key: Duration,
    /// How long the first Enter must wait.
    pub first_pause: Duration,
    /// The receiver has taken a turn, or shows the prompt above its input box.
    pub took_turn: bool,
}

#[derive(Debug, PartialEq)]
pub enum DeliveryNext {
    Confirm,
    PressEnter,
    /// The copy is known to be gone, for this reason.
    PutBack(&'static str),
    /// It may or may not have arrived, so it is not sent again.
    SetAside(&'static str),
    WaitFor(&'static str),
}

/// For messages that have no receipt yet.
pub fn step(seen: DeliverySeen) -> DeliveryNext {
    let pause =
        if seen.enters == 0 { seen.first_pause } else { Duration::from_secs(1 << (seen.enters - 1).min(6)) };
    let is_submitted = seen.copy == SentCopy::Raw && seen.enters > 0;
    let idle = match seen.receiver {
        ReceiverState::Gone if is_submitted => return DeliveryNext::Confirm,
        ReceiverState::Gone if seen.copy == SentCopy::Raw => {
            return DeliveryNext::SetAside("its receiver exited");
        }
        ReceiverState::Gone => return DeliveryNext::PutBack("its receiver exited"),
        ReceiverState::Suspended => return DeliveryNext::WaitFor(channel::SUSPENDED),
        ReceiverState::Occupied => Duration::ZERO,
        ReceiverState::IdleFor(idle) => idle.min(seen.since_last_key),
    };
    match (seen.input, seen.copy) {
        // A client puts a blocked prompt back into its input box.
        (_, SentCopy::Heard) if idle < RECORDED_WITHIN => {
            DeliveryNext::WaitFor("the other prompt hooks to let it pass")
        }
        (_, SentCopy::Heard) => DeliveryNext::SetAside("a prompt hook has blocked it"),
        (_, SentCopy::Refused) => DeliveryNext::PutBack(REFUSED),
        (InputBox::JustOurs, _) if seen.since_last_key >= pause => DeliveryNext::PressEnter,
        (InputBox::JustOurs, _) => DeliveryNext::WaitFor("Enter to be taken"),
        (InputBox::Empty | InputBox::Gone, _) if is_submitted => DeliveryNext::Confirm,
        (InputBox::Gone, _) => DeliveryNext::WaitFor(channel::NO_BOX),
        (InputBox::Other, _) => DeliveryNext::WaitFor(channel::DRAFT),
        (InputBox::Unsafe(obstacle), _) => DeliveryNext::WaitFor(obstacle),
        (InputBox::Empty, SentCopy::Untraceable) if seen.took_turn => DeliveryNext::Confirm,
        _ if idle < RECEIPT_TIMEOUT => DeliveryNext::WaitFor("a receipt"),
        (_, SentCopy::Unread) => DeliveryNext::WaitFor("its receiver to read it"),
        (_, SentCopy::Held) if idle < HELD_TIMEOUT => DeliveryNext::WaitFor("its receiver to run it"),
        (_, SentCopy::Held) => DeliveryNext::SetAside("its receiver queued it and did not run it"),
        (_, SentCopy::Untraceable | SentCopy::Doubtful | SentCopy::Raw) => {
            DeliveryNext::SetAside("nothing shows whether it arrived")
        }
        (_, SentCopy::Dropped) => DeliveryNext::PutBack("its receiver read it and did not keep it"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    fn just_pasted(receiver: ReceiverState, copy: SentCopy) -> DeliveryNext {
        let (input, since_last_key) = (InputBox::JustOurs, BEFORE_ENTER / 2);
        step(DeliverySeen {
            receiver,
            input,
            copy,
            enters: 0,
            since_last_key,
            first_pause: BEFORE_ENTER,
            took_turn: false,
        })
    }

    #[test]
    fn enter_does_not_follow_a_paste_at_once() {
        assert!(matches!(
            just_pasted(ReceiverState::IdleFor(Duration::ZERO), SentCopy::Unread),
            DeliveryNext::WaitFor(_)
        ));
    }

    #[test]
    fn raw_text_is_not_typed_again_to_the_next_run_of_its_receiver() {
        assert!(matches!(just_pasted(ReceiverState::Gone, SentCopy::Raw), DeliveryNext::SetAside(_)));
        assert!(matches!(just_pasted(ReceiverState::Gone, SentCopy::Unread), DeliveryNext::PutBack(_)));
    }

    #[test]
    fn what_may_have_arrived_is_not_sent_again() {
        let (receiver, since_last_key) = (ReceiverState::IdleFor(RECEIPT_TIMEOUT), RECEIPT_TIMEOUT);
        let (input, copy) = (InputBox::Empty, SentCopy::Untraceable);
        let seen = DeliverySeen {
            receiver,
            input,
            copy,
            enters: 1,
            since_last_key,
            first_pause: BEFORE_ENTER,
            took_turn: false,
        };
        assert!(matches!(step(seen), DeliveryNext::SetAside(_)));
    }

    proptest! {
        // A receiver that has only just become idle is one case in several hundred.
        #![proptest_config(ProptestConfig::with_cases(10_000))]

        #[test]
        fn no_step_is_taken_without_its_grounds(
            took_turn: bool, enters in 0..40u32, ms in 0..90_000u64, idle in 0..90_000u64, which in 0..4usize,
            input in select(vec![InputBox::NotUsed, InputBox::Unsafe("x"), InputBox::Empty, InputBox::JustOurs, InputBox::Other]),
            copy in select(vec![SentCopy::Unread, SentCopy::Held, SentCopy::Dropped, SentCopy::Untraceable]),
        ) {
            let receiver = [ReceiverState::Gone, ReceiverState::Suspended, ReceiverState::Occupied, ReceiverState::IdleFor(Duration::from_millis(idle))][which];
            let has_waited = which == 3 && idle >= 5000 && matches!(input, InputBox::Empty | InputBox::NotUsed);
            match step(DeliverySeen { receiver, input, copy, enters, since_last_key: Duration::from_millis(ms), first_pause: BEFORE_ENTER, took_turn }) {
                DeliveryNext::Confirm => prop_assert!(took_turn && input == InputBox::Empty && copy == SentCopy::Untraceable),
                DeliveryNext::PressEnter => prop_assert!(input == InputBox::JustOurs && which >= 2 && ms >= 130),
                DeliveryNext::PutBack(_) => prop_assert!(receiver == ReceiverState::Gone || has_waited && copy == SentCopy::Dropped),
                DeliveryNext::SetAside(_) => prop_assert!(has_waited && matches!(copy, SentCopy::Held | SentCopy::Untraceable)),
                DeliveryNext::WaitFor(_) => prop_assert!(receiver != ReceiverState::Gone),
            }
        }
    }
}
