//! Turns a hook's team events into records.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::records;
use crate::clients::{TeamEvent, Teams};
use crate::model::team::{Lead, Member, Team};
use crate::observe::discover::identity;
use crate::observe::index::Index;
use crate::observe::teams::evidence::{HookEvidence, PaneScan};
use crate::observe::teams::spawns::{Deletion, PaneSet, SPAWNS, SpawnClaim, Spawns};
use crate::observe::teams::{file, membership};
use crate::sys::process::{Table, Tick};
use crate::sys::store::log::{self, log};
use crate::sys::tmux::{self, Servers};
use crate::sys::{clock, text};

/// The agent whose hook this is.
pub struct Sender<'a> {
    pub client: &'static dyn Teams,
    pub who: Lead,
    pub session: Option<&'a str>,
    /// From its `TMUX`, which is also what the client splits panes by.
    pub socket: Option<PathBuf>,
    pub hook_evidence: &'a dyn Fn() -> Vec<HookEvidence>,
}

impl Sender<'_> {
    /// An unidentified lead may be a different process in each hook, so its session stands in.
    fn key(&self) -> String {
        if self.who.identified {
            self.who.process.key().to_string()
        } else {
            text::digest(self.session.unwrap_or_default())
        }
    }

    fn socket(&self, own_server: bool) -> PathBuf {
        self.socket
            .clone()
            .filter(|_| !own_server)
            .unwrap_or_else(|| self.client.own_server(self.who.process.pid))
    }

    fn update(&self, change: impl FnMut(&mut Spawns)) -> Result<Spawns> {
        records::update_spawns(
            Spawns::new(&self.key(), self.client.name(), &self.who, self.socket(false)),
            change,
        )
    }
}

/// Records one event. Hooks go missing, repeat and overtake each other, and every arm allows for that.
pub fn note(event: &TeamEvent, sender: &Sender) -> Result<()> {
    match event {
        TeamEvent::Created { team } => {
            sender.update(|spawns| spawns.team_names.extend([team.clone()])).map(drop)
        }
        TeamEvent::Spawning { team } => spawning(sender, team),
        TeamEvent::Spawned { call, team, name, pane, own_server } => {
            let socket = sender.socket(*own_server);
            let spawns = sender.update(|spawns| {
                if spawns
                    .claims
                    .iter()
                    .any(|c| (&c.call, &c.name, &c.team, c.pane) == (call, name, team, *pane))
                {
                    return;
                }
                let before = spawns.before.as_ref().filter(|before| before.panes.contains(pane));
                let predated_on = before.and_then(|before| before.server.clone());
                let (call, team, name, socket) = (call.clone(), team.clone(), name.clone(), socket.clone());
                spawns.open = spawns.open.saturating_sub(1);
                spawns.team_names.insert(team.clone());
                spawns.claims.push(SpawnClaim {
                    call,
                    team,
                    name,
                    pane: *pane,
                    socket,
                    made: Tick::now(),
                    predated_on,
                    spent: false,
                });
            })?;
            after_snapshot(sender, &spawns, socket)
        }
        TeamEvent::SpawnedInside { .. } | TeamEvent::SpawnedNothing => {
            let spawns = sender.update(|spawns| spawns.open = spawns.open.saturating_sub(1))?;
            after_snapshot(sender, &spawns, sender.socket(false))
        }
        TeamEvent::Deleted { call, team } => deleted(sender, call, team),
        TeamEvent::ShutdownRequested { to, request } => with_members(sender, |team, member| {
            let is_new = request.is_empty() || !member.requests.contains(request);
            if member.name == *to && team.lead == sender.who && is_new {
                member.requests.push(request.clone());
                member.shutdown = Some(clock::now());
                log!(
                    INFO,
                    "shutdown.requested",
                    team = team.name,
                    name = member.name,
                    pane = member.pane.id,
                    id = identity::of_member(member, &Index::load().unwrap_or_default())
                );
            }
        }),
        TeamEvent::ShutdownRejected { request } => with_members(sender, |team, member| {
            if is_sender(member, sender) {
                member.requests.push(request.clone());
                cancel_shutdown(&team.name, member, "it rejected the request");
            }
        }),
        TeamEvent::Messaged { to } => with_members(sender, |team, member| {
            if to.as_ref().map_or(!is_sender(member, sender), |to| to.eq_ignore_ascii_case(&member.name)) {
                cancel_shutdown(&team.name, member, "it was sent another message");
            }
        }),
        TeamEvent::TeammateIntroduced => admit_sender(sender),
        TeamEvent::Idle { .. } => Ok(()),
    }
}

fn spawning(sender: &Sender, team: &Option<String>) -> Result<()> {
    let has_snapshot = SPAWNS.at(&sender.key()).load().is_some_and(|spawns| spawns.before.is_some());
    let mut snapshot = if has_snapshot { None } else { log::failure("snapshot.failed", snapshot(sender)) };
    sender.update(|spawns| {
        spawns.open += 1;
        spawns.latest = Some(Tick::now());
        spawns.team_names.extend(team.clone());
        if let (None, Some(first)) = (&spawns.before, snapshot.take()) {
            let team = team.as_deref().unwrap_or("-");
            log!(
                INFO,
                "snapshot.before",
                team = team,
                lead = sender.who.process.pid,
                panes = first.panes.len()
            );
            spawns.before = Some(first);
        }
    })?;
    Ok(())
}

