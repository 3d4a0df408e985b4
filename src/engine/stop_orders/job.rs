//! Stopping a conversation that runs under its client's daemon, which would start a killed process again.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::clients;
use crate::observe::agent::Agent;
use crate::observe::processes::descendants::Descendants;
use crate::sys::process::{self, Info, ProcessId};
use crate::sys::text;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// The daemon's name for the conversation.
    pub name: String,
    pub process: ProcessId,
}

impl Job {
    pub fn of(agent: &Agent) -> Option<Self> {
        Some(Self { name: agent.hosting.as_ref()?.job.clone(), process: agent.process.clone()? })
    }

    /// Its process, and what the watcher saw that one start.
    pub fn processes(&self) -> Vec<Info> {
        self.process.info().into_iter().chain(Descendants::living_of(&self.process)).collect()
    }

    /// Tells the daemon to end it. What it has started in the background is left to the rest of the stop.
    pub fn end(&self, client: &str) -> Result<()> {
        let daemon = clients::named(client).and_then(|client| client.daemon());
        let mut command = daemon.context("its client has no daemon")?.stop_command(&self.name, &self.process);
        let failure = format!("its daemon was not told to end job {}", self.name);
        let ran = process::run(&mut command, &[], TIMEOUT).context(failure.clone())?;
        ensure!(ran.success, "{failure}: {}", text::line(&(ran.stderr + &ran.stdout), 200));
        Ok(())
    }
}
