//! OSC 7501, the Program Status Protocol. Any program can print it, so it never authorises anything.

use std::collections::BTreeMap;

use base64::Engine;

use crate::model::activity::Activity;
use crate::model::reason::{Dialog, Failure};

const START: &[u8] = b"\x1b]7501;";
const LIMIT: usize = 4096;

/// Follows a pane's output, in whatever pieces it comes.
#[derive(Default)]
pub struct OscReader {
    /// The report being read, from its ESC on.
    partial: Vec<u8>,
    own: Option<Activity>,
    /// Parts of the program that are blocked, by id.
    blocked: BTreeMap<String, Activity>,
    has_heard: bool,
}

impl OscReader {
    /// True if `bytes` completed a report.
    pub fn feed(&mut self, bytes: &[u8]) -> bool {
        let mut reported = false;
        for &byte in bytes {
            let inside = self.partial.len() >= START.len();
            if inside && matches!(byte, 0x07 | 0x1b) {
                let body = String::from_utf8_lossy(&self.partial[START.len()..]).into_owned();
                reported |= self.apply(&body).is_some();
            } else if (inside && self.partial.len() < LIMIT) || START.get(self.partial.len()) == Some(&byte) {
                self.partial.push(byte);
                continue;
            }
            self.partial.clear();
            self.partial.extend((byte == 0x1b).then_some(byte));
        }
        self.has_heard |= reported;
        reported
    }

    pub fn is_silent(&self) -> bool {
        !self.has_heard
    }

    pub fn activity(&self) -> Option<Activity> {
        self.blocked.values().next().or(self.own.as_ref()).cloned()
    }

    fn apply(&mut self, body: &str) -> Option<()> {
        let field = |name: &str| body.split(':').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let message =
            field("msg").and_then(|text| base64::engine::general_purpose::STANDARD.decode(text).ok());
        let message = message.map(|bytes| crate::sys::text::line(&String::from_utf8_lossy(&bytes), 200));
        let words = |fallback: &str| message.clone().unwrap_or_else(|| crate::sys::text::line(fallback, 40));
        let dialog = match field("kind") {
            Some("permission") => Dialog::Permission,
            Some("question") => Dialog::QUESTION,
            _ => Dialog::Other,
        };
        let activity = match field("state")? {
            "idle" => Some(Activity::Ready),
            "working" => Some(Activity::Working),
            "done" => Some(Activity::Finished),
            "blocked" => Some(Activity::Waiting(dialog.saying(&words(field("kind").unwrap_or("dialog"))))),
            "error" => Some(Activity::Failed(Failure::Other.saying(&words("the turn failed")))),
            "clear" => None,
            _ => return None,
        };
        match (field("id"), activity) {
            (None, None) => *self = Self::default(),
            (None, own) => self.own = own,
            (Some(id), Some(part)) if part.is_waiting() && self.blocked.len() < 64 => {
                drop(self.blocked.insert(id.into(), part))
            }
            // A part that finishes does not finish the whole.
            (Some(id), _) => drop(self.blocked.remove(id)?),
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_blocks_the_whole_but_never_finishes_it() {
        let mut reader = OscReader::default();
        reader.feed(b"\x1b]7501;state=working\x07\x1b]7501;state=blocked:kind=auth:id=a\x1b\\");
        assert_eq!(reader.activity(), Some(Activity::Waiting(Dialog::Other.saying("auth"))));
        reader.feed(b"\x1b]7501;state=done:id=a\x07\x1b]7501;?\x07");
        assert_eq!(reader.activity(), Some(Activity::Working));
    }

    proptest::proptest! {
        #[test]
        fn noise_and_cuts_change_nothing(noise: Vec<u8>, size in 1..9usize) {
            let stream = [&noise[..], b"\x07\x1b]7501;state=clear\x07\x1b\x1b]7501;state=error:msg=aGk=\x1b\\"].concat();
            let mut reader = OscReader::default();
            for chunk in stream.chunks(size) {
                reader.feed(chunk);
            }
            assert_eq!(reader.activity(), Some(Activity::Failed(Failure::Other.saying("hi"))));
        }
    }
}
