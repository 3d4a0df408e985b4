//! A shell under a tmux server that waits for the watcher's end, and takes away the vouchers of agents that outlive it.
//!
//! After a power cut, nothing else could tell a watcher that went with its agents from one that had died before them.

use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::Result;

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
    /// Starts one if an agent is in a wide mode, and none waits.
    pub fn review(&mut self, snapshot: &Snapshot) -> Result<()> {
        let server_of = |at: &tmux::PaneRef| snapshot.servers.get(&at.socket)?.as_ref().ok();
        let mut servers =
            vouchers::wide_agents(snapshot).filter_map(|(agent, _)| server_of(agent.at.as_ref()?));
        let Some(server) = servers.next() else { return Ok(()) };
        let pipe = store::local("lifeline");
        if let Ok(lifeline) = fifo::open_to_reader(&pipe) {
            self.lifeline = Some(lifeline);
            return Ok(());
        }
        if self.started.is_some_and(|at| at.elapsed() < RETRY) {
            return Ok(());
        }
        self.started = Some(Instant::now());
        let as_reader = fifo::open_for_writing(&pipe)?;
        self.lifeline = Some(fifo::open_to_reader(&pipe)?);
        drop(as_reader);
        Ok(tmux::run_beside(server, &script(&pipe.to_string_lossy(), &vouchers::folder().to_string_lossy()))?)
    }
}

/// It opens the pipe for writing first, so as not to hang if we have gone already.
/// The pause lets the agents go that end together with us, as at a shutdown.
fn script(pipe: &str, vouchers: &str) -> String {
    let (pipe, vouchers) = (quote(pipe), quote(vouchers));
    format!(
        "trap 'exit 0' HUP INT TERM; [ -p {pipe} ] || exit 0; exec 3<>{pipe} 4<{pipe} 3>&-; read -r _ <&4; exec 4<&-; \
         sleep 0.3; cd {vouchers} && for name in *; do kill -0 \"${{name%.*}}\" && rm -f \"$name\"; done; exit 0"
    )
}
