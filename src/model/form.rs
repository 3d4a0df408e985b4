//! A dialog that can be answered by keys, as a screen shows it. Folder trust and a client's own menus are none.

use serde::{Deserialize, Serialize};

use super::choice::{AskedQuestion, QuestionOption};
use crate::sys::text;
use crate::sys::tmux::Key;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Form {
    pub kind: FormKind,
    /// All that stands above the options.
    pub text: String,
    /// False if its beginning has scrolled off, or the client has left a part out.
    pub is_whole: bool,
    /// The teammate or subagent that it names as the asker.
    pub owner: Option<String>,
    pub options: Vec<FormOption>,
    pub selected: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FormKind {
    /// `yes` allows it this once and no more.
    Permission { subject: Subject, yes: usize, no: usize },
    /// `own_words` is the option that opens a field for text.
    Question { own_words: Option<usize>, is_only_one: bool },
    /// The last page of several questions.
    Review { submit: usize },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Command(String),
    /// It may be relative.
    File(String),
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FormOption {
    pub label: String,
    pub key: Key,
    /// `None` unless several can be chosen.
    pub is_ticked: Option<bool>,
}

/// Text as it can be compared, however a screen has wrapped or framed it.
pub fn squeeze(text: &str) -> String {
    text.chars().filter(|&c| !c.is_whitespace() && c != '│' && !text::is_invisible(c)).collect()
}

impl Form {
    /// It stands for what is asked, and stays the same through a resize or a move of the selection.
    pub fn digest(&self) -> String {
        text::digest(format!("{:?} {}", self.owner, squeeze(&self.text)))
    }

    /// What it asks, for a client whose hooks have not said.
    pub fn question(&self) -> Option<AskedQuestion> {
        let FormKind::Question { own_words, is_only_one: true } = self.kind else { return None };
        let options = self.options.iter().take(own_words.unwrap_or(usize::MAX));
        Some(AskedQuestion {
            text: self.text.split_whitespace().collect::<Vec<_>>().join(" "),
            options: options
                .map(|option| QuestionOption { label: option.label.clone(), description: String::new() })
                .collect(),
            takes_several: self.options.iter().any(|option| option.is_ticked.is_some()),
        })
    }
}
