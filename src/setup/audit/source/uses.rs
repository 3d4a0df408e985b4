//! What a script imports or runs. A file that it only names does not count.

use super::code::{ScriptCode, has_any, last_line};
use super::shape::has_word;
use super::shell::{self, ShellCommand};
use super::{Body, ScriptSource, has_script_extension, is_interpreter};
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
const IMPORT_CALLS: [&str; 5] =
    ["require(", "import(", "import_module(", "spec_from_file_location(", "require_relative"];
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
const INTERPRETERS: [&str; 8] =
    ["sys.executable", "execPath", "runpy", "\"bash\"", "\"sh\"", "\"node\"", "\"python3\"", "X_OK"];
const LISTS_FOLDERS: [&str; 6] = ["readdir", "readDir", "listdir(", "iterdir(", "glob(", "iter_modules("];
const OWN_FOLDER: [&str; 3] = ["__dirname", "__file__", "import.meta"];

impl ScriptSource {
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
        let lists_folders = runs_files && has_any(&code.text, &LISTS_FOLDERS) && self.runs_computed_names();
        let anchors = anchors(code);
        let is_anchored = |line: &str| anchors.iter().any(|name| has_word(line, name));
        for (before, string) in code.strings().filter(|(_, string)| !string.is_empty() && string.len() < 1000)
        {
            let is_import =
                ["from", "import", "import(", "require("].iter().any(|word| before.ends_with(word));
            if is_import {
                found.extend(string.contains('/').then(|| Mention::module(string)));
            } else if runs_files && !is_message(before) {
                let line = last_line(before);
                found.extend(in_string(line, string, lists_folders && is_anchored(line), is_anchored(line)));
            }
        }
        let lists_own =
            |line: &str| has_any(line, &LISTS_FOLDERS) && is_anchored(line) && !line.contains('"');
        found.extend((lists_folders && code.text.lines().any(lists_own)).then(|| Mention::folder(".")));
        found
    }

    /// Whether it loads or starts a script whose name it works out, as a dispatcher does.
    pub fn runs_computed_names(&self) -> bool {
        match &self.body {
            Body::Shell(commands) => commands.iter().any(|command| {
                let is_variable = |word: &String| {
                    word.rsplit('/').next().is_some_and(|name| name.starts_with('$'))
                        && !self.assignments().any(|(name, value)| {
                            is_plain_name(value) && word.trim_matches(['$', '{', '}']) == name
                        })
                };
                command.assignments().next().is_none()
                    && scripts_run_by(command).iter().take(2).any(is_variable)
            }),
            Body::JavaScript(code) | Body::Python(code) => {
                let loads = |call: &&str| {
                    code.text.split(call).skip(1).any(|rest| {
                        !rest.trim_start().starts_with('"')
                            || rest.split(')').next().is_some_and(|name| name.contains(['{', '+']))
                    })
                };
                IMPORT_CALLS.iter().any(loads)
                    || has_any(&code.text, &SPAWN_CALLS) && has_any(&code.text, &INTERPRETERS)
            }
        }
    }

    /// What a shell script assigns to its variables, in order.
    pub fn assignments(&self) -> impl Iterator<Item = (&str, &str)> {
        let commands = if let Body::Shell(commands) = &self.body { &commands[..] } else { &[] };
        commands.iter().flat_map(ShellCommand::assignments)
    }
}

/// Whether the last part of this path is written out.
fn is_plain_name(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| !name.is_empty() && !name.contains(['$', shell::UNKNOWN]))
}

/// The words that stand for the script's own folder: the language's, and the variables that are set to just that.
fn anchors(code: &ScriptCode) -> Vec<&str> {
    let is_own = |value: &str| {
        has_any(value, &OWN_FOLDER)
            && !has_any(value, &["\"", ".parent.parent", "parents[", "dirname(os.path.dirname"])
    };
    let assigned =
        code.text.lines().filter_map(|line| line.split_once(" = ")).filter(|(_, value)| is_own(value));
    assigned
        .filter_map(|(name, _)| name.split(':').next()?.split_whitespace().last())
        .take(8)
        .chain(OWN_FOLDER)
        .collect()
}

