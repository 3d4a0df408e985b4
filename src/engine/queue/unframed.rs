//! A message that arrives as the user's own words. It has no id to show, so it is known by its text and its time.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::frame;
use super::receipts::{Arrival, MARK};
use crate::clients::transcript::{Transcript, TranscriptReader};
use crate::clients::{self, typed};
use crate::observe::agent::Agent;

/// A prompt is known by this much of its beginning, which fits in an excerpt.
const SIGN_LENGTH: usize = 80;
/// A shorter text could turn up in any prompt.
const DISTINCT_LENGTH: usize = 12;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Unframed {
    pub is_raw: bool,
    /// The places at which a backslash was put in. They depend on which files there were at the time.
    escaped: Vec<usize>,
    client: String,
    pub arrival: Arrival,
}

impl Unframed {
    pub fn new(text: &str, is_raw: bool, agent: &Agent, arrival: Arrival) -> Self {
        let text = frame::clean(text);
        let escaped = match agent.client.protocol() {
            _ if is_raw => Vec::new(),
            Some(protocol) if !arrival.is_typed => {
                Vec::from_iter((text.starts_with('/') && !protocol.takes_leading_slash()).then_some(0))
            }
            _ => typed::special_places(&text, agent.client, &[&agent.cwd, agent.workplace()]),
        };
        Self { is_raw, escaped, client: agent.client.name().into(), arrival }
    }

    /// After typed words, a final space closes any list of completions, and keeps a final backslash from swallowing Enter.
    pub fn prompt(&self, text: &str) -> String {
        let mut typed = frame::clean(text);
        for &at in self.escaped.iter().rev() {
            if typed.is_char_boundary(at) {
                typed.insert(at, '\\');
            }
        }
        if self.arrival.is_typed { typed + " " } else { typed }
    }

    /// The prompts that the receiver has taken since this was typed: as its hooks begin them, and as it records them.
    pub fn prompts_since(&self, agent: Option<&Agent>) -> [Vec<String>; 2] {
        let excerpts = agent.into_iter().flat_map(|agent| agent.excerpts());
        let told = excerpts.filter(|excerpt| !excerpt.is_reply && excerpt.at >= self.arrival.at);
        let recorded = clients::stored(&self.client).conversation().and_then(|client| {
            let mut reader = self.arrival.reader(agent)?;
            reader.catch_up(client);
            Some(reader.turns)
        });
        let recorded = recorded.into_iter().flatten().flat_map(|turn| turn.prompts);
        [told.map(|excerpt| excerpt.text.clone()).collect(), recorded.collect()]
    }
}

impl Arrival {
    pub(super) fn now(agent: &Agent, is_typed: bool, is_framed: bool) -> Self {
        let with_length =
            |(_, file): (&dyn Transcript, std::path::PathBuf)| Some((file.metadata().ok()?.len(), file));
        let transcript = agent.transcript().and_then(with_length).map(|(length, file)| (file, length));
        Self { transcript, at: crate::sys::clock::now(), is_typed, is_framed }
    }

    /// Reads what the transcript has gained since. A conversation may get its file only with its first prompt.
    pub fn reader(&self, agent: Option<&Agent>) -> Option<TranscriptReader> {
        let current = agent.and_then(|agent| agent.transcript()).map(|(_, file)| file);
        match (self.transcript.clone(), current) {
            (Some((file, length)), current) if current.as_ref().is_none_or(|now| *now == file) => {
                Some(TranscriptReader::new(file, length, Timestamp::MIN))
            }
            (_, current) => Some(TranscriptReader::new(current?, 0, self.at)),
        }
    }

    /// Whether `prompt` carries the message.
    pub fn is_in(&self, prompt: &str, id: &str, text: &str) -> bool {
        if self.is_framed { prompt.contains(&format!("{MARK}{id}")) } else { holds(prompt, text) }
    }
}

/// Whether a prompt, or the beginning of one, holds this text. A client may wrap it, and a person may add to it.
pub fn holds(prompt: &str, text: &str) -> bool {
    let plain = |text: &str| frame::letters(&frame::clean(text)).replace('\\', "");
    let beginning: String = frame::clean(text).chars().take(SIGN_LENGTH).collect();
    let (prompt, sign) = (plain(prompt), plain(&beginning));
    if sign.len() < DISTINCT_LENGTH { prompt == plain(text) } else { prompt.contains(&sign) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_found_in_its_prompt_and_a_short_one_in_no_other() {
        assert!(holds("<pasted id=1>\nsee \\@notes.txt  and more\n</pasted>", "see @notes.txt and more"));
        assert!(
            holds("yes", "yes\n")
                && !holds("yes, but not that", "yes")
                && !holds("see you", "see @notes.txt and more")
        );
    }
}
