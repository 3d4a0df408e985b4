//! A new worktree's set-up, which runs in the agent's pane before that becomes the client.

use std::ffi::OsStr;
use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::engine::alerts::{self, Alert};
use crate::engine::config::Config;
use crate::engine::told;
use crate::model::status::Notice;
use crate::observe::resuming::Setup;
use crate::sys::store::log;
use crate::sys::tmux::Servers;
use crate::sys::{paths, text};

/// Returns once it has succeeded, or a person has said to go on without it. `tell` hears of a failure first.
pub fn run(
    Setup { command, folder }: &Setup,
    env: &[(&OsStr, &OsStr)],
    tell: impl Fn(&str) -> Result<()>,
) -> Result<()> {
    let (mut out, mut is_told) = (std::io::stdout(), false);
    loop {
        writeln!(out, "$ {}", text::lines(command))?;
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", command])
            .current_dir(folder)
            .env_clear()
            .envs(env.iter().copied())
            .env("PWD", folder);
        let status = shell.status().context("cannot run the set-up")?;
        if status.success() {
            return Ok(());
        }
        if !std::mem::replace(&mut is_told, true) {
            let why = format!(
                "the set-up of {} failed ({status}); its agent and its prompt wait for you in its pane",
                paths::shown(folder)
            );
            log::failure("state.failed", tell(&why));
            told::add_notice(&Notice::new(&why, None));
            let servers = Servers::ask_all(Default::default(), &[]).live().cloned().collect();
            alerts::send(vec![Alert::pushed_notice(why)], &Config::load().alerts, servers);
        }
        write!(
            out,
            "\nThe set-up failed ({status}). Enter runs it again, and s with Enter starts the agent without it: "
        )?;
        out.flush()?;
        let mut answer = String::new();
        ensure!(std::io::stdin().read_line(&mut answer)? > 0, "the set-up failed");
        if answer.trim().eq_ignore_ascii_case("s") {
            return Ok(());
        }
    }
}
