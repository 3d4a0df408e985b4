use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::Exit;
use super::out::{self, say};
use crate::clients::{self, Client, settings};
use crate::setup::install;
use crate::sys::process::Env;
use crate::sys::store;
use crate::sys::store::log::log;

#[derive(clap::Args)]
pub struct Args {
    /// The clients; by default Claude Code, and every other that is found on this machine
    #[arg(value_name = "CLIENT", value_parser = PossibleValuesParser::new(clients::ALL.map(|client| client.name())))]
    clients: Vec<String>,
    /// Edit Claude Code's settings for the project in this folder, not the user's
    #[arg(long)]
    project: bool,
    /// Show which files would change, and change none
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    In,
    Out,
}

/// The clients to deal with, each with the folder that holds its settings.
fn chosen(args: &Args, env: &Env) -> Result<Vec<(&'static dyn Client, PathBuf)>> {
    let is_named = |client: &dyn Client| args.clients.iter().any(|name| name == client.name());
    if args.project {
        let supported: Vec<&str> = settings::all().map(|(client, _)| client.name()).collect();
        anyhow::ensure!(
            args.clients.iter().all(|name| supported.contains(&name.as_str())),
            "--project is for {} only\nhint: leave it out",
            supported.join(", ")
        );
        let project = std::env::current_dir()?;
        let chosen = settings::all().filter(|&(client, _)| args.clients.is_empty() || is_named(client));
        return Ok(chosen.map(|(client, settings)| (client, settings.project_home(&project))).collect());
    }
    let chosen = match args.clients.is_empty() {
        true => install::usual_clients(env),
        false => clients::ALL.into_iter().filter(|&client| is_named(client)).collect(),
    };
    Ok(chosen.into_iter().map(|client| (client, client.home(env))).collect())
}

/// The other ways in which our hooks still reach a client, after an uninstall from `home`.
fn still_wired(client: &dyn Client, home: &Path, env: &Env) -> Vec<String> {
    let (Some(settings), Ok(project)) = (client.settings(), std::env::current_dir()) else {
        return Vec::new();
    };
    let places = [(client.home(env), ""), (settings.project_home(&project), " --project")];
    let is_wired = |(other, _): &(PathBuf, _)| {
        other != home
            && install::inspect(&client.wiring(other, "".as_ref()))
                .is_ok_and(|found| !matches!(found, install::Found::Nothing))
    };
    let files = places.into_iter().filter(is_wired).map(|(other, flag)| {
        format!("hooks remain in {}; to remove them: supervise uninstall{flag}", store::shown(&other))
    });
    let plugin = settings
        .our_plugin(&client.home(env), &project)
        .map(|plugin| format!("the plugin remains; to remove it: {}", plugin.uninstall_command));
    files.chain(plugin).collect()
}

pub fn run(args: &Args, direction: Direction) -> Result<Exit> {
    let (env, binary, mut results, mut exit) =
        (Env::own(), install::stable_binary()?, Vec::new(), Exit::Done);
    for (client, home) in chosen(args, &env)? {
        let wiring = client.wiring(&home, &binary);
        let edit =
            if direction == Direction::In { install::install(&wiring) } else { install::uninstall(&wiring) };
        let edit = match edit
            .and_then(|edit| if args.dry_run { Ok(edit) } else { edit.apply().map(|()| edit) })
        {
            Ok(edit) => edit,
            Err(error) => {
                out::error(&error);
                results.push(json!({"client": client.name(), "file": wiring.file().to_string_lossy(), "error": format!("{error:#}")}));
                exit = Exit::Problem;
                continue;
            }
        };
        let notes = if direction == Direction::In {
            client.advice(&client.home(&env))
        } else {
            still_wired(client, &home, &env)
        };
        let words = match (direction, edit.changes(), args.dry_run) {
            (Direction::In, true, false) => "hooks installed in",
            (Direction::In, true, true) => "would install hooks in",
            (Direction::In, false, _) => "hooks are already in",
            (Direction::Out, true, false) => "hooks removed from",
            (Direction::Out, true, true) => "would remove hooks from",
            (Direction::Out, false, _) => "no hooks of ours in",
        };
        if edit.changes() && !args.dry_run {
            log!(
                INFO,
                if direction == Direction::In { "hooks.installed" } else { "hooks.removed" },
                file = edit.file.display()
            );
        }
        if !args.json {
            say!("{}: {words} {}", client.name(), store::shown(&edit.file));
            notes.iter().for_each(|note| say!("  note: {note}"));
        }
        edit.warning.iter().for_each(|warning| out::warn(warning));
        results.push(json!({"client": client.name(), "file": edit.file.to_string_lossy(), "changed": edit.changes(), "notes": notes}));
    }
    if args.json {
        out::json(json!({"dry_run": args.dry_run, "results": results}));
    }
    if let (Direction::In, Err(error)) = (direction, crate::sys::tmux::require()) {
        out::warn(&error.to_string());
    }
    Ok(exit)
}
