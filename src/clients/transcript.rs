//! A client that writes its conversation to a file, one JSON value to a line, and the turns in such a file.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use jiff::Timestamp;
use serde_json::Value;

use super::json::{self, Fields};
use crate::model::deed::Deed;
use crate::model::profile::Session;
use crate::model::usage::{Quota, Used};

/// The ends of a file that are read in turn, until one holds a whole reply.
const TAILS: [u64; 3] = [1 << 18, 4 << 20, 64 << 20];
/// A line that is longer than this holds a tool's output, and is passed over.
const CHUNK: u64 = 16 << 20;

pub trait Transcript: Sync {
    fn file(&self, session: &Session, home: &Path) -> Option<PathBuf>;

    /// What a line means for the turns, in order.
    fn steps(&self, line: &Value) -> Vec<TurnStep>;

    /// How many tokens the model was given, if this line says.
    fn context_tokens(&self, _line: &Value) -> Option<u64> {
        None
    }

    /// A prompt without the client's own markup.
    fn asked(&self, prompt: String) -> String {
        prompt
    }

    /// A line that has none of these words holds no `LineFact`, and need not be parsed.
    fn signs_of_facts(&self) -> &'static [&'static str] {
        &[]
    }

    fn facts(&self, _line: &Value) -> Vec<LineFact> {
        Vec::new()
    }

    /// The files of the subagents of the conversation in `file`.
    fn subagent_files(&self, _file: &Path, _home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// What a line says besides the course of its turn.
pub enum LineFact {
    /// A later line with the same `request` replaces this one.
    Spent {
        request: String,
        used: Used,
    },
    /// Dollars, since the session began.
    Cost(f64),
    Quota(Quota),
    /// Only where no hook tells of it.
    Did(Deed),
    /// What a lead has asked of its teammate.
    Assigned(String),
}

#[derive(Debug, PartialEq)]
pub enum TurnStep {
    Prompt(String),
    /// A prompt that joined the turn that was running.
    Interjection(String),
    /// Words of the model's. Those of one `message` belong together, and a later message replaces them.
    Said {
        message: String,
        text: String,
    },
    End(TurnEnd),
    /// The reply is whole, and the hooks that follow it have yet to run.
    Replied,
    /// One of those has rejected it, and the model goes on.
    SentBack,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TurnEnd {
    Finished,
    Failed(String),
    Interrupted,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    /// The one that began it, and those that joined it. Empty if it began before the part that was read.
    pub prompts: Vec<String>,
    pub reply: String,
    pub end: Option<TurnEnd>,
    /// No hook can have the model go on any more.
    pub is_settled: bool,
    is_sent_back: bool,
    message: String,
    /// An earlier message has been read, so the reply cannot have begun before the part that was read.
    is_reply_whole: bool,
}

impl Turn {
    pub fn prompt(&self) -> Option<String> {
        (!self.prompts.is_empty()).then(|| self.prompts.join("\n"))
    }
}

fn apply(turns: &mut Vec<Turn>, step: TurnStep) {
    if turns.is_empty() || matches!(step, TurnStep::Prompt(_)) {
        turns.push(Turn::default());
    }
    let Some(turn) = turns.last_mut() else { return };
    match step {
        TurnStep::Prompt(text) | TurnStep::Interjection(text) => turn.prompts.push(text),
        TurnStep::Said { message, text } => {
            if message != turn.message || message.is_empty() {
                turn.reply.clear();
                turn.is_reply_whole = !turn.message.is_empty();
            }
            turn.reply = [turn.reply.as_str(), &text].join("\n\n").trim().to_owned();
            turn.message = message;
            // A hook may have the model go on after its turn was over.
            (turn.end, turn.is_settled, turn.is_sent_back) = (None, false, false);
        }
        TurnStep::SentBack => (turn.end, turn.is_sent_back) = (None, true),
        TurnStep::Replied => _ = turn.end.get_or_insert(TurnEnd::Finished),
        TurnStep::End(TurnEnd::Finished) if turn.is_sent_back => {}
        TurnStep::End(end) => {
            turn.end.get_or_insert(end);
            turn.is_settled = true;
        }
    }
}

fn read_into(turns: &mut Vec<Turn>, client: &dyn Transcript, lines: &str, since: Timestamp) {
    let values = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let values = values.filter(|line| line.time("/timestamp").is_none_or(|at| at >= since));
    values.flat_map(|line| client.steps(&line)).for_each(|step| apply(turns, step));
}

/// The last turn that ended with a reply. With `is_quick`, only the very end of the file is read.
pub fn last_reply(client: &dyn Transcript, file: &Path, is_quick: bool) -> Option<Turn> {
    let (length, mut found) = (file.metadata().ok()?.len(), None);
    for bytes in TAILS.into_iter().take(if is_quick { 1 } else { TAILS.len() }) {
        let mut turns = Vec::new();
        read_into(&mut turns, client, &json::tail(file, bytes)?, Timestamp::MIN);
        found = turns.into_iter().rfind(|turn| turn.end == Some(TurnEnd::Finished) && !turn.reply.is_empty());
        if bytes >= length
            || found.as_ref().is_some_and(|turn| turn.is_reply_whole || !turn.prompts.is_empty())
        {
            break;
        }
    }
    found
}

/// The turns in the last few megabytes of the file.
pub fn last_turns(client: &dyn Transcript, file: &Path) -> Option<Vec<Turn>> {
    let mut turns = Vec::new();
    read_into(&mut turns, client, &json::tail(file, TAILS[1])?, Timestamp::MIN);
    Some(turns)
}

pub fn context_tokens(client: &dyn Transcript, file: &Path) -> Option<u64> {
    json::newest_first(&json::tail(file, TAILS[0])?).find_map(|line| client.context_tokens(&line))
}

/// Follows a file from some point on, and reads each line once.
pub struct TranscriptReader {
    pub file: PathBuf,
    offset: u64,
    /// Earlier lines are passed over.
    since: Timestamp,
    pub turns: Vec<Turn>,
}

impl TranscriptReader {
    pub fn new(file: PathBuf, offset: u64, since: Timestamp) -> Self {
        Self { file, offset, since, turns: Vec::new() }
    }

    pub fn catch_up(&mut self, client: &dyn Transcript) {
        let Self { file, offset, since, turns } = self;
        read_on(file, offset, |lines| read_into(turns, client, lines, *since));
    }
}

/// Passes on the whole lines that a file has from `offset` on, and moves that past them.
pub fn read_on(file: &Path, offset: &mut u64, mut take: impl FnMut(&str)) {
    while let Some(bytes) = json::bytes(file, *offset, CHUNK) {
        let is_full = bytes.len() as u64 == CHUNK;
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map(|last| last + 1);
        let Some(end) = whole.or(is_full.then_some(bytes.len())) else { return };
        take(&bytes[..end].to_str_lossy());
        *offset += end as u64;
    }
}

/// Text that is given as a string, or as a list of parts.
pub(super) fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => {
            parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
        other => other.as_str().unwrap_or_default().into(),
    }
}
