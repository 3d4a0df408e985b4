//! Going to a far agent, in a window here that is attached to its tmux server over ssh.

use std::ops::ControlFlow;

use anyhow::{Context as _, Result};

use super::far::Far;
use super::overview::{self, FarScreens};
use super::route::Router;
use crate::api::context::Context;
use crate::api::{Host, Options, jump, local};
use crate::engine::far_hosts::KnownHost;
use crate::model::action::{Jump, Target};
use crate::model::id::AgentId;
use crate::model::outcome::Jumped;
use crate::model::question::{Explain, Status};
use crate::model::state::State;
use crate::observe::snapshot::{Query, Snapshot};
use crate::sys::process::Env;
use crate::sys::refusal::{Refusal, refusal};
use crate::sys::tmux::{self, Capture, Pane, PaneCommand, Placement, Window};
use crate::sys::{ssh, text};

/// Marks the pane that is attached to one server of one host. After a space comes the agent that it was last to show.
const OPTION: &str = "@supervise_attached_to";

pub fn run(hosts: &[Far], action: &Jump, options: Options) -> Result<Jumped, Refusal> {
    let mut listener = |_| ControlFlow::Continue(());
    let cx = Context::new(options, &mut listener);
    let target = action.target.clone().or_else(|| next(&cx, hosts, options));
    let found = target.as_ref().map(|target| Router::new(hosts, false, false).find(target)).transpose()?;
    let Some((Some(n), target)) = found else {
        return local().request_with(Jump { target, ..*action }, options);
    };
    Ok(match show(&cx, &hosts[n], target, options)? {
        Jumped::Advice(advice) if action.announce && !cx.dry_run => jump::announce(&cx.look(), advice),
        jumped => jumped,
    })
}

fn marks(snapshot: &Snapshot) -> impl Iterator<Item = (&Pane, String)> {
    let live: Vec<&Pane> = snapshot.servers.panes().filter(|pane| pane.process.is_some()).collect();
    let marks = tmux::capture(&live, Capture::Option(OPTION));
    live.into_iter().zip(marks).filter_map(|(pane, mark)| Some((pane, mark?)))
}

/// The agent that most needs a person, or the one after that which is being shown. `None` if all of those are here.
fn next(cx: &Context, hosts: &[Far], options: Options) -> Option<Target> {
    let all = overview::of_all(hosts, &Status::default(), options, &FarScreens::default()).ok()?;
    let needy = [State::Waiting, State::Error, State::Done].into_iter().flat_map(|state| all.in_state(state));
    let mut stops: Vec<_> = needy
        .map(|agent| &agent.entry)
        .filter(|agent| agent.host.is_some() || agent.pane.is_some())
        .collect();
    stops.iter().find(|agent| agent.host.is_some())?;
    stops.sort_by_key(|agent| (agent.state, agent.since));
    let snapshot = cx.look();
    let shown = marks(&snapshot)
        .filter(|(pane, _)| snapshot.servers.is_current(pane))
        .map(|(_, mark)| mark)
        .collect::<Vec<_>>();
    let is_shown = |id: &AgentId| match snapshot.by_id(id) {
        Some(agent) => agent.pane_to_visit().is_some_and(|pane| snapshot.servers.is_current(pane)),
        None => shown.iter().any(|mark| mark.ends_with(id.as_str())),
    };
    let next = stops.iter().rposition(|agent| is_shown(&agent.id)).map_or(0, |here| (here + 1) % stops.len());
    Some(Target::Id { id: stops[next].id.clone() })
}

fn show(cx: &Context, far: &Far, target: Target, options: Options) -> Result<Jumped> {
    let (name, host): (_, &dyn Host) = (&far.name, far);
    let explained = host.request_with(Explain { target }, options)?;
    let (id, label) = (explained.agent.id, explained.label);
    let _ = far.look();
    let agents = KnownHost::load(name).overview.map(|overview| overview.agents).unwrap_or_default();
    let entry = agents.into_iter().map(|agent| agent.entry).find(|entry| entry.id == id);
    let place = entry
        .and_then(|entry| entry.answer_in.map(|at| (at.socket, at.pane)).or(entry.socket.zip(entry.pane)));
    let (socket, far_pane) =
        place.with_context(|| format!("{label} is in no tmux pane that can be reached"))?;
    if cx.dry_run {
        return Ok(Jumped::Advice(format!("would show {label} in a window that is attached to {name}")));
    }

    let (snapshot, mark) = (cx.look(), text::digest(format!("{name} {socket}")));
    let set_mark = PaneCommand::Set { option: OPTION, value: Some(format!("{mark} {id}")) };
    if let Some((pane, _)) = marks(&snapshot).find(|(_, found)| found.starts_with(&mark)) {
        tmux::perform(&[(pane, set_mark)]);
        host.request_with(Jump { target: Some(Target::Id { id }), announce: false }, options)?;
        return jump::show_pane(cx, &snapshot, pane, &label);
    }

    let attach = format!(
        "env {}=1 tmux -u -S {} select-window -t {far_pane} ';' select-pane -t {far_pane} ';' attach -t {far_pane}",
        tmux::NESTED,
        text::quote(&socket)
    );
    // The window's ssh must be the one on our PATH, and ask our key agent.
    let own = Env::own().only(|name| ["PATH", "SSH_AUTH_SOCK"].contains(&name));
    let settings = own.iter().map(|(name, value)| format!("{name}={value}"));
    let command: Vec<String> =
        ["env".into()].into_iter().chain(settings).chain(ssh::in_terminal(name, &attach)).collect();
    let window = Window { name, folder: "/", command: &command };
    let (own_socket, id) = tmux::open(&window, &Placement::Here)?;
    let snapshot = cx.snapshot(Query { sockets: std::slice::from_ref(&own_socket), ..Query::default() });
    let pane = snapshot.servers.panes().find(|pane| pane.at.id == id && pane.at.socket == own_socket);
    let pane = pane.with_context(|| {
        refusal!("ssh to {name} ended at once").hint(format!("run `ssh -t {name} tmux attach` to see why"))
    })?;
    tmux::perform(&[(pane, set_mark)]);
    jump::show_pane(cx, &snapshot, pane, &label)
}
