//! Checks that the script which a registered command names exists, and can be run.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::mention::Surroundings;
use super::source::{self, shell};
use crate::clients::Registered;
use crate::model::setup::{Finding, FindingKind};
use crate::sys::process::{self, kind};
use crate::sys::{paths, store, text};

/// A longer command line is a program of its own, and is too complex to check.
const MAX_COMMANDS: usize = 1000;

/// Only what is certain is reported: a command that first tests for its script may mean to do without it.
pub fn check(hook: &Registered, mut context: Surroundings) -> Vec<Finding> {
    let (commands, mut findings) = (shell::commands(&hook.command), Vec::new());
    let is_existence_check = |command: &shell::ShellCommand| match command.program() {
        "[" | "[[" | "test" => "defrsx".chars().any(|letter| command.has_option(letter)),
        program => {
            matches!(program, "command" | "which" | "type" | "case")
                || command.assignments().any(|(name, _)| name == "PATH")
        }
    };
    if commands.len() > MAX_COMMANDS || commands.iter().any(is_existence_check) {
        return findings;
    }
    for command in &commands {
        context.assign(command.assignments());
        if let Some(script) = source::inline_script(command.call()) {
            findings.extend(check(&Registered { command: script.into(), ..hook.clone() }, context.clone()));
        }
        let call: Vec<String> = command.call().iter().map(|word| context.expand(word)).collect();
        if let ["cd" | "pushd", folder, ..] = &call.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            context.bases = context.bases.iter().map(|base| base.join(folder)).collect();
        }
        let Some((word, is_direct)) = script_in(&call, command.program()) else { continue };
        let paths: Vec<PathBuf> =
            context.bases.iter().map(|base| base.join(word).components().collect()).collect();
        if word.contains(['*', '?', '{', '~'])
            || paths.iter().any(|path| path.to_string_lossy().contains(shell::UNKNOWN))
        {
            continue;
        }
        let by = format!("{} registers it", paths::shown(&hook.file));
        let is_script_word = |written: &&String| context.expand(written) == word;
        let is_split = command
            .unquoted
            .iter()
            .filter(is_script_word)
            .any(|written| written.matches(' ').count() < word.matches(' ').count());
        let misquoting = match command.overquoted.iter().find(is_script_word) {
            Some(_) => {
                Some(("its quotes keep the path from being filled in", "use double quotes, and $HOME for ~"))
            }
            None => {
                is_split.then_some(("a space in its path splits it in two", "put the path in double quotes"))
            }
        };
        findings.extend(match paths.iter().find(|path| path.exists()) {
            Some(path) if let Some((problem, fix)) = misquoting => {
                Some(Finding::new(FindingKind::NotRunnable, path, format!("{by}, but {problem}"), fix))
            }
            _ if is_direct && !word.contains('/') => process::on_path(word).is_empty().then(|| {
                Finding::new(
                    FindingKind::Missing,
                    Path::new(word),
                    format!("{by}, but it is not on PATH"),
                    "give its whole path",
                )
            }),
            Some(path) => why_not_runnable(path, is_direct).map(|(problem, fix)| {
                Finding::new(FindingKind::NotRunnable, path, format!("{by}, but {problem}"), fix)
            }),
            None => paths.first().map(|path| {
                let fix = "put the file back, or correct or remove the entry";
                Finding::new(FindingKind::Missing, path, format!("{by}, but there is no such file"), fix)
            }),
        });
    }
    findings
}

/// The file that a command runs, and whether the system runs it with no interpreter named.
fn script_in<'a>(call: &'a [String], program: &str) -> Option<(&'a str, bool)> {
    let (first, arguments) = call.split_first()?;
    let is_script = |word: &str| source::has_script_extension(word.as_ref());
    if !source::is_interpreter(program) || first.contains('/') && !Path::new(first).exists() {
        // Any other bare name may be on the agent's PATH, which is not ours.
        return (first.contains('/') || is_script(first)).then_some((first, true));
    }
    let is_inline = |flag: &String| {
        matches!(flag.as_str(), "-e" | "-p" | "-m" | "--eval" | "--directory" | "--cwd")
            && !kind::is_shell(call)
            || flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c')
    };
    let mut operands =
        arguments.iter().take_while(|word| !is_inline(word)).filter(|word| !word.starts_with('-'));
    // The first operand, past a subcommand, a loader or a package: `npx tsx`, `uv run --with requests`.
    let script = operands.find(|word| {
        (program != "uv" || is_script(word)) && *word != "run" && !source::is_interpreter(word)
    })?;
    let is_package = script.starts_with('@') || script.contains(':');
    (!is_package && (is_script(script) || script.contains('/') && kind::is_shell(call)))
        .then_some((script, false))
}

fn why_not_runnable(path: &Path, is_direct: bool) -> Option<(&'static str, String)> {
    use rustix::fs::{Access, access};
    let word = text::word(&path.to_string_lossy());
    if !path.is_file() {
        return is_direct.then(|| ("it is not a file", "name the script itself".into()));
    }
    if is_direct && access(path, Access::EXEC_OK).is_err() {
        return Some(("it is not executable", format!("chmod +x {word}")));
    }
    let mut head = Vec::new();
    if store::open_plain(path).and_then(|file| file.take(256).read_to_end(&mut head)).is_err() {
        return (!is_direct).then(|| ("it cannot be read", format!("chmod u+r {word}")));
    }
    let head = String::from_utf8_lossy(&head);
    let line = source::shebang(head.trim_start_matches('\u{feff}')).filter(|_| is_direct)?;
    let interpreter = line.split_whitespace().next()?;
    if line.ends_with('\r') {
        Some(("its first line ends in CRLF, which the system cannot run", "save it with LF line ends".into()))
    } else if head.starts_with('\u{feff}') && !line.ends_with("sh") {
        // Without a #! line the shell runs the file itself, which works only for a shell script.

        Some(("a byte order mark hides its #! line", "save it without one".into()))
    } else if !Path::new(interpreter).exists() {
        Some(("the interpreter on its #! line does not exist", "correct that line".into()))
    } else {
        None
    }
}
