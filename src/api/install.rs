//! Installing and removing our hooks, and setting up tmux. Those name this very binary, so this is no request to a host.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::clients::{self, Client, ModFiles, Wiring};
use crate::engine::config::Config;
use crate::model::report::PathText;
use crate::model::setup::{Edited, ModEdit, SettingsEdit, TmuxChange};
use crate::setup::install::mods::{self, ModStatus};
use crate::setup::install::{self, Edit};
use crate::setup::{self, first_config};
use crate::sys::process::Env;
use crate::sys::refusal::refusal;
use crate::sys::store::log::log;
use crate::sys::tmux::{self, Inherited};
use crate::sys::{paths, store};
use crate::watcher;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Install,
    Uninstall,
}

pub struct InstallRequest {
    pub mode: Direction,
    /// With no names, the default client and every other that is found on this machine.
    pub clients: Vec<String>,
    /// Edit the settings of the project in the current folder, and not the user's.
    pub project: bool,
    /// Leave our mod out, and take it away if it is there.
    pub no_mod: bool,
    pub dry_run: bool,
}

pub fn run(request: &InstallRequest) -> Result<Vec<SettingsEdit>> {
    let (env, binary) = (Env::own(), install::stable_binary()?);
    let mut edits = Vec::new();
    for (client, home) in chosen_clients(request, &env)? {
        let Some(wiring) = client.wiring(&home, &binary) else {
            ensure!(request.clients != [client.name()], "{} has no hooks, and needs none", client.name());
            continue;
        };
        let result = edit_file(request, &wiring).map(|edit| {
            let notes = match request.mode {
                Direction::Install => client.advice(&client.home(&env)),
                Direction::Uninstall => remaining_hooks(client, &home, &env),
            };
            let files = client.mod_files(&home, &binary).filter(|_| !request.project);
            Edited {
                changed: edit.changes(),
                notes,
                warning: edit.warning,
                of_mod: files.map(|files| edit_mod(request, &files)),
            }
        });
        edits.push(SettingsEdit {
            client: client.name().into(),
            file: PathText::of(wiring.file()),
            result: result.map_err(|error| format!("{error:#}")),
        });
    }
    let is_of_all = request.mode == Direction::Uninstall && request.clients.is_empty() && !request.project;
    edits.extend(clients::file_errors().into_iter().filter(|_| is_of_all).map(|(name, why)| SettingsEdit {
        client: name.into(),
        file: PathText::of(&clients::file_folder().join(format!("{name}.toml"))),
        result: Err(format!("any hooks that it has stay until its file is mended: {why}")),
    }));
    Ok(edits)
}

/// Writes a first configuration file and returns its name, or takes that away again if it is unchanged.
pub fn first_config(mode: Direction) -> Result<Option<String>> {
    match mode {
        Direction::Install => Ok(first_config::write()?.then(|| paths::shown(&Config::path()))),
        Direction::Uninstall => first_config::remove_if_unchanged().map(|()| None),
    }
}

/// Switches approvals on if `agrees` says so. That is not called if the user has decided already.
pub fn offer_approvals(agrees: impl FnOnce() -> bool) -> Result<()> {
    // The file is read again, since the person may have edited it before answering.
    match first_config::with_approvals().filter(|_| agrees()).and_then(|_| first_config::with_approvals()) {
        Some(text) => store::replace_users_file(&Config::path(), text.as_bytes()),
        None => Ok(()),
    }
}

/// Sets up the tmux server that runs this command, or else the default one.
pub fn tmux_setup(dry_run: bool) -> Result<Vec<TmuxChange>> {
    let socket =
        Inherited::from(&Env::own()).map_or_else(|| tmux::socket_folder().join("default"), |own| own.socket);
    let changes = setup::tmux::run(&socket, &install::stable_binary()?, dry_run);
    changes.with_context(|| format!("cannot set up tmux at {}", socket.display()))
}

