//! What an agent would lose by sleeping. Whatever cannot be ruled out keeps it awake.

use crate::engine::channel::{self, Sight};
use crate::engine::queue::Spool;
use crate::engine::{leftovers, recovery};
use crate::model::activity::Activity;
use crate::model::screen::Input;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::presence;
use crate::observe::processes::descendants::Descendants;
use crate::observe::processes::occupancy::{self, Occupant, Use};
use crate::observe::processes::sparing;
use crate::observe::snapshot::Snapshot;
use crate::sys::process::{self, Env, Info, ProcessId, Table, kind, measure, shell};
use crate::sys::refusal::Refusal;
use crate::sys::text;
use crate::sys::tmux::Pane;

/// An agent that would lose nothing.
pub struct Drowsy {
    /// It has the agent's secrets.
    pub env: Env,
    /// The script that gives the user a shell again.
    pub shell: Option<String>,
    /// The bytes that are its own and its servers'.
    pub memory: u64,
}

/// What keeps it awake, as far as the snapshot shows.
pub fn at_a_glance(snapshot: &Snapshot, agent: &Agent) -> Option<String> {
    // Alerts keep a secretary at work, and to wait for their end would not help.
    if agent.secretary && !agent.is_asleep() {
        return Some("it is the secretary".into());
    }
    if !matches!(agent.state, State::Idle | State::Done) {
        return Some(format!("it is {}", agent.state.phrase()));
    }
    let is_under_daemon =
        || agent.instance().is_some_and(|instance| agent.client.leaves_work_to_daemon(&instance));
    let Some(pane) = &agent.pane else { return Some("it is in no pane that can be reached".into()) };
    let why = match agent.hooks() {
        _ if agent.teammate().is_some() => "it is a teammate",
        _ if channel::has_helpers(agent, snapshot) => "it has teammates or subagents",
        _ if agent.kept => "it is kept",
        _ if agent.hosting.is_some() || is_under_daemon() => {
            "its conversation runs under its client's daemon"
        }
        _ if agent.profile.limit.is_some() => "it waits for a usage limit to be reset",
        _ if agent.is_suspended() => "it is suspended",
        _ if !agent.health.ports.is_empty() || !agent.health.servers.is_empty() => "it runs a server",
        Some(hooks) if hooks.has_schedule == Some(true) => SCHEDULED,
        _ if pane.viewed || pane.in_mode || presence::is_at_terminal(&snapshot.servers, pane) => {
            "a person is in its pane"
        }
        _ if pane.input_off => "its pane has its input switched off",
        _ if !Spool::of(&agent.id).is_empty() => "a message is queued for it",
        _ => return None,
    };
    Some(why.into())
}

const SCHEDULED: &str = "it has a scheduled prompt";

pub fn check(snapshot: &Snapshot, agent: &Agent, spare: &[String], table: &Table) -> Result<Drowsy, String> {
    at_a_glance(snapshot, agent).map_or(Ok(()), Err)?;
    let root = agent.process.as_ref().and_then(ProcessId::info).filter(|_| !table.has_failed());
    let (root, pane) = root.zip(agent.pane.as_ref()).ok_or("its process cannot be seen")?;
    let launchers = launchers(agent, &root, pane, table)?;
    let servers = servers(agent, &root, spare, table)?;
    // Only the end of a turn tells of schedules, and they outlast a resume.
    if agent.hooks().is_none_or(|hooks| hooks.has_schedule.is_none())
        && agent.transcript().is_some_and(|(_, file)| agent.client.may_have_scheduled(&file))
    {
        return Err("it may have a scheduled prompt".into());
    }
    let envs = launchers.iter().rev().chain([&root]).filter_map(|info| Env::read(info.pid)).collect();
    let env = recovery::check_exact(snapshot, &agent.id, envs)
        .map_err(|error| format!("it could not come back just as it is: {}", Refusal::of(&error).what))?;
    let memory =
        launchers.iter().chain(&servers).chain([&root]).map(|info| measure::own_memory(info.pid)).sum();
    check_screen(snapshot, agent, &root.id())?;
    Ok(Drowsy { env, shell: pane.process.as_ref().and_then(shell::script_for), memory })
}

