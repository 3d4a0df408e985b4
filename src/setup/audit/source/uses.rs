//! What a script imports or runs. A file that it only names does not count.

use super::code::{Code, last_line};
use super::shell::{self, Command};
use super::{Body, Source, has_any, is_interpreter};
use crate::setup::audit::mention::Mention;
use crate::sys::process::kind;

/// Programs that take a script's name without running it.
const NEVER_RUN_ARGUMENTS: [&str; 23] = [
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
    "basename",
    "case",
    "log",
    "warn",
    "die",
    "info",
    "error",
];
/// How many commands after a `for` are searched for its variable.
const MAX_LOOP_LENGTH: usize = 300;
const IMPORT_CALLS: [&str; 4] = ["require(", "import(", "import_module(", "require_relative"];
const SPAWN_CALLS: [&str; 10] = [
    "child_process",
    "subprocess",
    "spawn(",
    "spawnSync(",
    "execa",
    "system(",
    "popen",
    "runpy",
    "Deno.Command",
    "$\"",
];
const LISTS_FOLDERS: [&str; 6] = ["readdir", "readDir", "listdir(", "iterdir(", "glob(", "iter_modules("];
const OWN_FOLDER: [&str; 3] = ["__dirname", "__file__", "import.meta"];

impl Source {
    /// The files that it imports or sources, and unless `only_imports` those that it may run.
    pub fn mentions(&self, only_imports: bool) -> Vec<Mention> {
        let (code, mut found) = match &self.body {
            Body::Shell(commands) if only_imports => {
                let sourced = commands.iter().filter(|command| matches!(command.program(), "." | "source"));
                return sourced.flat_map(|command| run_by_one(command, &[])).collect();
            }
            Body::Shell(commands) => return run_by(commands),
            Body::JavaScript(code) => (code, Vec::new()),
            Body::Python(code) => (code, python_imports(&code.text)),
        };
        let runs_files =
            !only_imports && (has_any(&code.text, &SPAWN_CALLS) || has_any(&code.text, &IMPORT_CALLS));
        let lists_folders = runs_files && has_any(&code.text, &LISTS_FOLDERS);
        for (before, string) in code.strings().filter(|(_, string)| !string.is_empty() && string.len() < 1000)
        {
            let is_import =
                ["from", "import", "import(", "require("].iter().any(|word| before.ends_with(word));
            if is_import {
                found.extend(string.contains('/').then(|| Mention::module(string)));
            } else if runs_files && !is_message(before) {
                found.extend(in_string(last_line(before), string, lists_folders));
            }
        }
        found.extend((lists_folders && self.lists_own_folder(code)).then(|| Mention::folder(".")));
        found
    }

    fn lists_own_folder(&self, code: &Code) -> bool {
        let is_plain_listing = |line: &str| has_any(line, &LISTS_FOLDERS) && !line.contains('"');
        has_any(&code.text, &OWN_FOLDER)
            && code.text.lines().any(is_plain_listing)
            && !code
                .strings()
                .any(|(_, string)| !string.is_empty() && self.path.with_file_name(string).is_dir())
    }

    /// What a shell script assigns to its variables, in order.
    pub fn assignments(&self) -> impl Iterator<Item = (&str, &str)> {
        let commands = if let Body::Shell(commands) = &self.body { &commands[..] } else { &[] };
        commands.iter().flat_map(Command::assignments)
    }
}

/// Whether the string after this code is only shown to a person.
fn is_message(before: &str) -> bool {
    let call = before.trim_end_matches('f').strip_suffix('(').unwrap_or_default();
    ["print", "log", "error", "warn", "Error", "write"].iter().any(|name| call.ends_with(name))
}

/// A string in a program that starts others: a path, a module, a folder of scripts, or a command line.
fn in_string(line_before: &str, string: &str, lists_folders: bool) -> Vec<Mention> {
    let is_loaded = has_any(line_before, &IMPORT_CALLS);
    let is_pattern = string.contains('*');
    let mut found =
        Vec::from_iter((!is_pattern || has_any(line_before, &OWN_FOLDER)).then(|| Mention::path(string)));
    if line_before.contains("import_module(") {
        found.push(Mention::module(string.trim_start_matches('.').replace('.', "/").as_str()));
    } else if is_loaded {
        found.push(Mention::module(string));
    }
    found.extend(
        ((lists_folders || is_loaded) && !string.contains(['.', '*'])).then(|| Mention::folder(string)),
    );
    if let Some((first, _)) = string.split_once(' ')
        && (is_interpreter(first) || first.contains(['/', '$', '{']))
    {
        found.extend(run_by(&shell::commands(string)));
    }
    found
}

/// What these shell commands may run.
pub fn run_by(commands: &[Command]) -> Vec<Mention> {
    let with_body = |(n, command)| run_by_one(command, &commands[n..commands.len().min(n + MAX_LOOP_LENGTH)]);
    commands.iter().enumerate().flat_map(with_body).collect()
}

/// An assignment counts, since its variable is then likely to be run. A pattern counts only in a loop that runs it.
fn run_by_one(command: &Command, following: &[Command]) -> Vec<Mention> {
    let (call, program) = (command.call(), command.program());
    if let [keyword, variable, _, items @ ..] = call
        && keyword == "for"
    {
        let forms = [format!("${variable}"), format!("${{{variable}")];
        let takes_it = |word: &String| word.contains('$') && forms.iter().any(|form| word.contains(form));
        // The first test only saves time.
        let is_run = following.iter().any(|other| {
            other.words.iter().any(takes_it)
                && other.call().iter().any(takes_it)
                && !NEVER_RUN_ARGUMENTS.contains(&other.program())
        });
        return items.iter().filter(|_| is_run).map(|item| Mention::path(item)).collect();
    }
    let counted = command.words.len() - if NEVER_RUN_ARGUMENTS.contains(&program) { call.len() } else { 0 };
    let value = |word: &'_ String| {
        word.split_once('=')
            .filter(|(key, _)| !key.contains('/'))
            .map_or(word.clone(), |(_, value)| value.into())
    };
    let words = command.words[..counted].iter().filter(|word| !word.contains('*'));
    let mut found: Vec<Mention> = words.map(|word| Mention::path(&value(word))).collect();
    let passes_on = command.is_captured || call.iter().any(|word| word == "-exec");
    for pair in call.windows(2) {
        match (pair[0].as_str(), pair[1].as_str()) {
            ("-m", module) if program.starts_with("python") => {
                found.push(Mention::module(&module.replace('.', "/")))
            }
            ("run-parts", folder) => found.push(Mention::folder(folder)),
            ("find", folder) if passes_on && folder.contains('$') => found.push(Mention::folder(folder)),
            _ => {}
        }
    }
    found.extend(inline_script(call).iter().flat_map(|script| run_by(&shell::commands(script))));
    found
}

/// The text after `sh -c`.
pub fn inline_script(call: &[String]) -> Option<&str> {
    let is_flag = |flag: &str| flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c');
    call.windows(2).find(|pair| kind::is_shell(call) && is_flag(&pair[0])).map(|pair| pair[1].as_str())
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
        let mut is_open = names.contains('(') && !names.contains(')');
        while is_open && let Some(more) = lines.next() {
            is_open = !more.contains(')');
            names += more;
        }
        let names = names.split([',', '(', ')']).filter_map(|name| name.split_whitespace().next());
        let modules = names.map(|name| format!("{package}.{name}")).chain([package.to_owned()]);
        found.extend(modules.map(|module| Mention::module(module.replace('.', "/").trim_start_matches('/'))));
    }
    found
}
