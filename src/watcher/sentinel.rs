//! A second process that outlives the watcher, and starts another unless there was no more work.
//!
//! While the watcher is dead or stalled, it takes away the vouchers of the agents that live on. After a power cut,
//! nothing else could tell a watcher that went with its agents from one that had stopped before them.
//!
//! It runs under a tmux server if there is one, and under a shell that starts it again if it is killed.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::launch;
use crate::engine::registry::vouchers;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::process::{self, Env};
use crate::sys::store::{self, fifo};
use crate::sys::{secrets, text, tmux};

pub const SUBCOMMAND: &str = "sentinel";
/// One that cannot start is not tried at every pass.
const RETRY: Duration = Duration::from_secs(5);
/// All that ends together with the watcher, as at a shutdown, has gone by then.
const TOGETHER: Duration = Duration::from_millis(300);
const BEFORE_RESTART: Duration = Duration::from_secs(2);
/// A watcher gives its first order well within this time of its start.
const BEFORE_ORDER: Duration = Duration::from_secs(1);
/// How many watchers in a row may die before they have given an order.
const MOST_RESTARTS: u32 = 5;

/// How to start the next watcher. It is one line in the pipe, and any other line says to start none.
#[derive(Serialize, Deserialize)]
struct RestartOrder {
    binary: PathBuf,
    stay: bool,
    environment: Env,
}

impl RestartOrder {
    fn own(stay: bool) -> Result<Self> {
        Ok(Self { binary: process::own_binary()?, stay, environment: launch::kept_environment() })
    }

    fn carry_out(&self) -> Result<()> {
        let mut command = Command::new(&self.binary);
        command.args(["watch", "--detach"]).args(self.stay.then_some("--stay"));
        command.env_clear().envs(self.environment.iter()).current_dir("/");
        Ok(process::spawn_unwatched(&mut command)?.wait().map(drop)?)
    }

    /// Runs a sentinel. tmux keeps its commands, so what may be a secret goes only through the pipe.
    fn script(&self) -> String {
        let plain = self.environment.iter().filter(|(name, value)| !secrets::is_secret(name, value));
        let variables: String =
            plain.map(|(name, value)| text::quote(&format!("{name}={value}")) + " ").collect();
        let binary = text::quote(&self.binary.to_string_lossy());
        let stay = if self.stay { "--stay" } else { "" };
        let steps = text::quote(&format!(
            "STEPS=trap 'exit 0' HUP INT TERM; while {binary} {SUBCOMMAND} {stay}; [ $? -gt 128 ]; do sleep 0.1; done"
        ));
        // In a variable, our name is not among the shell's arguments, by which `pkill -f` would find it too.
        format!("exec /usr/bin/env -i {variables}{steps} /bin/sh -c 'eval \"$STEPS\"'")
    }
}

/// The watcher holds its writing end, which the system closes however the watcher ends.
fn lifeline() -> PathBuf {
    store::local("lifeline")
}

/// The watcher's side.
#[derive(Default)]
pub struct Sentinel {
    lifeline: Option<File>,
    started: Option<Instant>,
}

impl Sentinel {
    /// Tells one that waits how to start a watcher. False if none does.
    pub fn brief(&mut self, stay: bool) -> Result<bool> {
        let Ok(pipe) = fifo::open_to_reader(&lifeline()) else { return Ok(false) };
        if self.lifeline.is_none() {
            let line = serde_json::to_string(&RestartOrder::own(stay)?)? + "\n";
            self.lifeline.insert(pipe).write_all(line.as_bytes())?;
        }
        Ok(true)
    }

    /// True if there was one, and it has gone.
    pub fn is_lost(&self) -> bool {
        self.lifeline.is_some() && fifo::open_to_reader(&lifeline()).is_err()
    }

    /// Starts one unless one waits. Its server is that of an agent in a wide mode, if there is one.
    pub fn review(&mut self, snapshot: &Snapshot, stay: bool) -> Result<()> {
        let mut agents = vouchers::wide_agents(snapshot).map(|(agent, _)| agent).chain(&snapshot.agents);
        let server_of = |agent: &Agent| snapshot.servers.get(&agent.at.as_ref()?.socket)?.as_ref().ok();
        let server = agents.find_map(server_of);
        let is_needed =
            server.is_some() || snapshot.agents.iter().any(|agent| agent.is_running() && agent.at.is_none());
        if self.brief(stay)? || !is_needed || self.started.is_some_and(|at| at.elapsed() < RETRY) {
            return Ok(());
        }
        // Closing it drops what the last one has left unread.
        self.lifeline = None;
        self.started = Some(Instant::now());
        let as_reader = fifo::open_for_writing(&lifeline())?;
        self.brief(stay)?;
        drop(as_reader);
        let script = RestartOrder::own(stay)?.script();
        match server {
            Some(server) => Ok(tmux::run_beside(server, &script)?),
            None => Ok(process::spawn_unwatched(Command::new("/bin/sh").arg("-c").arg(script + " &"))?
                .wait()
                .map(drop)?),
        }
    }

    /// Has it start no other watcher.
    pub fn dismiss(&mut self) {
        let _ = self.lifeline.as_mut().map(|lifeline| lifeline.write_all(b"leave\n"));
    }
}

/// The sentinel's side.
pub fn run(stay: bool) -> Result<()> {
    // Being told to end is no failure, after which its shell would start it again.
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 0, std::sync::Arc::new(true.into()))?;
    }
    let mut order = RestartOrder::own(stay)?;
    let is_dead = || launch::running().is_none() && lifeline().exists();
    // The pipe stays open from one watcher to the next, so that none is ever without a sentinel.
    let Ok(pipe) = fifo::open_for_reading(&lifeline()) else { return Ok(()) };
    let mut restarts = 0;
    // The one before may have been killed together with all else, as at a shutdown.
    std::thread::sleep(TOGETHER);
    while restarts < MOST_RESTARTS && lifeline().exists() {
        match last_line(pipe.try_clone()?).map(|line| serde_json::from_str(&line)) {
            Some(Ok(newer)) => {
                (order, restarts) = (newer, 0);
                withdraw_vouchers_if(is_dead);
                std::thread::sleep(BEFORE_RESTART);
            }
            Some(Err(_)) => break,
            None => {
                if is_dead() {
                    vouchers::withdraw_from_living();
                    order.carry_out()?;
                }
                restarts += 1;
                std::thread::sleep(BEFORE_ORDER);
            }
        }
    }
    // A watcher that starts from now on must start a sentinel of its own.
    drop(pipe);
    withdraw_vouchers_if(is_dead);
    Ok(())
}

/// Reads the pipe until its last writer has gone, and meanwhile looks out for a stall.
fn last_line(pipe: File) -> Option<String> {
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(BufReader::new(pipe).lines().map_while(Result::ok).last()));
    loop {
        let is_vouching = store::list(&vouchers::VOUCHERS.folder()).next().is_some();
        match ended.recv_timeout(if is_vouching { TOGETHER } else { BEFORE_RESTART }) {
            Err(RecvTimeoutError::Timeout) if is_vouching && launch::stall().is_some() => {
                withdraw_vouchers_if(|| launch::stall().is_some());
            }
            Err(RecvTimeoutError::Timeout) => {}
            line => return line.ok().flatten(),
        }
    }
}

fn withdraw_vouchers_if(is_unwatched: impl Fn() -> bool) {
    std::thread::sleep(TOGETHER);
    if is_unwatched() {
        vouchers::withdraw_from_living();
    }
}