fn check_screen(snapshot: &Snapshot, agent: &Agent, process: &ProcessId) -> Result<(), &'static str> {
    let sight = Sight::of(agent, snapshot);
    let (screen, told) =
        (sight.screen(), agent.client.protocol().and_then(|protocol| protocol.has_draft(process)));
    match &screen.activity {
        _ if !sight.facts.pane.is_reached => Err("its pane cannot be read"),
        _ if sight.facts.pane.has_unread_input => Err("it has keys still to read"),
        Some(Activity::Working | Activity::Background) => Err("its screen shows work under way"),
        Some(shown) if shown.is_waiting() => Err("it shows a dialog"),
        _ if screen.has_draft() || screen.has_stash || told == Some(true) => Err("it holds a draft"),
        // A short pane hides the box. In any other, something is open in its place.
        _ if screen.input == Input::Absent && !(told == Some(false) && sight.facts.pane.is_short) => {
            Err("its pane shows no input box")
        }
        _ => Ok(()),
    }
}

/// The programs between its pane and it. It fails if anything in the pane is not there for the agent alone.
fn launchers(agent: &Agent, root: &Info, pane: &Pane, table: &Table) -> Result<Vec<Info>, String> {
    let occupant = Occupant {
        launchers: occupancy::launchers(root, &pane.at),
        ..Occupant::guest(agent.at.clone(), Some(root.id()))
    };
    match occupancy::examine(&occupant, pane, table).0 {
        Use::Agent => {}
        Use::Taken { why, .. } => return Err(why),
        Use::BareShell(_) | Use::Remains | Use::Launcher => {
            return Err("it is not at the front of its pane".into());
        }
    }
    let launchers: Vec<Info> = occupant.launchers.iter().filter_map(|named| named.process.info()).collect();
    let is_its =
        |info: &Info| info.pid == root.pid || launchers.iter().any(|launcher| launcher.pid == info.pid);
    let mut beside = launchers
        .iter()
        .chain(&pane.process)
        .filter(|above| above.pid != root.pid)
        .flat_map(|above| table.children(above.pid));
    if let Some(other) = beside.find(|info| !is_its(info)) {
        return Err(format!("{} (pid {}) runs in its pane", other.name, other.pid));
    }
    let goes_on = |info: &&Info| {
        let argv = process::argv(info.pid);
        kind::is_shell(&argv)
            && kind::is_wrapper(&argv)
            && shell::script_for(info).is_none()
            && argv.iter().any(|word| word.trim().contains([';', '\n', '|']) || word.contains("&&"))
    };
    match launchers.iter().find(goes_on) {
        Some(_) => Err("the command line that started it may have more to do".into()),
        None => Ok(launchers),
    }
}

/// What its client will start again by itself. It fails if it runs anything else, other than what a stop spares.
fn servers(agent: &Agent, root: &Info, spare: &[String], table: &Table) -> Result<Vec<Info>, String> {
    let own_name = Info::of(std::process::id()).map(|info| info.name);
    let is_spared = |info: &Info| info.is_detached() && sparing::by_kind(info, spare).is_some();
    let tops = [table.children(root.pid).to_vec(), Descendants::living_of(&root.id())].concat();
    let all = table.descend(tops, |info| Some(&info.name) != own_name.as_ref() && !is_spared(info));

    let is_idle_shell = |info: &Info| {
        let argv = process::argv(info.pid);
        info.parent == root.pid && kind::is_interactive_shell(&argv) && table.children(info.pid).is_empty()
    };
    let serving: Vec<Info> = all
        .iter()
        .filter(|info| leftovers::serves(info, &root.id(), agent.client) || is_idle_shell(info))
        .cloned()
        .collect();
    // A job that a server has given a session of its own would not be started again.
    let servers =
        table.descend(serving.clone(), |info| serving.iter().any(|server| server.session == info.session));
    let listeners = measure::listeners(&all.iter().map(|info| info.pid).collect::<Vec<_>>());
    if let Some(port) = listeners.values().flatten().next() {
        return Err(format!("it runs a server on port {port}"));
    }
    match all.iter().find(|info| servers.iter().all(|server| server.pid != info.pid) && info.id().is_alive())
    {
        Some(other) => Err(format!("it runs {} (pid {})", other.name, other.pid)),
        None => Ok(servers),
    }
}

/// How much the idle agents would give back, in words. `None` if none could sleep.
pub fn savings(snapshot: &Snapshot, spare: &[String]) -> Option<String> {
    let table = Table::default();
    let sizes: Vec<u64> = snapshot
        .agents
        .iter()
        .filter_map(|agent| Some(check(snapshot, agent, spare, &table).ok()?.memory))
        .collect();
    let (size, count) = (text::size(sizes.iter().sum()), text::count(sizes.len(), "idle agent"));
    (!sizes.is_empty()).then(|| format!("`supervise sleep --idle 0s` would give back {size} from {count}"))
}
