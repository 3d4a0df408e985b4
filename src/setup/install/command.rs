//! Knowing our hook's command, in the form that we write and in those that people give it.

use std::path::Path;

use crate::clients::unguarded;
use crate::setup::audit::shell;
use crate::sys::{paths, process};

/// What a person may put around our hook, to do without it where it is not installed.
const GUARDS: [&str; 13] =
    ["command", "which", "type", "hash", "[", "[[", "test", "true", ":", "exit", "fi", "}", ""];

/// Our binary as a command names it, if that calls our hook and does nothing else.
pub fn program(command: &str) -> Option<String> {
    let commands = shell::commands(command);
    let mut calls = commands.iter().filter(|command| !GUARDS.contains(&command.program()));
    let [program, hook, rest @ ..] = calls.next().filter(|_| calls.next().is_none())?.call() else {
        return None;
    };
    let own_name = || std::env::current_exe().ok()?.file_name().map(ToOwned::to_owned);
    let is_us = Path::new(program)
        .file_name()
        .is_some_and(|name| name == "supervise" || Some(name) == own_name().as_deref());
    let is_plain = |word: &String| word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    // With a test for some other path, there is no telling whether it runs.
    let mut words = commands.iter().flat_map(|command| &command.words);
    let tests_another = words.any(|word| word.ends_with("/supervise") && word != program);
    (is_us && !tests_another && hook == "hook" && rest.iter().all(is_plain)).then(|| program.clone())
}

/// Whether a hook's command is ours, from wherever it was installed.
pub fn is_ours(command: &str) -> bool {
    program(command).is_some()
}

pub fn is_missing(program: &str) -> bool {
    let path = paths::expand_home(program);
    // `on_path` also finds an absolute path, which replaces the folder that it is joined to.
    !path.to_string_lossy().contains(['$', shell::UNKNOWN])
        && process::on_path(&path.to_string_lossy()).is_empty()
}

/// Whether a person has given it a form of their own that works, as to share their settings between machines.
pub fn is_portable(command: &str) -> bool {
    let is_as_installed = |program: &str| {
        program.starts_with('/')
            && shlex::split(unguarded(command))
                .is_some_and(|words| words.first().is_some_and(|first| first == program))
    };
    program(command).is_some_and(|program| !is_as_installed(&program) && !is_missing(&program))
}
