use anyhow::{Context, Result, bail};

use super::Exit;
use super::out::say;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::observe::target;
use crate::sys::process::Env;
use crate::sys::text;
use crate::sys::tmux::{self, Inherited};

#[derive(clap::Args)]
pub struct Args {
    /// The agent to go to, or a team for the teammate that most needs a person
    target: Option<String>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let snapshot = super::look();
    let candidates = match &args.target {
        Some(word) => target::resolve(&snapshot, word)?.agents(),
        None => snapshot
            .agents
            .iter()
            .filter(|agent| {
                matches!(agent.state, State::Waiting | State::Done) && agent.pane_to_visit().is_some()
            })
            .collect(),
    };
    match candidates.into_iter().min_by_key(|agent| (agent.state, agent.since)) {
        // Quiet when it worked: from a key binding, tmux would cover the pane with our output.
        Some(agent) => go(&snapshot, agent)?.into_iter().for_each(|how| tell(&snapshot, &how)),
        None => tell(&snapshot, "No agent is waiting or done."),
    }
    Ok(Exit::Done)
}

/// tmux gives a key binding's command a `TMUX` with no pane.
fn tell(snapshot: &Snapshot, words: &str) {
    let binding = Inherited::from(&Env::own()).filter(|own| own.pane.is_none());
    let server = binding.and_then(|own| snapshot.servers.get(&own.socket)?.as_ref().ok());
    let is_ours = |server: &&tmux::Server| {
        !server.viewers.is_empty()
            && crate::sys::process::own_lineage().any(|info| Some(info.id()) == server.process)
    };
    if server.filter(is_ours).is_none_or(|server| tmux::announce(server, words).is_err()) {
        say!("{words}");
    }
}

/// Brings the user to the pane where `agent` is answered, or else says how to get there.
pub fn go(snapshot: &Snapshot, agent: &Agent) -> Result<Option<String>> {
    let pane = agent
        .pane_to_visit()
        .with_context(|| format!("{} is in no tmux pane that can be reached", agent.label()))?;
    let Some(Ok(server)) = snapshot.servers.get(&pane.at.socket) else {
        bail!("tmux at {} does not answer", pane.at.socket.display())
    };
    // From outside tmux, as from a desktop hotkey, whichever terminal is attached is the one meant.
    let is_other_server =
        Inherited::from(&Env::own()).is_some_and(|own| own.server_pid != pane.at.server.pid);
    if tmux::show(server, pane, !is_other_server)? {
        return Ok(None);
    }
    let attach =
        format!("tmux -S {} attach -t {}", text::word(&pane.at.socket.to_string_lossy()), pane.at.id);
    Ok(Some(match is_other_server {
        true => format!("{} is on another tmux server; from another terminal, run: {attach}", agent.label()),
        false => format!("No terminal is attached to the server of {}; run: {attach}", agent.label()),
    }))
}
