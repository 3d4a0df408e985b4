//! Whether a script is meant as a hook. Its code is weighed together with its place, its name and its header.

use super::code::has_any;
use super::shape::{TAKES_ARGUMENTS, has_word};
use super::{Body, ScriptSource};
use crate::clients;
use crate::clients::settings::HookKeywords;
use crate::setup::audit::files::LIBRARY_WORDS;

/// A header says what its file is within this many lines, and outside a folder of hooks only its first is trusted.
const TITLE_LINES: usize = 3;
const GIT_HOOKS: [&str; 5] = ["pre-commit", "post-commit", "commit-msg", "pre-push", "post-merge"];
const TOOL_WORDS: [&str; 7] = ["install", "installer", "uninstall", "setup", "init", "build", "statusline"];
const BLOCKS: [&str; 3] = ["exit(2)", "exit 2", "exitCode = 2"];

/// What the other scripts say of this one. Each answer costs a look at them.
pub struct Relations<'a> {
    pub is_imported: &'a dyn Fn() -> bool,
    pub helper_reads_input: &'a dyn Fn() -> bool,
    /// It runs one hook, and that one is unwired. A script that names several checks them.
    pub wraps_hook: &'a dyn Fn() -> bool,
}

/// Only its letters, in lower case, so that `session-start` and `Session Start` are `SessionStart`.
fn letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect()
}

impl ScriptSource {
    pub fn is_hook(&self, relations: &Relations) -> bool {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        if self.place.is_archive || self.place.is_library || !self.does_anything() {
            return false;
        }
        let last_word = stem.rsplit(['-', '_']).next().unwrap_or_default();
        let has_library_name = stem.starts_with('_') || stem == "index" || LIBRARY_WORDS.contains(&last_word);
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
        let (code, reads_input) = (self.code(), self.reads_input());
        let title = self.header.lines().take(if self.place.is_for_hooks { TITLE_LINES } else { 1 });
        let title = title.collect::<Vec<_>>().join(" ").to_lowercase();
        let is_for_git = title.contains("git hook")
            || GIT_HOOKS.iter().any(|name| stem == *name || title.contains(&format!("{name} hook")));
        let takes_arguments = has_any(&code, &TAKES_ARGUMENTS);
        let is_by_hand = !reads_input && takes_arguments && self.is_run_by_hand(&code);
        if is_for_git
            || is_by_hand
            || title.contains("not a hook")
            || self.offers("--json")
            || self.is_status_line(keywords)
        {
            return false;
        }
        let events = || keywords.events.iter().chain(keywords.plain_events).map(|event| letters(event));
        let calls_itself_one = events().any(|event| {
            has_any(
                &letters(&title),
                &[&format!("{event}hook"), &format!("hook{event}"), &format!("event{event}")],
            )
        });
        let is_tool = stem.split(['-', '_']).any(|word| TOOL_WORDS.contains(&word));
        if !self.place.is_for_hooks {
            return calls_itself_one && !is_tool;
        }
        let folder = self.path.parent().and_then(|folder| folder.file_name()).unwrap_or_default();
        let names = [letters(stem), letters(&folder.to_string_lossy())];
        let has_events_name = keywords.events.iter().any(|event| names[0].contains(&letters(event)))
            || events().any(|event| {
                names.iter().any(|name| name.trim_start_matches("on").trim_end_matches("hook") == event)
            });
        let has_sign = || {
            has_any(&code, keywords.event_variables)
                || keywords.events.iter().any(|event| title.contains(&event.to_lowercase()))
                || (reads_input || !takes_arguments) && has_any(&self.header, keywords.events)
                || (relations.helper_reads_input)()
                || reads_input
                    && (has_any(&code, keywords.commonest_fields)
                        || !self.mentions(true).is_empty() && matches!(self.body, Body::Shell(_)))
                || !takes_arguments && has_any(&code, &BLOCKS)
                || (reads_input || !takes_arguments) && (has_word(&title, "hook") || (relations.wraps_hook)())
        };
        let is_manual = !reads_input && title.contains("manually");
        calls_itself_one || (reads_input || !is_tool) && (has_events_name || !is_manual && has_sign())
    }
}