fn snapshot(sender: &Sender) -> Result<PaneSet> {
    let socket = sender.socket(false);
    match tmux::list(&socket) {
        Ok(server) => Ok(PaneSet { server: server.process, panes: server.panes.into_keys().collect() }),
        // A lead outside tmux starts its server with its first teammate.
        Err(tmux::Error::NoServer) if sender.socket.is_none() => {
            Ok(PaneSet { server: None, panes: Default::default() })
        }
        Err(error) => Err(unlisted(&socket, &error)),
    }
}

fn unlisted(socket: &Path, error: &tmux::Error) -> anyhow::Error {
    anyhow!("cannot list the panes at {}: {error}", socket.display())
}

/// Admits the panes that there is evidence for, and names the other new ones. After a failure the
/// claim is still on disk, and the watcher takes it up.
fn after_snapshot(sender: &Sender, spawns: &Spawns, socket: PathBuf) -> Result<()> {
    let servers = Servers::ask([&socket]);
    if spawns.claims.is_empty() && matches!(servers.get(&socket), Some(Err(tmux::Error::NoServer))) {
        return Ok(());
    }
    // A claim names its pane, so the spawn need not wait while every process is read.
    let teams = admit(sender, &servers, &socket, None)?;
    let is_new = |pane: &&tmux::Pane| spawns.before.as_ref().is_some_and(|before| !before.holds(pane));
    let unclaimed: Vec<_> =
        servers.panes().filter(is_new).filter(|pane| !membership::is_member(&teams, &pane.at)).collect();
    if !unclaimed.is_empty() {
        let team = spawns.claims.last().map_or("-", |claim| &claim.team);
        records::change_spawns(spawns, |spawns| {
            for pane in unclaimed.iter().filter(|pane| spawns.unclaimed.insert(pane.at.key())) {
                log!(
                    INFO,
                    "pane.unclaimed",
                    team = team,
                    pane = pane.at.id,
                    socket = socket.display(),
                    action = "left alone"
                );
            }
        })?;
    }
    Ok(())
}

/// Admits a teammate during its own hook. Its process is the evidence, and may crash before the watcher looks.
fn admit_sender(sender: &Sender) -> Result<()> {
    let Some(socket) = &sender.socket else { return Ok(()) };
    // A lead's hooks speak for the teammates inside its process.
    if SPAWNS.at(&sender.key()).load().is_some() {
        return Ok(());
    }
    let stored = file::read()?;
    let mut members = stored.teams().iter().flat_map(|team| &team.members);
    if members.any(|member| member.agent.as_ref() == Some(&sender.who.process)) {
        return Ok(());
    }
    admit(sender, &Servers::ask([socket]), socket, Some(&Table::default())).map(drop)
}

/// Returns the teams as they are afterwards. Fails if the server at `socket` did not answer.
fn admit(sender: &Sender, servers: &Servers, socket: &Path, table: Option<&Table>) -> Result<Vec<Team>> {
    if let Some(Err(error)) = servers.get(socket) {
        return Err(unlisted(socket, error));
    }
    let hook_evidence = (sender.hook_evidence)();
    let scan = PaneScan::new(servers, &hook_evidence, table);
    records::update(|teams| {
        records::log_changes(&membership::admit(teams, &scan, &SPAWNS.all()));
        Ok(teams.clone())
    })
}

fn deleted(sender: &Sender, call: &str, name: &str) -> Result<()> {
    let mut is_new = false;
    let spawns = sender.update(|spawns| {
        is_new = call.is_empty() || spawns.deletions.iter().all(|deletion| deletion.call != call);
        if is_new {
            spawns.deletions.push(Deletion { call: call.into(), team: name.into(), at: Tick::now() });
            spawns.before = None;
        }
    })?;
    if !is_new {
        return Ok(());
    }
    log!(INFO, "team.deleted", team = name, lead = spawns.lead.process.pid);
    records::update(|teams| {
        teams
            .iter_mut()
            .filter(|team| team.lead == spawns.lead && team.name == name)
            .for_each(|team| team.deleted = true);
        Ok(())
    })
}

fn is_sender(member: &Member, sender: &Sender) -> bool {
    let in_its_pane =
        || sender.who.process.info().is_some_and(|info| info.lineage().any(|p| member.pane.has_pid(p.pid)));
    member.agent.as_ref().map_or_else(in_its_pane, |agent| *agent == sender.who.process)
}

/// Offers `change` each member of the teams that the sender leads or belongs to.
fn with_members(sender: &Sender, change: impl Fn(&Team, &mut Member)) -> Result<()> {
    records::update(|teams| {
        for team in teams {
            if team.lead == sender.who || team.members.iter().any(|member| is_sender(member, sender)) {
                let mut members = std::mem::take(&mut team.members);
                members.iter_mut().for_each(|member| change(team, member));
                team.members = members;
            }
        }
        Ok(())
    })
}

fn cancel_shutdown(team: &str, member: &mut Member, why: &str) {
    if member.shutdown.take().is_some() {
        log!(
            INFO,
            "shutdown.cancelled",
            team = team,
            name = member.name,
            pane = member.pane.id,
            reason = why,
            id = identity::of_member(member, &Index::load().unwrap_or_default())
        );
    }
}
