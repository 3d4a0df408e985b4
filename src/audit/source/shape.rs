//! What sort of script this is: a hook, a test, an installer, or none of them.

use std::borrow::Cow;

use super::shell::Command;
use super::{Body, Source, is_interpreter};
use crate::clients::claude::registry::{EVENT_FIELDS, RESPONSE_FIELDS, SETTINGS_FILES};

const READS_INPUT: [&str; 9] =
    [".stdin", "/dev/stdin", "Sync(0", "readFile(0", "open(0", "import stdin", "{ stdin", "STDIN", "$stdin"];
const PARSES_JSON: [&str; 4] = ["JSON.parse", "json.load", ".json()", "jq "];
const PRINTS: [&str; 5] = ["console.log", "stdout", "print(", "puts ", "pipeTo("];
const WRITES_FILES: [&str; 7] =
    ["writeFile", "writeTextFile", "Bun.write", "renameSync", "write_text", "json.dump(", ", \"w\""];
const TEST_LIBRARIES: [&str; 7] = [
    "\"node:test\"",
    "\"vitest\"",
    "\"bun:test\"",
    "\"@jest/",
    "Deno.test(",
    "import pytest",
    "import unittest",
];

/// Whether `word` stands in `text` by itself, and not as part of a longer name.
fn has_word(text: &str, word: &str) -> bool {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    text.contains(word)
        && text
            .match_indices(word)
            .any(|(at, _)| !text[..at].ends_with(is_name) && !text[at + word.len()..].starts_with(is_name))
}

fn has_any(text: &str, needles: &[&str]) -> bool {
    needles.iter().any(|needle| text.contains(needle))
}

