//! What an agent's screen shows, whichever client drew it.

use serde::{Deserialize, Serialize};

use super::activity::Activity;
use super::form::Form;
use super::reason::Dialog;

/// The default is a screen that was not understood.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Screen {
    pub activity: Option<Activity>,
    pub input: Input,
    /// The input box scrolls or runs off the pane, so it may hold more than shows.
    #[serde(default)]
    pub is_clipped: bool,
    /// A person has typed something where there is no plain input box, as in shell mode or under a menu.
    #[serde(default)]
    pub has_other_draft: bool,
    /// What that is, where it is a command.
    #[serde(skip)]
    pub command_draft: String,
    /// The permission mode, if the screen names it.
    #[serde(default)]
    pub mode: Option<FooterMode>,
    /// The client's own name for that mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permission_mode: Option<String>,
    /// The input box shows, and nothing where the mode would be named.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hides_mode: bool,
    /// The model that its footer names between turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// What the client says while it tries a failed request again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retrying: Option<String>,
    /// Where nothing shows whether a turn runs, a digest of the conversation. A running turn keeps changing it.
    #[serde(default)]
    pub conversation: Option<String>,
    /// No prompt has been given yet, so whatever ran was the client starting up.
    #[serde(default)]
    pub is_unused: bool,
    /// A draft has been put aside, and is in the client's memory alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_stash: bool,
    /// What passes for a draft could also be a dialog.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_dialog: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<Box<Form>>,
    /// What an open dialog says, without white space.
    #[serde(skip)]
    pub dialog_text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FooterMode {
    Bypass,
    Plan,
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// No plain input box was seen: a key could land anywhere.
    #[default]
    Absent,
    Empty,
    /// What a person is typing is not ours to store.
    Text(#[serde(skip)] String),
}

impl Input {
    pub fn holding(text: &str) -> Self {
        if text.trim().is_empty() { Self::Empty } else { Self::Text(text.trim().to_owned()) }
    }
}

impl Screen {
    pub fn has_draft(&self) -> bool {
        self.has_other_draft || matches!(self.input, Input::Text(_))
    }

    pub fn dialog(kind: Dialog, words: &str) -> Self {
        Self { activity: Some(Activity::Waiting(kind.saying(words))), ..Self::default() }
    }

    pub fn prompt(activity: Option<Activity>, input: Input) -> Self {
        Self { activity, input, ..Self::default() }
    }
}
