//! What sort of script this is: a hook, a test, an installer, or none of them.

use std::borrow::Cow;

use super::code::has_any;
use super::shell::ShellCommand;
use super::{Body, ScriptSource, has_script_extension, is_interpreter};
use crate::clients;
use crate::clients::settings::HookKeywords;

const READS_INPUT: [&str; 14] = [
    "process.stdin",
    "sys.stdin",
    "Bun.stdin",
    "Deno.stdin",
    "(stdin",
    "of stdin",
    "/dev/stdin",
    "Sync(0",
    "readFile(0",
    "open(0",
    "input())",
    "fileinput",
    "STDIN",
    "$stdin",
];
const DECLARATIONS: [&str; 10] =
    ["import ", "from ", "export ", "function ", "async ", "def ", "class ", "const ", "interface ", "type "];

pub(super) const TAKES_ARGUMENTS: [&str; 7] = ["$1", "${1", "$#", "$@", "argv", "argparse", "Deno.args"];
const WRITES_FILES: [&str; 9] =
    ["writeFile", "Bun.write", "renameSync", "write_text", "json.dump(", ", \"w\"", "mv ", "cp ", "tee "];
const TEST_LIBRARIES: [&str; 8] = [
    "\"node:test\"",
    "from \"vitest\"",
    "\"bun:test\"",
    "from \"@jest/",
    "Deno.test(",
    "import pytest",
    "import unittest",
    "from unittest",
];

/// Whether `word` stands in `text` by itself, and not as part of a longer name.
pub(super) fn has_word(text: &str, word: &str) -> bool {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    text.contains(word)
        && text
            .match_indices(word)
            .any(|(at, _)| !text[..at].ends_with(is_name) && !text[at + word.len()..].starts_with(is_name))
}

