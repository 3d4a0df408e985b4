//! A server's global options and key bindings.

use std::path::Path;

use super::request::{Error, request};
use crate::sys::text::quote;

fn ask(socket: &Path, args: &[&str]) -> Result<String, Error> {
    match request(socket, args, b"")? {
        (output, None) => Ok(output.strip_suffix('\n').unwrap_or(&output).into()),
        (_, Some(complaint)) => Err(complaint),
    }
}

/// Empty if it is not set.
pub fn global(socket: &Path, name: &str) -> Result<String, Error> {
    ask(socket, &["show-options", "-gqv", name])
}

pub fn set_global(socket: &Path, name: &str, value: &str) -> Result<(), Error> {
    run(socket, &format!("set-option -g -- {name} {}", quote(value)))
}

pub fn current_terminal(socket: &Path) -> Result<String, Error> {
    ask(socket, &["display-message", "-p", "#{client_name}"])
}

/// `name` has an index, so that the user's own hooks stay.
pub fn set_hook(socket: &Path, name: &str, command: &str) -> Result<(), Error> {
    run(socket, &format!("set-hook -g {} {}", quote(name), quote(command)))
}

/// The command that a key runs after the prefix, if any.
pub fn binding(socket: &Path, key: &str) -> Result<Option<String>, Error> {
    let all = ask(socket, &["list-keys"])?;
    let command = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().skip_while(|word| *word != "-T").collect();
        (words.get(1..3)? == ["prefix", key]).then(|| words[3..].join(" "))
    };
    Ok(all.lines().find_map(command))
}

pub fn bind(socket: &Path, key: &str, note: &str, command: &str) -> Result<(), Error> {
    run(socket, &format!("bind-key -N {} {key} {command}", quote(note)))
}

fn run(socket: &Path, line: &str) -> Result<(), Error> {
    request(socket, &["source-file", "-"], format!("{line}\n").as_bytes())?.1.map_or(Ok(()), Err)
}
