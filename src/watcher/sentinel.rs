//! A shell under a tmux server that waits for the watcher's end, and starts another unless there was no more work.
//!
//! First it takes away the vouchers of the agents that have outlived the watcher. After a power cut, nothing else could
//! tell a watcher that went with its agents from one that had died before them.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::launch;
use crate::engine::registry::vouchers;
use crate::observe::snapshot::Snapshot;
use crate::sys::store::{self, fifo};
use crate::sys::text::quote;
use crate::sys::tmux;

/// One that cannot start is not tried at every pass.
const RETRY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Sentinel {
    /// The writing end of the pipe that it reads. The system closes it when we end, however that is.
    lifeline: Option<File>,
    started: Option<Instant>,
}

impl Sentinel {
    /// Starts one unless one waits. Its server is that of an agent in a wide mode, if there is one.
    pub fn review(&mut self, snapshot: &Snapshot, binary: &Path, stay: bool) -> Result<()> {
        let agents = vouchers::wide_agents(snapshot).map(|(agent, _)| agent).chain(&snapshot.agents);
        let mut servers =
            agents.filter_map(|agent| snapshot.servers.get(&agent.at.as_ref()?.socket)?.as_ref().ok());
        let Some(server) = servers.next() else { return Ok(()) };
        let pipe = store::local("lifeline");
        if let Ok(lifeline) = fifo::open_to_reader(&pipe) {
            return if self.lifeline.is_some() { Ok(()) } else { self.brief(lifeline, binary, stay) };
        }
        if self.started.is_some_and(|at| at.elapsed() < RETRY) {
            return Ok(());
        }
        // Closing it drops what the last one has left unread.
        (self.lifeline, self.started) = (None, Some(Instant::now()));
        let as_reader = fifo::open_for_writing(&pipe)?;
        self.brief(fifo::open_to_reader(&pipe)?, binary, stay)?;
        drop(as_reader);
        Ok(tmux::run_beside(server, &script(&pipe.to_string_lossy(), &vouchers::folder().to_string_lossy()))?)
    }

    /// Tells it how to start a watcher. That goes through the pipe, since tmux would keep a proxy's password.
    fn brief(&mut self, lifeline: File, binary: &Path, stay: bool) -> Result<()> {
        let variables = launch::kept_environment()
            .into_iter()
            .map(|(name, value)| format!("set {name}={}", value.display()));
        let order = format!("{} {}", if stay { "stay" } else { "start" }, binary.display());
        let lines: String =
            variables.chain([order]).filter(|line| !line.contains('\n')).map(|line| line + "\n").collect();
        Ok(self.lifeline.insert(lifeline).write_all(lines.as_bytes())?)
    }

    /// Has it start no other watcher.
    pub fn dismiss(&mut self) {
        let _ = self.lifeline.as_mut().map(|lifeline| lifeline.write_all(b"leave\n"));
    }
}

/// It opens the pipe for writing first, so as not to hang if we have gone already.
/// The pauses let all go that ends together with us, as at a shutdown.
fn script(pipe: &str, vouchers: &str) -> String {
    let (pipe, vouchers) = (quote(pipe), quote(vouchers));
    let inner = format!(
        "trap 'exit 0' HUP INT TERM; [ -p {pipe} ] || exit 0; exec 3<>{pipe} 4<{pipe} 3>&-; \
         while read -r verb rest <&4; do case $verb in set) export \"$rest\";; *) order=$verb binary=$rest;; esac; done; \
         exec 4<&-; sleep 0.3; \
         cd {vouchers} && for name in *; do kill -0 \"${{name%.*}}\" && rm -f \"$name\"; done; \
         case $order in start) stay=;; stay) stay=--stay;; *) exit 0;; esac; \
         sleep 2; cd / && [ -p {pipe} ] && \"$binary\" watch --detach $stay; exit 0"
    );
    // The server's own variables could name another state folder.
    format!("exec /usr/bin/env -i \"PATH=$PATH\" /bin/sh -c {}", quote(&inner))
}