/// What is worth doing after an install, or what an uninstall leaves behind.
pub fn afterword(mode: Direction) -> Vec<String> {
    let (config, file) = (Config::load(), paths::shown(&Config::path()));
    let lines = match mode {
        Direction::Install => vec![
            Some("Agents that you start from now on are tracked; `supervise` lists them.".into()),
            Some("For keys, a count and window marks, put `run-shell 'supervise tmux-setup'` at the end of your tmux.conf.".into()),
            (!config.approvals.enabled).then(|| format!("To answer dialogs from anywhere, set `enabled = true` under [approvals] in {file}.")),
            config.alerts.ntfy_url.is_empty().then(|| format!("For pushes to your phone, set `ntfy_url` under [alerts] in {file}.")),
        ],
        Direction::Uninstall => {
            let kept = ["supervise", "spool", "team-panes.json", "team-panes.log", "orphan-gate-ignore.json"];
            let kept: Vec<&str> = kept.into_iter().filter(|name| store::home().join(name).exists()).collect();
            vec![
                (!kept.is_empty()).then(|| format!("The records, queue and log in {}: {}.", paths::shown(store::home()), kept.join(", "))),
                Config::path().exists().then(|| format!("Your configuration, {file}.")),
                watcher::running().map(|pid| format!("The watcher (pid {pid}), until no agent runs.")),
                Some("Any worktrees, any tmux-setup line in your tmux.conf, and this program itself.".into()),
            ]
        }
    };
    lines.into_iter().flatten().collect()
}

fn edit_file(request: &InstallRequest, wiring: &Wiring) -> Result<Edit> {
    let (edit, event) = match request.mode {
        Direction::Install => (install::install(wiring)?, "hooks.installed"),
        Direction::Uninstall => (install::uninstall(wiring)?, "hooks.removed"),
    };
    if edit.changes() && !request.dry_run {
        edit.apply()?;
        log!(INFO, event, file = edit.file.display());
    }
    Ok(edit)
}

fn edit_mod(request: &InstallRequest, files: &ModFiles) -> ModEdit {
    let is_wanted = request.mode == Direction::Install && !request.no_mod;
    let changes = mods::inspect(files) != if is_wanted { ModStatus::Current } else { ModStatus::Absent };
    let changed = if changes && !request.dry_run {
        let (done, event) = if is_wanted {
            (mods::install(files), "mod.installed")
        } else {
            (mods::uninstall(files), "mod.removed")
        };
        done.inspect(|()| log!(INFO, event, folder = files.folder.display())).map(|()| true)
    } else {
        Ok(changes)
    };
    ModEdit {
        folder: PathText::of(&files.folder),
        is_wanted,
        changed: changed.map_err(|error| format!("{error:#}")),
    }
}

/// The clients to edit, each with the folder that holds its settings.
fn chosen_clients(request: &InstallRequest, env: &Env) -> Result<Vec<(&'static dyn Client, PathBuf)>> {
    let is_named = |client: &dyn Client| request.clients.iter().any(|name| name == client.name());
    if request.project {
        let supported: Vec<&str> = clients::with_settings().map(|(client, _)| client.name()).collect();
        ensure!(
            request.clients.iter().all(|name| supported.contains(&name.as_str())),
            refusal!("--project is for {} only", supported.join(", ")).hint("leave it out")
        );
        let project = std::env::current_dir()?;
        let chosen =
            clients::with_settings().filter(|&(client, _)| request.clients.is_empty() || is_named(client));
        return Ok(chosen.map(|(client, settings)| (client, settings.project_home(&project))).collect());
    }
    let chosen = match request.clients.is_empty() {
        true => install::usual_clients(env),
        false => {
            request.clients.iter().try_for_each(|name| clients::require(name).map(drop))?;
            clients::all().filter(|&client| is_named(client)).collect()
        }
    };
    Ok(chosen.into_iter().map(|client| (client, client.home(env))).collect())
}

/// The other ways in which our hooks still reach a client, after an uninstall from `home`.
fn remaining_hooks(client: &dyn Client, home: &Path, env: &Env) -> Vec<String> {
    let (Some(settings), Ok(project)) = (client.settings(), std::env::current_dir()) else {
        return Vec::new();
    };
    let places = [(client.home(env), ""), (settings.project_home(&project), " --project")];
    let is_wired = |(other, _): &(PathBuf, _)| {
        other != home
            && client
                .wiring(other, "".as_ref())
                .and_then(|wiring| install::inspect(&wiring).ok())
                .is_some_and(|status| !matches!(status, install::WiringStatus::Absent))
    };
    let files = places.into_iter().filter(is_wired).map(|(other, flag)| {
        format!("hooks remain in {}; to remove them: supervise uninstall{flag}", paths::shown(&other))
    });
    let plugin = settings
        .our_plugin(&client.home(env), &project)
        .map(|plugin| format!("the plugin remains; to remove it: {}", plugin.uninstall_command));
    files.chain(plugin).collect()
}
