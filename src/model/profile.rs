//! The facts about an agent that outlast any one of its processes. The snapshot, the index and the record share them.

use serde::{Deserialize, Serialize};

use super::id::AgentId;
use super::limit::Limit;
use crate::sys::process::ProcessId;

/// How much of its id tells an agent from others of its name. A number would pass on when one of them left.
const SUFFIX_LENGTH: usize = 4;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub client: String,
    pub name: String,
    /// What that name was made from. Format 2 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named_by: Option<NameSource>,
    /// The name that its pane's option or its client gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given_name: Option<String>,
    /// The name of its lead, if it is a teammate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lead_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    /// The process of its lead, if it is a teammate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lead: Option<ProcessId>,
    pub session: Option<Session>,
    /// It has been seen in a turn, or at the end of one.
    #[serde(default)]
    pub has_worked: bool,
    /// The usage limit that stopped its last turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown_mode: Option<ShownMode>,
}

/// An agent's name changes only when one of these does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NameSource {
    /// The name that a person, its client or its lead has chosen for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen: Option<String>,
    /// The name that a person has given to its window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<String>,
}

impl Profile {
    pub fn full_name(&self) -> String {
        full_name(&self.name, self.lead_name.as_deref())
    }

    /// `@api`, for the lead `api` and for its teammates.
    pub fn team_label(&self) -> String {
        format!("@{}", self.lead_name.as_ref().unwrap_or(&self.name))
    }

    pub fn last_mode(&self) -> LastMode<'_> {
        LastMode::new(self.session.as_ref(), self.shown_mode.as_ref())
    }
}

pub fn with_suffix(name: &str, id: &AgentId) -> String {
    format!("{name}-{id:.SUFFIX_LENGTH$}")
}

pub fn without_suffix<'a>(name: &'a str, id: &AgentId) -> &'a str {
    name.strip_suffix(&with_suffix("", id)).unwrap_or(name)
}

/// The conversation as its client knows it. `/clear` and `/resume` change it, and the agent stays the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub transcript: Option<String>,
    /// As its client last reported it. Format 2 has here what the screen showed, if that was newer.
    pub permission_mode: Option<String>,
    /// The model that it was last set to, if its hooks or its footer name that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Where it last worked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Whether it is still without a prompt, where that is known. Without hooks, `id` is then the one before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_blank: Option<bool>,
}

impl Session {
    /// Keeps the model of `earlier`, if that is the same conversation and this names none.
    pub fn following(self, earlier: Option<&Self>) -> Self {
        let kept = earlier.filter(|earlier| earlier.id == self.id).and_then(|earlier| earlier.model.clone());
        Self { model: self.model.or(kept), ..self }
    }
}

/// A permission mode that only the screen tells of, as after Shift-Tab.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ShownMode {
    pub mode: String,
    /// What the hooks said at the time. Once they say something else, theirs is the newer word.
    pub by_hooks: Option<String>,
}

/// What is known of the permission mode that an agent last had.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LastMode<'a> {
    /// The last that its client reported.
    pub reported: Option<&'a str>,
    /// What its screen has shown since, if that is another. It may narrow the reported mode, and never widens it.
    pub shown: Option<&'a str>,
    /// A change would have been seen up to its end. If not, it may have been in a narrower mode than either.
    pub was_watched: bool,
}

impl<'a> LastMode<'a> {
    pub fn new(session: Option<&'a Session>, shown: Option<&'a ShownMode>) -> Self {
        let reported = session.and_then(|session| session.permission_mode.as_deref());
        let shown = shown.filter(|shown| shown.by_hooks.as_deref() == reported);
        Self { reported, shown: shown.map(|shown| shown.mode.as_str()), was_watched: false }
    }

    pub fn latest(&self) -> Option<&'a str> {
        self.shown.or(self.reported)
    }
}

/// `alpha@api` for a teammate of `api`, and any other agent's name.
pub fn full_name(name: &str, lead_name: Option<&str>) -> String {
    lead_name.map_or(name.into(), |lead| format!("{name}@{lead}"))
}
