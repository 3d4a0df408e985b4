//! Whose text an input box holds, after a prompt has been pasted into it.

use std::time::Duration;

use super::delivery::{BEFORE_ENTER, InputBox};
use super::frame::{self, Match};
use super::progress::Flight;
use crate::engine::channel::{self, Purpose, Sight};
use crate::model::screen::Input;
use crate::sys::clock::Monotonic;
use crate::sys::text;

/// A placeholder that first shows later than this after our paste may be a person's own.
const PASTE_SHOWS_WITHIN: Duration = Duration::from_secs(3);

/// How well the draft in the box agrees with `sent`.
pub fn compare(sight: &Sight, sent: &str) -> Match {
    match (&sight.screen().input, &sight.agent.pane) {
        (Input::Text(shown), Some(pane)) => {
            frame::compare(shown, sight.screen().is_clipped, pane.height, sent)
        }
        _ => Match::No,
    }
}

/// What only may be ours must look as it did right after the paste, which `flight` remembers.
pub fn read(flight: &mut Flight, sight: &Sight, sent: &str, since_last_key: Duration) -> InputBox {
    let (input, has_unread_keys) = (&sight.screen().input, sight.facts.pane.has_unread_input);
    if !sight.facts.pane.is_reached {
        return InputBox::Unsafe(channel::NO_PANE);
    }
    let is_timely = flight.unseen_at.elapsed() < PASTE_SHOWS_WITHIN;
    if is_timely && (*input == Input::Absent || has_unread_keys) {
        flight.unseen_at = Monotonic::now();
    }
    if let Input::Text(shown) = input {
        let digest = digest(shown, sight, sent);
        // A client may draw a long paste in stages, until Enter is due.
        let is_arriving = flight.enters == 0 && since_last_key < BEFORE_ENTER;
        if is_timely && flight.first_seen.is_none() && !is_arriving {
            flight.first_seen = Some(digest.clone());
        }
        match compare(sight, sent) {
            Match::Certain => {}
            Match::Possible if is_arriving || flight.first_seen == Some(digest) => {}
            Match::Possible | Match::No => return InputBox::Other,
        }
    }
    match (input, sight.allows(Purpose::Submit)) {
        (Input::Empty, _) if !has_unread_keys => {
            // Our text has left the box, so whatever looks like it later is somebody else's.
            flight.first_seen.iter_mut().for_each(String::clear);
            InputBox::Empty
        }
        (Input::Absent, _) if flight.unframed.is_some() && flight.enters > 0 && !has_unread_keys => {
            InputBox::Gone
        }
        (_, Err(obstacle)) => InputBox::Unsafe(obstacle),
        (Input::Text(_), Ok(())) => InputBox::JustOurs,
        (_, Ok(())) => InputBox::Unsafe("the input box to show it"),
    }
}

fn digest(shown: &str, sight: &Sight, sent: &str) -> String {
    let shows_all = !sight.screen().is_clipped && frame::letters(shown) == frame::letters(sent);
    text::digest(match shows_all {
        // A busy client takes Enter for a line break, which leaves the words as they were.
        true => shown.trim_end().to_owned(),
        false => format!("{shown} {:?}", sight.cursor_column()),
    })
}