impl ScriptSource {
    /// Its text without the comments.
    pub(super) fn code(&self) -> Cow<'_, str> {
        match &self.body {
            Body::JavaScript(code) | Body::Python(code) => code.text.as_str().into(),
            Body::Shell(commands) => {
                let line =
                    |command: &ShellCommand| format!("{} {}\n", command.words.join(" "), command.document);
                commands.iter().map(line).collect::<String>().into()
            }
        }
    }

    pub fn reads_input(&self) -> bool {
        let Body::Shell(commands) = &self.body else { return has_any(&self.code(), &READS_INPUT) };
        // A loop over a file's lines is redirected at its `done`.
        let has_redirected_loop =
            commands.iter().any(|command| command.has_redirected_input && command.program() == "done");
        let reads = |command: &ShellCommand| {
            let is_operand = |word: &&String| {
                !word.starts_with('-') && *word != "/dev/stdin" && word.parse::<u64>().is_err()
            };
            let operands = || command.call().iter().skip(1).filter(is_operand);
            let named = 2 * command.words.iter().filter(|word| word.starts_with("--arg")).count();
            match command.program() {
                "cat" | "head" => operands().next().is_none(),
                "jq" => {
                    operands().count() <= 1 + named
                        && !command.has_option('n')
                        && !command.words.contains(&"--null-input".into())
                }
                "grep" => operands().count() == 1 && !command.has_option('r'),
                "read" => !(command.has_option('p') || has_redirected_loop && command.words[0] == "while"),
                program => is_interpreter(program) && operands().any(|word| has_any(word, &READS_INPUT)),
            }
        };
        commands.iter().any(|command| !command.has_redirected_input && reads(command))
    }

    /// `helper_reads` says whether something that it imports reads standard input.
    pub fn has_hook_shape(&self, helper_reads: impl Fn() -> bool) -> bool {
        self.does_anything()
            && clients::with_settings()
                .any(|(_, settings)| self.is_hook_for(settings.hook_keywords(), &helper_reads))
    }

    fn is_hook_for(&self, keywords: &HookKeywords, helper_reads: impl Fn() -> bool) -> bool {
        let code = self.code();
        let has = |words: &[&str]| words.iter().any(|word| has_word(&code, word));
        let is_read = |field: &&str| has_any(&code, &[&format!(".{field}"), &format!("\"{field}\"")]);
        self.responds(keywords, &code)
            || !self.is_status_line(keywords)
                && match has(keywords.event_fields) {
                    true => self.reads_input() || helper_reads(),
                    false => {
                        keywords.common_fields.iter().any(is_read)
                            && self.reads_input()
                            && !self.offers("--json")
                            && !self.is_run_by_hand(&code)
                    }
                }
    }

    /// It takes arguments, and says how.
    pub(super) fn is_run_by_hand(&self, code: &str) -> bool {
        has_any(code, &["usage:", "usage ", "usage(", "Usage"])
            || self.header.contains("Usage:") && has_any(code, &TAKES_ARGUMENTS)
    }

    pub(super) fn is_status_line(&self, keywords: &HookKeywords) -> bool {
        let code = self.code();
        keywords.status_line_fields.iter().any(|field| has_word(&code, field))
            && !has_any(&self.header, keywords.events)
    }

    /// A module that only declares things does nothing when it is run.
    pub(super) fn does_anything(&self) -> bool {
        let (Body::JavaScript(code) | Body::Python(code)) = &self.body else { return true };
        let declares = |line: &str| DECLARATIONS.iter().any(|word| line.starts_with(word));
        let runs =
            |line: &str| !declares(line) && !line.split('(').next().is_some_and(|head| head.contains(" = "));
        code.text.contains('(')
            && (code.statements().any(runs)
                || !code.statements().any(|line| has_any(line, &["export ", "def "])))
    }

    /// Whether this is an option of its own, and not one that it gives to another program.
    pub(super) fn offers(&self, option: &str) -> bool {
        let takes_it = |line: &str| match self.body {
            Body::Shell(_) => line.starts_with(option) || has_any(line, &["$1", "${1", "$*", "$@", "$arg"]),
            _ => has_any(line, &["argv", "add_argument", "option(", "includes(", "\" in arg", "==", "case "]),
        };
        self.code().lines().any(|line| line.contains(option) && takes_it(line))
    }

    /// Whether it builds a hook's response, and does not merely look for one or describe one.
    fn responds(&self, keywords: &HookKeywords, code: &str) -> bool {
        let only_inspects =
            |line: &&str| has_any(line, &["includes(", ".test(", "grep ", "\" in ", "assert"]);
        let is_key = |name: &&str| {
            let keys = [":", "\"", "\\\"", " }", ","].map(|end| format!("{name}{end}"));
            let assigns = format!(".{name} =");
            has_word(code, name)
                && code
                    .lines()
                    .filter(|line| !only_inspects(line))
                    .any(|line| keys.iter().chain([&assigns]).any(|key| line.contains(key)))
        };
        let decides = || {
            is_key(&keywords.decision_field)
                && keywords.decision_values.iter().any(|value| has_word(code, value))
                && !self.offers("--json")
        };
        keywords.response_fields.iter().any(is_key) || decides()
    }

    pub fn is_test(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
        let by_convention =
            [".test", ".spec", "_test", "_spec", "harness"].iter().any(|end| stem.ends_with(end))
                || matches!(stem, "test" | "tests" | "conftest")
                || stem.starts_with("test_") && name.ends_with(".py");
        // `test-gate.sh` may as well be a hook that runs the tests, and then it reads an event.
        let by_name = stem.split(['-', '_']).any(|part| matches!(part, "test" | "tests" | "selftest")) && {
            let code = self.code();
            let names_script = code.split([' ', '"', '\n']).any(|word| has_script_extension(word.as_ref()));
            !self.reads_input() && (names_script || has_any(&code, &["assert", "expect", "PASS"]))
        };
        let by_library = !matches!(self.body, Body::Shell(_)) && has_any(&self.code(), &TEST_LIBRARIES);
        self.place.is_for_tests || by_convention || by_name || by_library
    }

    pub fn is_installer(&self) -> bool {
        let code = self.code();
        let exports_it = |opening: &&str| {
            let mut names =
                code.split(opening).skip(1).filter_map(|rest| rest.split(['(', '}', ';', '"']).next());
            names.any(|names| has_word(names, "install"))
        };
        // A hook that protects the settings names them too, and may write a log.
        let writes_settings = |line: &str| {
            let is_about_them = || line.to_lowercase().contains("settings") || !self.reads_input();
            has_any(line, &WRITES_FILES) && !line.contains("log") && is_about_them()
        };
        let names_settings = clients::with_settings()
            .any(|(_, settings)| has_any(&code, settings.hook_keywords().settings_files));
        self.offers("--apply")
            || !matches!(self.body, Body::Shell(_)) && ["export ", ".exports", "def "].iter().any(exports_it)
            || names_settings && code.lines().any(writes_settings)
    }
}