impl Source {
    /// All of it that is no comment.
    fn code(&self) -> Cow<'_, str> {
        match &self.body {
            Body::JavaScript(code) | Body::Python(code) => code.text.as_str().into(),
            Body::Shell(commands) => {
                let line = |command: &Command| format!("{} {}\n", command.words.join(" "), command.document);
                commands.iter().map(line).collect::<String>().into()
            }
        }
    }

    pub fn reads_input(&self) -> bool {
        let Body::Shell(commands) = &self.body else { return has_any(&self.code(), &READS_INPUT) };
        // A loop over a file's lines is redirected at its `done`.
        let has_fed_loop = commands.iter().any(|command| command.is_fed && command.program() == "done");
        let reads = |command: &Command| {
            let operands = || {
                command.call().iter().skip(1).filter(|word| !word.starts_with('-') && *word != "/dev/stdin")
            };
            let has_flag = |flag: &str| command.words.iter().any(|word| word == flag);
            let named = 2 * command.words.iter().filter(|word| word.starts_with("--arg")).count();
            match command.program() {
                "cat" => operands().next().is_none(),
                "jq" => {
                    operands().count() <= 1 + named
                        && !["-n", "-nc", "-cn", "--null-input"].into_iter().any(has_flag)
                }
                "grep" => operands().count() == 1 && !has_flag("-r"),
                "read" => !has_fed_loop && !has_flag("-p"),
                program => is_interpreter(program) && operands().any(|word| has_any(word, &READS_INPUT)),
            }
        };
        commands.iter().any(|command| !command.is_fed && reads(command))
    }

    /// Whether it passes its input on, changed or not, as a filter does.
    fn prints(&self) -> bool {
        match &self.body {
            Body::Shell(commands) => commands.iter().any(|command| {
                let prints = matches!(
                    command.program(),
                    "echo" | "printf" | "cat" | "jq" | "sed" | "awk" | "sort" | "tr" | "cut"
                );
                prints && !command.is_captured && command.writes_to.is_empty()
            }),
            _ => self.code().lines().any(|line| has_any(line, &PRINTS) && !line.contains("stderr")),
        }
    }

    /// `helper_reads` says whether something that it imports reads standard input.
    pub fn has_hook_shape(&self, helper_reads: impl FnOnce() -> bool) -> bool {
        let code = self.code();
        let has = |words: &[&str]| words.iter().any(|word| has_word(&code, word));
        let is_checker = code.contains("--json");
        let decides = has(&["decision"]) && has(&["block"]) && has(&["reason"]) && !is_checker;
        if (has(&RESPONSE_FIELDS) || decides) && !self.only_inspects(&code) {
            return true;
        }
        if has(&EVENT_FIELDS) {
            return self.reads_input() || helper_reads();
        }
        if is_checker || has_any(&code, &["usage", "Usage"]) || !self.reads_input() {
            return false;
        }
        // With no telling field, what is left is how it answers: a filter prints, and a hook blocks or is silent.
        let blocks = has_any(&code, &["exit(2)", "exit 2", "exitCode = 2", "Exit(2)"]);
        let is_json = has_any(&code, &PARSES_JSON);
        is_json && has_any(&code, &[".prompt", "\"prompt\"", ".cwd", "\"cwd\""])
            || (blocks || is_json) && !self.prints()
    }

    /// Whether it speaks of responses only to look for them in other files.
    fn only_inspects(&self, code: &str) -> bool {
        let looks = |line: &str| has_any(line, &["includes(", ".test(", "grep ", "\" in "]);
        let mut lines = code.lines().filter(|line| has_any(line, &RESPONSE_FIELDS)).peekable();
        lines.peek().is_some() && lines.all(looks)
    }

    pub fn is_test(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
        let by_convention = [".test", ".spec", "_test", "_spec"].iter().any(|end| stem.ends_with(end))
            || matches!(stem, "test" | "tests" | "conftest")
            || stem.starts_with("test_") && name.ends_with(".py");
        // `test-gate.sh` may as well be a hook that runs the tests, and then it reads an event.
        let by_name = stem.split(['-', '_']).any(|part| matches!(part, "test" | "tests" | "selftest"))
            && !self.reads_input()
            && self.mentions(false).iter().any(|mention| mention.names_script());
        let by_library = !matches!(self.body, Body::Shell(_)) && has_any(&self.code(), &TEST_LIBRARIES);
        self.in_tests || by_convention || by_name || by_library
    }

    pub fn is_installer(&self) -> bool {
        let code = self.code();
        let exports = |line: &str| {
            let declared =
                ["export ", "default ", "async ", "function ", "const ", "def ", "module.", "exports."]
                    .iter()
                    .fold(line, |line, word| line.strip_prefix(word).unwrap_or(line));
            let is_public =
                ["export", "module.exports", "def ", "async def "].iter().any(|word| line.starts_with(word));
            is_public && has_word(declared.get(..8).unwrap_or(declared), "install")
        };
        let lists = |opening: &str| {
            code.split(opening)
                .skip(1)
                .any(|rest| has_word(rest.split('}').next().unwrap_or(rest), "install"))
        };
        let names_settings = |text: &str| text.to_lowercase().contains("settings");
        match &self.body {
            Body::Shell(commands) => commands.iter().any(|command| {
                let copies = matches!(command.program(), "mv" | "cp" | "tee" | "sponge");
                let mut targets = command.writes_to.iter().chain(command.words.last().filter(|_| copies));
                let is_option = matches!(command.program(), "[" | "[[" | "test" | "case" | "--apply");
                is_option && command.words.iter().any(|word| word == "--apply")
                    || targets.any(|target| names_settings(target) && !target.ends_with(".log"))
                        && has_any(&code, &SETTINGS_FILES)
            }),
            _ if code.contains("\"--apply\"") => true,
            _ if code.contains("install")
                && (code.lines().any(exports) || lists("export {") || lists("exports = {")) =>
            {
                true
            }
            // A guard of the settings names them too, and may keep a log.
            _ => {
                let is_their_write = |line: &str| {
                    has_any(line, &WRITES_FILES)
                        && (names_settings(line) && !line.contains("log") || !self.reads_input())
                };
                has_any(&code, &SETTINGS_FILES) && code.lines().any(is_their_write)
            }
        }
    }
}
