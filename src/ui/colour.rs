//! The colours that the terminal faces share.

use std::io::IsTerminal;

use crate::model::state::State;

/// Whether the user has not set `NO_COLOR`.
pub fn is_allowed() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Whether standard output should be in colour.
pub fn is_wanted() -> bool {
    std::io::stdout().is_terminal()
        && is_allowed()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// A state's colour, as an index into the terminal's own palette.
pub fn of(state: State) -> Option<u8> {
    match state {
        State::Error => Some(1),
        State::Done => Some(2),
        State::Waiting => Some(3),
        State::Working => Some(4),
        State::Background => Some(6),
        State::Idle | State::Asleep | State::Exited | State::Unknown => None,
    }
}

/// The same for a line of a patch.
pub fn of_patch(line: &str) -> Option<u8> {
    match line.chars().next()? {
        '-' => Some(1),
        '+' => Some(2),
        'd' if line.starts_with("diff ") => Some(3),
        '@' => Some(6),
        _ => None,
    }
}
