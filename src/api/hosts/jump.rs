//! Going to a far agent, in a window here that is attached to its tmux server over ssh.

use std::ops::ControlFlow;

use anyhow::{Context as _, Result};

use super::far::Far;
use super::overview::{self, FarScreens};
use super::route::Router;
use crate::api::context::Context;
use crate::api::{Host, Options, jump, local};
use crate::engine::far_hosts::Known;
use crate::model::action::{Jump, Target};
use crate::model::outcome::Jumped;
use crate::model::question::{Explain, Status};
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::observe::snapshot::Query;
use crate::sys::tmux::{self, Action, Capture, Pane, Placement, Window};
use crate::sys::{ssh, text};

/// Marks the pane that is attached to one server of one host.
const OPTION: &str = "@supervise_attached_to";

pub fn run(hosts: &[Far], action: &Jump, options: Options) -> Result<Jumped, Refusal> {
    let target = action.target.clone().or_else(|| most_urgent_if_far(hosts, options));
    let found = target.map(|target| Router::new(hosts, false).find(&target)).transpose()?;
    let Some((Some(n), target)) = found else { return local().request_with(action.clone(), options) };
    let mut listener = |_| ControlFlow::Continue(());
    let cx = Context::new(options, &mut listener);
    Ok(match show(&cx, &hosts[n], target, options)? {
        Jumped::Advice(advice) if action.announce && !cx.dry_run => jump::announce(&cx.look(), advice),
        jumped => jumped,
    })
}

/// Among equals, an agent on this machine comes first.
fn most_urgent_if_far(hosts: &[Far], options: Options) -> Option<Target> {
    let all = overview::of_all(hosts, &Status::default(), options, &FarScreens::default()).ok()?;
    let needy = [State::Waiting, State::Error, State::Done].into_iter().flat_map(|state| all.in_state(state));
    let first =
        &needy.min_by_key(|agent| (agent.entry.state, agent.entry.host.is_some(), agent.entry.since))?.entry;
    first.host.is_some().then(|| Target::Id { id: first.id.clone() })
}

fn show(cx: &Context, far: &Far, target: Target, options: Options) -> Result<Jumped> {
    let (name, host): (_, &dyn Host) = (&far.name, far);
    let explained = host.request_with(Explain { target }, options)?;
    let (id, label) = (explained.agent.id, explained.label);
    let _ = far.look();
    let agents = Known::load(name).overview.map(|overview| overview.agents).unwrap_or_default();
    let entry = agents.into_iter().map(|agent| agent.entry).find(|entry| entry.id == id);
    let place = entry
        .and_then(|entry| entry.answer_in.map(|at| (at.socket, at.pane)).or(entry.socket.zip(entry.pane)));
    let (socket, far_pane) =
        place.with_context(|| format!("{label} is in no tmux pane that can be reached"))?;
    if cx.dry_run {
        return Ok(Jumped::Advice(format!("would show {label} in a window that is attached to {name}")));
    }

    let (snapshot, mark) = (cx.look(), text::digest(format!("{name} {socket}")));
    let live: Vec<&Pane> = snapshot.servers.panes().filter(|pane| pane.process.is_some()).collect();
    let marks = tmux::capture(&live, Capture::Option(OPTION));
    if let Some((pane, _)) = live.iter().zip(marks).find(|(_, found)| found.as_ref() == Some(&mark)) {
        host.request_with(Jump { target: Some(Target::Id { id }), announce: false }, options)?;
        return jump::show_pane(cx, &snapshot, pane, &label);
    }

    let attach = format!(
        "tmux -u -S {} select-window -t {far_pane} ';' select-pane -t {far_pane} ';' attach -t {far_pane}",
        text::quote(&socket)
    );
    let window = Window {
        name,
        folder: "/",
        command: &ssh::in_terminal(name, &attach),
        withheld: &crate::clients::SESSION_VARIABLES,
    };
    let (own_socket, id) = tmux::open(&window, &Placement::Here)?;
    let snapshot = cx.snapshot(Query { sockets: std::slice::from_ref(&own_socket), ..Query::default() });
    let pane = snapshot.servers.panes().find(|pane| pane.at.id == id && pane.at.socket == own_socket);
    let pane = pane.with_context(|| {
        format!("ssh to {name} ended at once\nhint: run `ssh -t {name} tmux attach` to see why")
    })?;
    tmux::perform(&[(pane, Action::Set { option: OPTION, value: Some(mark) })]);
    jump::show_pane(cx, &snapshot, pane, &label)
}