/// Whether the string after this code is only shown to a person.
fn is_message(before: &str) -> bool {
    let call = before.trim_end_matches('f').strip_suffix('(').unwrap_or_default();
    ["print", "log", "error", "warn", "Error", "write"].iter().any(|name| call.ends_with(name))
}

/// A string in a program that starts others: a path, a module, a folder of scripts, or a command line.
fn in_string(line_before: &str, string: &str, is_listed: bool, is_anchored: bool) -> Vec<Mention> {
    let is_loaded = has_any(line_before, &IMPORT_CALLS);
    let is_pattern = string.contains('*');
    let mut found = Vec::from_iter((!is_pattern || is_listed).then(|| Mention::path(string)));
    if line_before.contains("import_module(") {
        found.push(Mention::module(string.trim_start_matches('.').replace('.', "/").as_str()));
    } else if is_loaded {
        found.push(Mention::module(string));
    }
    found.extend(
        ((is_listed || is_loaded && is_anchored)
            && !string.contains(['.', '*'])
            && string.contains(char::is_alphanumeric))
        .then(|| Mention::folder(string)),
    );
    if let Some((first, _)) = string.split_once(' ')
        && (is_interpreter(first) || first.contains(['/', '$', '{']))
    {
        found.extend(run_by(&shell::commands(string)));
    }
    found
}

/// What these shell commands may run.
pub fn run_by(commands: &[ShellCommand]) -> Vec<Mention> {
    let with_body = |(n, command)| run_by_one(command, &commands[n..commands.len().min(n + MAX_LOOP_LENGTH)]);
    commands.iter().enumerate().flat_map(with_body).collect()
}

/// An assignment counts, since its variable is then likely to be run. A pattern counts only in a loop that runs it.
fn run_by_one(command: &ShellCommand, following: &[ShellCommand]) -> Vec<Mention> {
    let (call, program) = (command.call(), command.program());
    if let [keyword, variable, _, items @ ..] = call
        && keyword == "for"
    {
        let forms = [format!("${variable}"), format!("${{{variable}")];
        let takes_it = |word: &String| word.contains('$') && forms.iter().any(|form| word.contains(form));
        // The first test only saves time.
        let is_run = following
            .iter()
            .any(|other| other.words.iter().any(takes_it) && scripts_run_by(other).iter().any(takes_it));
        return items.iter().filter(|_| is_run).map(|item| Mention::path(item)).collect();
    }
    let counted = command.words.len() - if NEVER_RUN_ARGUMENTS.contains(&program) { call.len() } else { 0 };
    let words = command.words[..counted].iter().filter(|word| !word.contains('*'));
    let mut found: Vec<Mention> = words.flat_map(|word| in_word(word)).collect();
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
    match inline_script(call) {
        Some(script) => found.extend(run_by(&shell::commands(script))),
        None if is_interpreter(program) => {
            found.extend(call.iter().flat_map(|code| code.split(' ')).flat_map(in_word))
        }
        None => {}
    }
    found
}

/// The word itself, and the paths that it holds, as `NAME=PATH` and `label:PATH` do.
fn in_word(word: &str) -> impl Iterator<Item = Mention> {
    let assigned = word.split_once('=').map(|(_, value)| value);
    let parts =
        word.split([':', ',', '|', '\'', '"']).filter(move |part| !word.contains(' ') && *part != word);
    [word]
        .into_iter()
        .chain(assigned)
        .chain(parts.filter(|part| has_script_extension(part.as_ref())))
        .map(Mention::path)
}

/// The words of a command that may be a script which it runs.
fn scripts_run_by(command: &ShellCommand) -> &[String] {
    let (call, program) = (command.call(), command.program());
    // `bash -n` and `node --check` only read it, and `python3 -c` runs other code.
    let only_reads = command.has_option('n')
        || command.has_option('c')
        || call.iter().any(|word| word == "--check" || word == "py_compile");
    let is_runner =
        is_interpreter(program) && !only_reads || has_any(program, &["run", "exec", "dispatch", "invoke"]);
    &call[..if is_runner { call.len() } else { call.len().min(1) }]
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
