//! Whether a script is meant as a hook. Its code is weighed together with its place, its name and its header.

use super::code::has_any;
use super::shape::has_word;
use super::{Body, ScriptSource};
use crate::clients;
use crate::clients::settings::HookKeywords;
use crate::setup::audit::files::LIBRARY_WORDS;

/// A header says what its file is within this many lines, and outside a folder of hooks only its first is trusted.
const TITLE_LINES: usize = 3;
const GIT_HOOKS: [&str; 7] = [
    "pre-commit",
    "post-commit",
    "commit-msg",
    "prepare-commit-msg",
    "pre-push",
    "post-merge",
    "post-checkout",
];
const TAKES_ARGUMENTS: [&str; 7] = ["$1", "${1", "$#", "$@", "argv", "argparse", "Deno.args"];
const TOOL_WORDS: [&str; 9] =
    ["install", "installer", "uninstall", "setup", "init", "build", "test", "tests", "statusline"];

/// What the other scripts say of this one. Each answer costs a look at them.
pub struct Relations<'a> {
    pub is_imported: &'a dyn Fn() -> bool,
    pub helper_reads_input: &'a dyn Fn() -> bool,
    pub runs_hook: &'a dyn Fn() -> bool,
}

/// Only its letters, in lower case, so that `session-start` and `Session Start` are `SessionStart`.
fn letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect()
}

impl ScriptSource {
    pub fn is_hook(&self, relations: &Relations) -> bool {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        if self.place.is_archive || self.place.is_library {
            return false;
        }
        let last_word = stem.rsplit(['-', '_']).next().unwrap_or_default();
        let has_library_name = stem.starts_with('_') || LIBRARY_WORDS.contains(&last_word);
        let is_hook = match self.has_hook_shape(relations.helper_reads_input) {
            // A shell script that is sourced runs as part of another, whatever it does.
            true => !((has_library_name || matches!(self.body, Body::Shell(_))) && (relations.is_imported)()),
            false => {
                !has_library_name
                    && clients::with_settings()
                        .any(|(_, settings)| self.seems_hook(settings.hook_keywords(), &stem, relations))
                    && !(relations.is_imported)()
            }
        };
        is_hook && !self.is_test() && !self.is_installer()
    }

    /// For a script whose code alone does not give it away.
    fn seems_hook(&self, keywords: &HookKeywords, stem: &str, relations: &Relations) -> bool {
        let code = self.code();
        let title = self
            .header
            .lines()
            .take(if self.place.is_for_hooks { TITLE_LINES } else { 1 })
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase();
        let is_run_by_hand = !self.reads_input() && has_any(&title, &["manually", "usage:"]);
        let is_for_git = title.contains("git hook")
            || GIT_HOOKS.iter().any(|name| stem == *name || title.contains(&format!("{name} hook")));
        if is_for_git || is_run_by_hand || !self.does_anything() || self.is_status_line(keywords, &code) {
            return false;
        }
        let mut events = keywords.events.iter().chain(keywords.plain_events).map(|event| letters(event));
        let title_letters = letters(&title);
        let calls_itself_one = events.any(|event| {
            has_any(
                &title_letters,
                &[&format!("{event}hook"), &format!("hook{event}"), &format!("event{event}")],
            )
        });
        let is_tool = stem.split(['-', '_']).any(|word| TOOL_WORDS.contains(&word));
        let reads_input = self.reads_input();
        let has_usage = has_any(&code, &["usage:", "Usage", "usage ", "usage("]) || self.offers_json(&code);
        if !self.place.is_for_hooks {
            return calls_itself_one && !is_tool && (reads_input || !has_usage);
        }
        let has_events_name = keywords.events.iter().any(|event| letters(stem).contains(&letters(event)))
            || keywords.plain_events.iter().any(|event| {
                letters(stem).trim_start_matches("on").trim_end_matches("hook") == letters(event) && !is_tool
            });
        let folder =
            self.path.parent().and_then(|folder| folder.file_name()).unwrap_or_default().to_string_lossy();
        if calls_itself_one
            || has_events_name
            || keywords
                .events
                .iter()
                .chain(keywords.plain_events)
                .any(|event| letters(event) == letters(&folder))
            || keywords.events.iter().any(|event| self.header.contains(event)) && !is_tool
        {
            return true;
        }
        if has_usage || is_tool && !reads_input {
            return false;
        }
        let takes_arguments = has_any(&code, &TAKES_ARGUMENTS);
        has_word(&title, "hook") && (reads_input || !takes_arguments)
            || Self::blocks(&code) && !takes_arguments
            || !reads_input && (relations.helper_reads_input)()
            || (reads_input || !takes_arguments) && (relations.runs_hook)()
            || reads_input && self.leans_on_helper(relations)
    }

    /// Whether it hands its input to code from another file.
    fn leans_on_helper(&self, relations: &Relations) -> bool {
        matches!(self.body, Body::Shell(_)) && !self.mentions(true).is_empty()
            || (relations.helper_reads_input)()
    }
}
