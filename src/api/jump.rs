//! Bringing the user to the pane in which an agent is answered.

use anyhow::{Context as _, Result, bail};

use super::context::Context;
use crate::engine::sleep;
use crate::model::action::Jump;
use crate::model::outcome::Jumped;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::observe::target;
use crate::sys::process::{self, Env};
use crate::sys::text;
use crate::sys::tmux::{self, Inherited, Pane, Server};

pub fn run(cx: &Context, jump: &Jump) -> Result<Jumped> {
    let snapshot = cx.look();
    let jumped = match &jump.target {
        Some(target) => {
            let agents = target::find(&snapshot, target)?.agents().into_iter();
            show(cx, &snapshot, agents.min_by_key(|agent| agent.need()).context("that team is empty")?)?
        }
        None => next(cx, &snapshot)?,
    };
    Ok(match jumped {
        Jumped::Advice(advice) if jump.announce && !cx.dry_run => announce(&snapshot, advice),
        jumped => jumped,
    })
}

/// In a popup, has every later jump move the terminal that shows it. Keys in a popup do not count as that one's.
pub fn pin_terminal() {
    Inherited::from(&Env::own())
        .iter()
        .filter(|own| own.pane.is_none())
        .for_each(|own| tmux::pin_viewer(&own.socket));
}

/// Goes to the agent that most needs a person, or from such an agent's pane to the next one's.
fn next(cx: &Context, snapshot: &Snapshot) -> Result<Jumped> {
    let needs_person = |agent: &&Agent| agent.need().0.0 <= State::Done && !snapshot.only_relays(agent);
    // A teammate that is only done has reported to its lead, where a person reads of it.
    let dealt_with =
        |agent| snapshot.running_lead(agent).filter(|_| agent.need().0.0 == State::Done).unwrap_or(agent);
    let mut all: Vec<&Agent> = snapshot.agents.iter().filter(needs_person).collect();
    all.sort_by_key(|agent| agent.need());
    let all: Vec<&Agent> = all.into_iter().map(dealt_with).collect();
    let own_server = Inherited::from(&Env::own()).map(|own| own.server_pid);
    let is_near = |pane: &&Pane| own_server.is_none_or(|pid| pid == pane.at.server.pid);
    let mut stops: Vec<(&Agent, &Pane)> = Vec::new();
    for (agent, pane) in all.iter().filter_map(|&agent| Some((agent, agent.pane_to_visit().filter(is_near)?)))
    {
        if stops.iter().all(|(_, known)| known.at != pane.at) {
            stops.push((agent, pane));
        }
    }
    let here = stops.iter().position(|(_, pane)| snapshot.servers.is_current(pane));
    let stop = stops.get(here.map_or(0, |here| (here + 1) % stops.len())).map(|(agent, _)| *agent);
    let is_out_of_reach = |agent: &&Agent| agent.pane_to_visit().filter(is_near).is_none();
    let missed = all
        .iter()
        .copied()
        .find(is_out_of_reach)
        .filter(|missed| stop.is_none_or(|stop| missed.need().0 < stop.need().0));
    let shown = stop.map(|stop| show(cx, snapshot, stop)).transpose()?;
    Ok(match (missed, shown) {
        (Some(missed), _) if missed.pane_to_visit().is_some() => show(cx, snapshot, missed)?,
        (Some(missed), _) => Jumped::Advice(format!(
            "{} is {}, but in no tmux pane that can be reached.",
            missed.full_name(),
            missed.state.phrase()
        )),
        (None, Some(shown)) => shown,
        (None, None) => Jumped::Advice(match snapshot.unreachable().first() {
            Some(why) => format!("It is not known whether an agent is waiting: {why}"),
            None => "No agent is waiting, has failed or is done.".into(),
        }),
    })
}

fn show(cx: &Context, snapshot: &Snapshot, agent: &Agent) -> Result<Jumped> {
    let label = agent.label();
    let pane =
        agent.pane_to_visit().with_context(|| format!("{label} is in no tmux pane that can be reached"))?;
    let jumped = show_pane(cx, snapshot, pane, &label)?;
    if agent.is_asleep() && !cx.dry_run {
        sleep::nudge(&agent.id);
    }
    Ok(jumped)
}

pub(super) fn show_pane(cx: &Context, snapshot: &Snapshot, pane: &Pane, label: &str) -> Result<Jumped> {
    let Some(Ok(server)) = snapshot.servers.get(&pane.at.socket) else {
        bail!("tmux at {} does not answer", pane.at.socket.display())
    };
    if cx.dry_run {
        return Ok(Jumped::Advice(format!("would show {}", pane.label())));
    }
    // From outside tmux, as from a desktop hotkey, whichever terminal is attached is the one meant.
    let is_other_server =
        Inherited::from(&Env::own()).is_some_and(|own| own.server_pid != pane.at.server.pid);
    if tmux::show(server, pane, !is_other_server)? {
        return Ok(Jumped::Shown);
    }
    let attach =
        format!("tmux -S {} attach -t {}", text::word(&pane.at.socket.to_string_lossy()), pane.at.id);
    Ok(Jumped::Advice(match is_other_server {
        true => format!("{label} is on another tmux server; from another terminal, run: {attach}"),
        false => format!("No terminal is attached to the server of {label}; run: {attach}"),
    }))
}

/// tmux would cover the pane with what a key binding prints, so the advice goes to its status line.
pub(super) fn announce(snapshot: &Snapshot, advice: String) -> Jumped {
    match key_binding_server(snapshot).map(|server| tmux::announce(server, &advice)) {
        Some(Ok(())) => Jumped::Announced(advice),
        _ => Jumped::Advice(advice),
    }
}

/// The server whose key binding runs this process. Such a command gets a `TMUX` that names no pane.
fn key_binding_server(snapshot: &Snapshot) -> Option<&Server> {
    let own = Inherited::from(&Env::own()).filter(|own| own.pane.is_none())?;
    let server = snapshot.servers.get(&own.socket)?.as_ref().ok()?;
    let is_ancestor = || process::own_lineage().any(|info| Some(info.id()) == server.process);
    (!server.viewers.is_empty() && is_ancestor()).then_some(server)
}
