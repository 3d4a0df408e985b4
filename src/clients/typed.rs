//! What clients act on in a prompt that is typed: commands, and mentions of files and agents.

use std::path::Path;

use super::client::Client;
use crate::sys::paths;

/// A prompt that is only one of these makes a client quit.
const QUIT_WORDS: [&str; 6] = ["exit", "quit", ":q", ":q!", ":wq", ":wq!"];
/// No path is longer.
const LONGEST_MENTION: usize = 1024;

/// The places in `text` before which a backslash must go, for all of it to stay text.
pub fn special_places(text: &str, client: &dyn Client, folders: &[&Path]) -> Vec<usize> {
    let is_command = text.starts_with(['/', '!', '@']) || QUIT_WORDS.contains(&text.to_lowercase().as_str());
    let is_mention = |&at: &usize| {
        let is_in_word = text[..at].ends_with(|before: char| before.is_ascii_alphanumeric());
        let rest = &text[at + 1..];
        let rest = &rest[..rest.floor_char_boundary(LONGEST_MENTION)];
        at > 0
            && (!is_in_word && names_something(rest, folders) || client.would_find(rest, is_in_word, folders))
    };
    let mentions = text.match_indices('@').map(|(at, _)| at).filter(is_mention);
    is_command.then_some(0).into_iter().chain(mentions).collect()
}

/// Whether what follows an `@` begins with a file, a folder, a subagent or a resource of an MCP server.
fn names_something(rest: &str, folders: &[&Path]) -> bool {
    let word = rest.split(char::is_whitespace).next().unwrap_or_default();
    let exists = |path: &str| {
        !path.is_empty()
            && folders.iter().any(|folder| folder.join(paths::expand_home(path)).symlink_metadata().is_ok())
    };
    // Punctuation or a line number may follow the path.
    let ends =
        word.match_indices(|c: char| !c.is_ascii_alphanumeric() && !"/_-".contains(c)).map(|(at, _)| at);
    word.starts_with('"')
        || word.starts_with("agent-")
        || word.trim_end_matches(':').contains(':')
        || ends.chain([word.len()]).any(|end| exists(&word[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_client_would_act_on_is_marked() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("notes.txt"), "").unwrap();
        let places = |text| special_places(text, crate::clients::DEFAULT, &[folder.path()]);
        for text in ["npm i @angular/core", "me@notes.txt", "a / b! exit", "ask @alpha: now", "at @ noon"] {
            assert_eq!(places(text), [0; 0], "{text}");
        }
        assert_eq!(special_places("see @otes", crate::clients::stored("gemini"), &[folder.path()]), [4]);
        for text in ["/cost", "!ls", "@alpha hi", "Exit"] {
            assert_eq!(places(text), [0], "{text}");
        }
        for text in [
            "see @notes.txt",
            "see @notes.txt, ok",
            "see\n@./notes.txt#L1",
            "see @\"a b\"",
            "see @/etc",
            "see @db:table",
        ] {
            assert_eq!(places(text), [4], "{text}");
        }
    }
}
