//! What a person types on the page, in the form in which tmux is given it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keystroke {
    /// Characters, as a keyboard or an input method gave them.
    Text(String),
    Paste(String),
    Key(KeyName),
}

/// A key by tmux's name for it, so that tmux sends the bytes that the program has asked for.
///
/// tmux types a name that it cannot encode as text, so this holds only those that every version can.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct KeyName(String);

impl KeyName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for KeyName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_letter = |key: &str| matches!(key.as_bytes(), [b'a'..=b'z']);
        let moves = |key: &str| matches!(key, "Up" | "Down" | "Left" | "Right" | "Home" | "End");
        let is_known = match name.split_once('-').unwrap_or(("", &name)) {
            _ if name.starts_with('-') => false,
            ("" | "C" | "M" | "S", key) if moves(key) => true,
            ("", "Enter" | "Escape" | "Tab" | "BTab" | "BSpace" | "DC" | "PPage" | "NPage") => true,
            ("C", key) => is_letter(key) || matches!(key, "Space" | "_" | "\\"),
            ("M", key) => is_letter(key) || matches!(key, "Enter" | "BSpace"),
            _ => false,
        };
        if is_known { Ok(Self(name)) } else { Err(format!("the key {name:?} cannot be passed on")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_of_keys_are_taken() {
        let is_taken = |name: &&str| KeyName::try_from(name.to_string()).is_ok();
        assert!(["Up", "C-Left", "BTab", "C-c", "M-Enter", "C-\\"].iter().all(is_taken));
        assert!(!["", "a", "-Up", "S-Enter", "C-C-c", "Enter ; kill-server", "C-é"].iter().any(is_taken));
    }
}
