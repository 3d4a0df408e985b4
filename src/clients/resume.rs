//! A client that can go on with a conversation in a new process.

use std::path::Path;

use crate::model::profile::{LastMode, Session};
use crate::sys::process::Env;
use crate::sys::text;

pub struct ResumeRequest<'a> {
    /// What followed the program on its command line. It is empty if that could not be read.
    pub arguments: &'a [String],
    pub hides_flags: bool,
    pub folder: &'a Path,
    pub home: &'a Path,
    pub session: Option<&'a Session>,
    pub mode: LastMode<'a>,
    /// False if it never had a prompt, and so starts afresh.
    pub has_conversation: bool,
    /// It is a teammate, and its lead still runs.
    pub rejoins: bool,
}

/// A client's permission modes, from the narrowest to the widest.
pub(super) struct Ladder {
    pub modes: &'static [&'static str],
    /// The widest in which it asks before it changes anything.
    pub asking: &'static str,
}

impl Ladder {
    /// A mode that is not known counts as the widest.
    fn rung(&self, mode: &str) -> usize {
        self.modes.iter().position(|known| *known == mode).unwrap_or(usize::MAX)
    }

    pub fn is_wide(&self, mode: &str) -> bool {
        self.rung(mode) > self.rung(self.asking)
    }

    /// The mode to come back in, and a note if it may have had a wider one. `reported` is the client's own last word.
    pub fn settle<'a>(&self, reported: &'a str, last: &LastMode<'a>) -> (&'a str, Option<String>) {
        let shown = last.shown.unwrap_or(reported);
        let mode = if self.rung(shown) <= self.rung(reported) { shown } else { reported };
        let (mode, why) = if self.is_wide(mode) && !last.was_watched {
            (self.asking, format!("it may have left {} mode while nothing watched it", text::line(mode, 40)))
        } else if mode != shown {
            (mode, format!("only its screen told of {} mode", text::line(shown, 40)))
        } else if mode != reported {
            (mode, format!("its screen no longer showed {} mode", text::line(reported, 40)))
        } else {
            return (mode, None);
        };
        (mode, Some(format!("it is in {} mode: {why}", text::line(mode, 40))))
    }
}

/// It has no `Debug`, because an argument may hold a key.
#[derive(Default)]
pub struct ResumeCommand {
    pub arguments: Vec<String>,
    /// What to set, or with `None` remove, in its environment.
    pub variables: Vec<(String, Option<String>)>,
    /// Where it gets less than it may have had, in words for the user.
    pub notes: Vec<String>,
}

/// The variables in `env` whose names begin with one of `prefixes`.
pub(super) fn starting_with(env: &Env, prefixes: &[&str]) -> Vec<String> {
    env.names()
        .filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        .map(String::from)
        .collect()
}

/// Calls `test` with a request for the session `S`, whose config folder and working folder are both `folder`.
/// `mode` is the one that its screen last showed.
#[cfg(test)]
pub(super) fn with_request<T>(
    line: &str,
    mode: Option<&str>,
    has_conversation: bool,
    folder: &Path,
    test: impl FnOnce(&ResumeRequest) -> T,
) -> T {
    let session = Session { id: "S".into(), ..Session::default() };
    let arguments = &shlex::split(line).unwrap();
    test(&ResumeRequest {
        arguments,
        hides_flags: false,
        folder,
        home: folder,
        session: Some(&session),
        mode: LastMode { reported: None, shown: mode, was_watched: true },
        has_conversation,
        rejoins: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_screen_narrows_a_mode_and_never_widens_it_and_a_doubt_makes_the_agent_ask() {
        let ladder = Ladder { modes: &["plan", "ask", "edit", "all"], asking: "ask" };
        for (reported, shown, was_watched, mode, is_said) in [
            ("all", None, true, "all", false),
            ("all", Some("edit"), true, "edit", true),
            ("ask", Some("all"), true, "ask", true),
            ("all", None, false, "ask", true),
            ("new", None, false, "ask", true),
            ("plan", None, false, "plan", false),
            ("ask", None, false, "ask", false),
        ] {
            let (settled, note) = ladder.settle(reported, &LastMode { reported: None, shown, was_watched });
            assert_eq!((settled, note.is_some()), (mode, is_said), "{reported} {shown:?} {was_watched}");
        }
    }
}
