//! One script on disk: its language, and what it imports or runs.

mod code;
mod shape;
pub mod shell;

use std::path::{Path, PathBuf};

use super::mention::Mention;
use crate::process::kind;
use crate::{store, text};
use code::{Code, Comments};

/// No hook that a person wrote is this long.
const HUGE: u64 = 512 << 10;

/// Programs that take a script's name without running it.
const ONLY_NAME: [&str; 21] = [
    "echo",
    "printf",
    ":",
    "[",
    "[[",
    "test",
    "chmod",
    "cp",
    "mv",
    "ln",
    "rm",
    "cat",
    "grep",
    "ls",
    "git",
    "shellcheck",
    "log",
    "warn",
    "die",
    "info",
    "error",
];
const RUNS_FILES: [&str; 12] = [
    "child_process",
    "spawn",
    "exec",
    "subprocess",
    "system(",
    "popen",
    "import(",
    "require(",
    "runpy",
    "importlib",
    "Deno.Command",
    "$\"",
];
const LISTS_FOLDERS: [&str; 6] = ["readdir", "readDir", "listdir", "iterdir", "glob", "iter_modules"];

enum Body {
    Shell(Vec<shell::Command>),
    JavaScript(Code),
    /// Ruby and Perl are read the same way.
    Python(Code),
}

pub struct Source {
    /// Where it was found.
    pub path: PathBuf,
    /// The same, with links resolved.
    pub real: PathBuf,
    /// It was found below a folder of tests.
    in_tests: bool,
    body: Body,
}

/// The first line of a script, if that names its interpreter.
pub fn shebang(text: &str) -> Option<&str> {
    text.strip_prefix("#!")?.split('\n').next()
}

pub fn has_script_extension(path: &Path) -> bool {
    language_of(path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()).is_some()
}

/// By an extension, or by the name of an interpreter.
fn language_of(word: &str) -> Option<fn(&str) -> Body> {
    match word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "sh" | "bash" | "zsh" | "dash" | "ksh" => Some(|text| Body::Shell(shell::commands(text))),
        "js" | "mjs" | "cjs" | "ts" | "mts" | "cts" | "tsx" | "node" | "bun" | "deno" | "ts-node" | "zx" => {
            Some(|text| Body::JavaScript(Code::read(text, Comments::Slashes)))
        }
        "py" | "python" | "uv" | "rb" | "ruby" | "pl" | "perl" => {
            Some(|text| Body::Python(Code::read(text, Comments::Hash)))
        }
        _ => None,
    }
}

/// Whether this program runs the script that it is given.
pub fn is_interpreter(program: &str) -> bool {
    language_of(program).is_some() || matches!(program, "." | "source" | "npx" | "bunx")
}

impl Source {
    /// `None` for whatever is no script: data, a binary, a backup, something huge.
    pub fn read(path: PathBuf, real: PathBuf, in_tests: bool) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let by_extension = name.rsplit_once('.').map(|(_, extension)| language_of(extension));
        if by_extension.is_some_and(|language| language.is_none())
            || name.ends_with('~')
            || name.ends_with(".d.ts")
        {
            return None;
        }
        let bytes = store::read_plain(&real, HUGE).ok()?;
        let text = text::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
        let by_shebang = || shebang(&text)?.split(['/', ' ', '\r']).find_map(language_of);
        let body = by_extension.flatten().or_else(by_shebang).filter(|_| !text.contains('\0'))?(&text);
        Some(Self { path, real, in_tests, body })
    }

    /// The files that it imports or sources, and unless `only_imports` those that it may run.
    pub fn mentions(&self, only_imports: bool) -> Vec<Mention> {
        let (code, mut found) = match &self.body {
            Body::Shell(commands) => {
                let counts =
                    |command: &&shell::Command| !only_imports || matches!(command.program(), "." | "source");
                return commands.iter().filter(counts).flat_map(run_by).collect();
            }
            Body::JavaScript(code) => (code, Vec::new()),
            Body::Python(code) => (code, python_imports(&code.text)),
        };
        let has = |needles: &[&str]| !only_imports && needles.iter().any(|needle| code.text.contains(needle));
        let (runs_files, lists_folders) = (has(&RUNS_FILES), has(&LISTS_FOLDERS));
        let is_local_require =
            |before: &str| before.ends_with("require_relative") || before.ends_with("import_module(");
        for (before, string) in code.strings().filter(|(_, string)| !string.is_empty() && string.len() < 1000)
        {
            let is_import =
                ["from", "import", "import(", "require("].iter().any(|word| before.ends_with(word));
            if is_import && string.contains('/') || is_local_require(before) {
                found.push(Mention::module(string));
            } else if runs_files && !is_message(before) {
                found.extend(in_string(string, lists_folders));
            }
        }
        if runs_files
            && lists_folders
            && !code.strings().any(|(_, string)| self.path.with_file_name(string).is_dir())
        {
            found.push(Mention::folder("."));
        }
        found
    }
}

