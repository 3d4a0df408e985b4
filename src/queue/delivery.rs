//! What to do next about messages that have been claimed. It goes by what is seen, not by what was
//! done, so a drainer that was killed at any point is followed by one that does the right thing.

use std::time::Duration;

/// Some clients take an Enter that comes sooner after a paste for a newline. One that is lost is pressed again.
pub const BEFORE_ENTER: Duration = Duration::from_millis(130);
/// How long a receiver must sit idle without a receipt before the messages count as not delivered.
pub const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Receiver {
    Gone,
    /// In a turn, at a dialog, or not known to be idle. It may still hold the messages.
    Occupied,
    IdleFor(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InputBox {
    /// The messages went through the inbox.
    NotUsed,
    /// It cannot be seen, or a key could now land elsewhere.
    Unsafe,
    Empty,
    JustOurs,
    /// A person has typed, with or without our text.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Seen {
    pub receipt: bool,
    pub receiver: Receiver,
    pub input: InputBox,
    pub enters: u32,
    pub since_last_key: Duration,
    /// The receiver can give no receipt, and has taken a turn since our Enter.
    pub turn_is_the_only_sign: bool,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Confirm,
    PressEnter,
    PutBack,
    WaitFor(&'static str),
}

pub fn step(seen: Seen) -> Next {
    let pause =
        if seen.enters == 0 { BEFORE_ENTER } else { Duration::from_secs(1 << (seen.enters - 1).min(6)) };
    match (seen.receiver, seen.input) {
        _ if seen.receipt => Next::Confirm,
        (Receiver::Gone, _) => Next::PutBack,
        (_, InputBox::JustOurs) if seen.since_last_key >= pause => Next::PressEnter,
        (_, InputBox::JustOurs) => Next::WaitFor("Enter to be taken"),
        (_, InputBox::Other) => Next::WaitFor("a person to send or clear the input box"),
        (_, InputBox::Unsafe) => Next::WaitFor("the input box to be free"),
        (_, InputBox::Empty) if seen.turn_is_the_only_sign && seen.enters > 0 => Next::Confirm,
        (Receiver::IdleFor(idle), _) if idle.min(seen.since_last_key) >= PATIENCE => Next::PutBack,
        (Receiver::IdleFor(_) | Receiver::Occupied, InputBox::Empty | InputBox::NotUsed) => {
            Next::WaitFor("a receipt")
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_step_is_taken_without_its_grounds(
            receipt: bool, turn_is_the_only_sign: bool, enters in 0..40u32, ms in 0..9000u64, idle in 0..9000u64, which in 0..3usize,
            input in prop::sample::select(vec![InputBox::NotUsed, InputBox::Unsafe, InputBox::Empty, InputBox::JustOurs, InputBox::Other]),
        ) {
            let receiver = [Receiver::Gone, Receiver::Occupied, Receiver::IdleFor(Duration::from_millis(idle))][which];
            let seen = Seen { receipt, receiver, input, enters, since_last_key: Duration::from_millis(ms), turn_is_the_only_sign };
            match step(seen) {
                Next::Confirm => prop_assert!(receipt || turn_is_the_only_sign && input == InputBox::Empty && enters > 0),
                Next::PressEnter => prop_assert!(!receipt && input == InputBox::JustOurs && which != 0 && ms >= 130),
                Next::PutBack => prop_assert!(!receipt && (which == 0 || which == 2 && idle >= 5000 && matches!(input, InputBox::Empty | InputBox::NotUsed))),
                Next::WaitFor(_) => prop_assert!(!receipt && which != 0),
            }
        }
    }
}
