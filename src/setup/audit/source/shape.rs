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
const PARSES_JSON: [&str; 4] = ["JSON.parse", "json.load", ".json()", "jq "];
const DECLARATIONS: [&str; 10] =
    ["import ", "from ", "export ", "function ", "async ", "def ", "class ", "const ", "interface ", "type "];
const PRINTS: [&str; 5] = ["console.log", "stdout", "print(", "puts ", "pipeTo("];
const WRITES_FILES: [&str; 7] =
    ["writeFile", "writeTextFile", "Bun.write", "renameSync", "write_text", "json.dump(", ", \"w\""];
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

fn names_settings_file(text: &str) -> bool {
    clients::with_settings().any(|(_, settings)| has_any(text, settings.hook_keywords().settings_files))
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
    pub fn has_hook_shape(&self, helper_reads: impl Fn() -> bool) -> bool {
        self.does_anything()
            && clients::with_settings()
                .any(|(_, settings)| self.is_hook_for(settings.hook_keywords(), &helper_reads))
    }

    fn is_hook_for(&self, keywords: &HookKeywords, helper_reads: impl Fn() -> bool) -> bool {
        let code = self.code();
        let has = |words: &[&str]| words.iter().any(|word| has_word(&code, word));
        let is_checker = self.offers_json(&code);
        if self.responds(keywords, &code, is_checker) {
            return true;
        }
        if has(keywords.event_fields) {
            return !self.is_status_line(keywords, &code) && (self.reads_input() || helper_reads());
        }
        if is_checker
            || self.is_status_line(keywords, &code)
            || has_any(&code, &["usage", "Usage"])
            || !self.reads_input()
        {
            return false;
        }
        // No field gives it away, so go by how it answers: a filter prints, and a hook blocks or is silent.
        let is_json = has_any(&code, &PARSES_JSON);
        let commonest = keywords.commonest_fields.iter().filter(|_| self.place.is_for_hooks);
        let is_read = |field: &&str| has_any(&code, &[&format!(".{field}"), &format!("\"{field}\"")]);
        is_json && keywords.common_fields.iter().chain(commonest).any(is_read)
            || has(&[keywords.session_field]) && !has(&["line"])
            || (Self::blocks(&code) || is_json) && !self.prints()
    }

    pub(super) fn is_status_line(&self, keywords: &HookKeywords, code: &str) -> bool {
        keywords.status_line_fields.iter().any(|field| has_word(code, field))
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

    /// Whether it may exit with the status by which a hook blocks.
    pub(super) fn blocks(code: &str) -> bool {
        has_any(code, &["exit(2)", "exit 2", "exitCode = 2", "Exit(2)"])
    }

    /// Whether `--json` is an option of its own, and not one that it gives to another program.
    pub(super) fn offers_json(&self, code: &str) -> bool {
        let takes_it = |line: &str| match self.body {
            Body::Shell(_) => line.starts_with("--json") || has_any(line, &["$1", "${1", "$*", "$@", "$arg"]),
            _ => has_any(line, &["argv", "add_argument", "option(", "includes(", "\" in ", "==", "case "]),
        };
        code.contains("--json") && code.lines().any(|line| line.contains("--json") && takes_it(line))
    }

    /// Whether it builds a hook's response, and does not merely look for one or describe one.
    fn responds(&self, keywords: &HookKeywords, code: &str, is_checker: bool) -> bool {
        let only_inspects =
            |line: &&str| has_any(line, &["includes(", ".test(", "grep ", "\" in ", "assert"]);
        let is_key = |name: &&str| {
            let keys = [
                format!("{name}:"),
                format!("{name}\""),
                format!("{name}\\\""),
                format!("{name} }}"),
                format!("{name},"),
                format!(".{name} ="),
            ];
            has_word(code, name)
                && code
                    .lines()
                    .filter(|line| !only_inspects(line))
                    .any(|line| keys.iter().any(|key| line.contains(key)))
        };
        let decides = || {
            is_key(&keywords.decision_field)
                && keywords.decision_values.iter().any(|value| has_word(code, value))
                && !is_checker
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
        let settings_variables: Vec<String> = self
            .assignments()
            .filter(|(_, value)| names_settings_file(value))
            .map(|(name, _)| format!("${name}"))
            .collect();
        let names_settings = |text: &str| {
            text.to_lowercase().contains("settings")
                || settings_variables.iter().any(|variable| variable == text)
        };
        let takes_apply = |line: &str| {
            line.contains("\"--apply\"")
                && (has_any(line, &["arg", "option", "flag", "case "]) || !line.contains('['))
        };
        match &self.body {
            Body::Shell(commands) => commands.iter().any(|command| {
                let copies = matches!(command.program(), "mv" | "cp" | "tee" | "sponge");
                let mut targets = command.writes_to.iter().chain(command.words.last().filter(|_| copies));
                let is_option = matches!(command.program(), "[" | "[[" | "test" | "case" | "--apply");
                is_option && command.words.iter().any(|word| word == "--apply")
                    || targets.any(|target| names_settings(target) && !target.ends_with(".log"))
                        && names_settings_file(&code)
            }),
            _ if code.contains("--apply") && code.lines().any(takes_apply) => true,
            _ if code.contains("install")
                && (code.lines().any(exports) || lists("export {") || lists("exports = {")) =>
            {
                true
            }
            // A hook that protects the settings names them too, and may write a log.
            _ => {
                let writes_settings = |line: &str| {
                    has_any(line, &WRITES_FILES)
                        && (names_settings(line) && !line.contains("log") || !self.reads_input())
                };
                names_settings_file(&code) && code.lines().any(writes_settings)
            }
        }
    }
}