/// Whether the string after this code is only shown to a person.
fn is_message(before: &str) -> bool {
    let call = before.trim_end_matches('f').strip_suffix('(').unwrap_or_default();
    ["print", "log", "error", "warn", "Error", "write"].iter().any(|name| call.ends_with(name))
}

/// A string in a program that starts others: a path, a folder of scripts, or a command line.
fn in_string(string: &str, lists_folders: bool) -> Vec<Mention> {
    let mut found = vec![Mention::path(string)];
    found.extend(lists_folders.then(|| Mention::folder(string)));
    if let Some((first, _)) = string.split_once(' ')
        && (is_interpreter(first) || first.contains(['/', '$', '{']))
    {
        found.extend(shell::commands(string).iter().flat_map(run_by));
    }
    found
}

/// What a shell command may run. An assignment counts, since its variable is then likely to be run.
pub fn run_by(command: &shell::Command) -> Vec<Mention> {
    let (call, program) = (command.call(), command.program());
    let words = if ONLY_NAME.contains(&program) {
        &command.words[..command.words.len() - call.len()]
    } else {
        &command.words
    };
    let mut found: Vec<Mention> = words
        .iter()
        .map(|word| {
            word.split_once('=').filter(|(key, _)| !key.contains('/')).map_or(&**word, |(_, value)| value)
        })
        .map(Mention::path)
        .collect();
    for pair in call.windows(2) {
        match (pair[0].as_str(), pair[1].as_str()) {
            ("-m", module) if program.starts_with("python") => {
                found.push(Mention::module(&module.replace('.', "/")))
            }
            ("run-parts" | "find", folder) => found.push(Mention::folder(folder)),
            (flag, script) if kind::is_shell(call) && flag.starts_with('-') && flag.ends_with('c') => {
                found.extend(shell::commands(script).iter().flat_map(run_by))
            }
            _ => {}
        }
    }
    found
}

fn python_imports(code: &str) -> Vec<Mention> {
    let mut found = Vec::new();
    let mut lines = code.lines().flat_map(|line| line.split(';')).map(str::trim);
    while let Some(line) = lines.next() {
        let line = line.strip_prefix("try: ").unwrap_or(line);
        let (package, mut names) =
            match line.strip_prefix("from ").and_then(|rest| rest.split_once(" import")) {
                Some((package, names)) => (package.trim(), names.to_owned()),
                None if line.starts_with("import ") => ("", line["import".len()..].to_owned()),
                None => continue,
            };
        while let Some(more) = (names.contains('(') && !names.contains(')')).then(|| lines.next()).flatten() {
            names += more;
        }
        let names = names.split([',', '(', ')']).filter_map(|name| name.split_whitespace().next());
        let modules = names.map(|name| format!("{package}.{name}")).chain([package.to_owned()]);
        found.extend(modules.map(|module| Mention::module(module.replace('.', "/").trim_start_matches('/'))));
    }
    found
}
