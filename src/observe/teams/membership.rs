//! Works out what the teams are now: who has joined, who has left, whose pane has moved on.

use std::collections::HashSet;
use std::time::Duration;

use super::evidence::{Candidate, PaneScan};
use super::spawns::{Claim, STARTUP, Spawns};
use crate::model::process::NamedProcess;
use crate::model::team::{Exit, Lead, Member, Team};
use crate::observe::hook_record::HookRecord;
use crate::observe::processes::descendants::Descendants;
use crate::observe::processes::occupancy::{self, Hold, Occupant, Use};
use crate::sys::clock;
use crate::sys::process::{self, Life, ProcessId, Table, Tick, kind};
use crate::sys::tmux::{Found, Pane, PaneRef};

/// How long after its last hook a teammate has still "just" left.
const JUST_NOW: Duration = Duration::from_secs(10);

pub struct Change {
    pub event: &'static str,
    pub team: String,
    pub member: Member,
    pub why: String,
}

impl Change {
    fn new(event: &'static str, team: &str, member: &Member, why: &str) -> Self {
        Self { event, team: team.into(), member: member.clone(), why: why.into() }
    }
}

pub fn is_member(teams: &[Team], pane: &Pane) -> bool {
    teams.iter().flat_map(|team| &team.members).any(|member| member.pane.is(&pane.at))
}

/// Brings `teams` up to date, and says what changed.
/// `watched` holds the processes that the caller knows to have been alive until a moment ago.
pub fn update(
    teams: &mut Vec<Team>,
    spawns: &[Spawns],
    scan: &PaneScan,
    table: &Table,
    watched: &HashSet<ProcessId>,
) -> Vec<Change> {
    let mut changes = admit(teams, scan, spawns);
    for Team { name, members, lead, generation, deleted } in teams {
        // The hook may have been cut off between noting the deletion and marking the team.
        *deleted |= spawns
            .iter()
            .any(|spawns| spawns.lead == *lead && spawns.generation(name, Tick::now()).0 > *generation);
        members.retain_mut(|member| review(name, member, scan, table, watched, &mut changes));
    }
    changes
}

/// Whether nothing more can come of a lead's record.
pub fn is_finished(spawns: &Spawns, teams: &[Team], scan: &PaneScan) -> bool {
    let is_pending = |claim: &Claim| {
        let is_answered = !matches!(scan.servers.get(&claim.socket), Some(Err(error)) if *error != crate::sys::tmux::Error::NoServer);
        // A claim made since the panes were listed has not had its chance yet.
        !claim.spent
            && spawns.lead.process.is_local()
            && (!is_answered || claim.made.elapsed() < Duration::from_secs(5))
    };
    let is_over =
        spawns.lead.process.is_gone() && (spawns.lead.identified || spawns.began.elapsed() > 60 * STARTUP);
    is_over
        && !spawns.is_expecting()
        && !spawns.claims.iter().any(is_pending)
        && !teams.iter().any(|team| team.lead == spawns.lead)
}

/// Whether `pane` can be the one that `claim` named, and not a later one under its id.
pub fn names(claim: &Claim, pane: &PaneRef) -> bool {
    claim.pane == pane.id
        && claim.socket == pane.socket
        && pane.pane_start.unwrap_or(pane.server.start) <= claim.made
}

/// Adds the panes that there is evidence for. Being new is no evidence.
pub fn admit(teams: &mut Vec<Team>, scan: &PaneScan, all_spawns: &[Spawns]) -> Vec<Change> {
    let mut changes = Vec::new();
    let candidates = scan.candidates(|pane| !is_member(teams, pane));
    // A claim is for one process in its pane. If a member has been that one, any other came by a respawn.
    let members: Vec<Member> = teams.iter().flat_map(|team| team.members.clone()).collect();
    let is_answered = |claim: &Claim| {
        members
            .iter()
            .any(|member| member.agent.is_some() && member.name == claim.name && names(claim, &member.pane))
    };
    let mut join = |lead: &Lead, team: &str, pane: &Pane, member: Member, why: &str| {
        if is_member(teams, pane) {
            return;
        }
        let spawns = all_spawns.iter().find(|spawns| spawns.lead == *lead);
        let born = member.pane.pane_start.unwrap_or(member.joined);
        let (generation, deleted) = spawns.map_or((0, false), |spawns| spawns.generation(team, born));
        changes.push(Change::new("member.joined", team, &member, why));
        match teams
            .iter_mut()
            .find(|known| (&known.lead, &*known.name, known.generation) == (lead, team, generation))
        {
            Some(known) => known.members.push(member),
            None => teams.push(Team {
                name: team.into(),
                lead: lead.clone(),
                generation,
                deleted,
                members: vec![member],
            }),
        }
    };
    for spawns in all_spawns.iter().filter(|spawns| spawns.lead.process.is_local()) {
        for claim in spawns.claims.iter().filter(|claim| !claim.spent && !is_answered(claim)) {
            let server = scan.servers.get(&claim.socket).and_then(|answer| answer.as_ref().ok());
            let Some(pane) = server.and_then(|server| server.panes.get(&claim.pane)) else { continue };
            let speaks_up = candidates.iter().any(|s| {
                let is_this_leads = s.lead_session.is_none()
                    || scan.lead_of(s, all_spawns).is_some_and(|lead| lead.process == spawns.lead.process);
                s.pane.at == pane.at && (&s.team, &s.name) == (&claim.team, &claim.name) && is_this_leads
            });
            if names(claim, &pane.at) && (speaks_up || is_newcomer(pane, claim, &spawns.lead)) {
                let guest = !is_newcomer(pane, claim, &spawns.lead) && has_shell(pane);
                let member = Member { guest, ..Member::new(&claim.name, pane.at.clone(), None, claim.made) };
                join(&spawns.lead, &claim.team, pane, member, "the spawn's response names the pane");
            }
        }
    }
    for candidate in &candidates {
        if let Some(lead) = scan.lead_of(candidate, all_spawns) {
            let lead = Lead { process: lead.process.clone(), identified: true };
            let member = Member::new(
                &candidate.name,
                candidate.pane.at.clone(),
                Some(candidate.agent.clone()),
                candidate.agent.start,
            );
            let member = Member {
                guest: is_guest(candidate, &lead, all_spawns),
                under_shell: has_shell(candidate.pane),
                ..member
            };
            join(&lead, &candidate.team, candidate.pane, member, "its process is tied to this lead");
        }
    }
    for member in teams.iter_mut().flat_map(|team| &mut team.members).filter(|member| member.agent.is_none())
    {
        member.agent = find_agent(member, scan);
        member.under_shell = member.agent.as_ref().is_some_and(ProcessId::is_alive)
            && matches!(scan.servers.find(&member.pane), Found::Same(pane) if has_shell(pane));
    }
    for member in
        teams.iter_mut().flat_map(|team| &mut team.members).filter(|member| member.launchers.is_none())
    {
        let agent = member.agent.as_ref().and_then(ProcessId::info);
        member.launchers = agent.map(|agent| occupancy::launchers(&agent, &member.pane));
    }
    changes
}

pub fn has_shell(pane: &Pane) -> bool {
    pane.process.as_ref().is_some_and(|first| kind::is_interactive_shell(&process::argv(first.pid)))
}

/// Whether a teammate was started in a shell that had not just been opened for it.
fn is_guest(candidate: &Candidate, lead: &Lead, all_spawns: &[Spawns]) -> bool {
    let pane = candidate.pane;
    let is_known = |spawns: &Spawns| {
        spawns.lead == *lead && spawns.before.as_ref().is_some_and(|before| before.holds(pane))
            || spawns.claims.iter().any(|claim| claim.spent && names(claim, &pane.at))
    };
    let is_old = |born: Tick| born < lead.process.start || born.plus(STARTUP) < candidate.agent.start;
    has_shell(pane) && (pane.at.pane_start.is_none_or(is_old) || all_spawns.iter().any(is_known))
}

/// Whether nothing says that the pane was there before the spawn.
fn is_newcomer(pane: &Pane, claim: &Claim, lead: &Lead) -> bool {
    let holds_lead =
        || lead.process.info().is_some_and(|info| info.lineage().any(|p| p.pid == pane.at.pane_pid));
    // A dead pane has no birth time left, so only a fresh claim can speak for it.
    let is_young = pane.at.pane_start.map_or(claim.made.elapsed() < Duration::from_secs(5), |born| {
        !lead.identified || born >= lead.process.start
    });
    claim.predated_on.as_ref() != Some(&pane.at.server) && is_young && !holds_lead()
}

/// The teammate's own process, which may start well after its pane.
fn find_agent(member: &Member, scan: &PaneScan) -> Option<ProcessId> {
    let by_hook = scan
        .hook_evidence
        .iter()
        .filter(|evidence| evidence.ran_in(&member.pane))
        .map(|evidence| evidence.process.clone());
    let fronts = scan.fronts.iter().filter(|(pane, front)| pane.at.is(&member.pane) && front.is_agent());
    let all = by_hook.chain(fronts.map(|(_, front)| front.info.id()));
    all.filter(|agent| agent.start <= member.joined.plus(STARTUP)).min_by_key(|agent| agent.start)
}

/// Notes a member's exit, or the loss of its pane. False once nothing of it is left to track.
fn review(
    team: &str,
    member: &mut Member,
    scan: &PaneScan,
    table: &Table,
    watched: &HashSet<ProcessId>,
    changes: &mut Vec<Change>,
) -> bool {
    let found = scan.servers.find(&member.pane);
    let life = match (&member.agent, &found) {
        // Its end is noted even so: the time of it is what ties its orphaned children to it.
        (Some(agent), Found::Unknown(_)) if watched.contains(agent) && member.exit.is_none() => agent.life(),
        (_, Found::Unknown(_)) => return true,
        (Some(agent), _) => agent.life(),
        (None, _) if member.pane.process().is_some() => Life::Alive,
        (None, _) => Life::Gone,
    };
    if life == Life::Gone && member.exit.is_none() {
        let Some(exit) = how_it_left(member, &found, watched) else { return true };
        member.exit = Some(exit);
        changes.push(Change::new(
            "member.exited",
            team,
            member,
            if exit.clean.is_some() { "clean exit" } else { "its process is gone" },
        ));
    }
    let lost = match found {
        Found::Unknown(_) => return true,
        Found::Same(_) if life != Life::Gone || member.released => None,
        Found::Same(pane) => match occupancy::examine(&Occupant::from(&*member), pane, table).0 {
            // A prompt runs short-lived helpers, which are nobody's work.
            Use::Taken { why, since }
                if since.is_none_or(|since| since.elapsed() > Duration::from_secs(2)) =>
            {
                Some(why)
            }
            _ => None,
        },
        Found::Respawned => Some("its pane was respawned".into()),
        _ => Some("its pane is gone".into()),
    };
    if lost.is_none() && !member.released {
        return true;
    }
    let why = lost.unwrap_or_else(|| "its last process is gone".into());
    let hold = if matches!(found, Found::Gone) { Hold::Closed } else { Hold::Shared };
    let occupant = Occupant::from(&*member);
    let remains = life != Life::Gone
        || table.has_failed()
        || !occupant.recorded().is_empty()
        || !occupancy::leftovers(&occupant, hold, None, table).is_empty();
    if !remains {
        // No stop will come to name what it is suspected of having left.
        let file = member.agent.as_ref().and_then(Descendants::load);
        let why = match file.map(|file| file.left_running(table)).filter(|left| !left.is_empty()) {
            Some(left) => {
                format!("{why}; left running, and may be the agent's: {}", NamedProcess::list(&left))
            }
            None => why,
        };
        changes.push(Change::new("member.retired", team, member, &why));
    } else if !std::mem::replace(&mut member.released, true) {
        changes.push(Change::new("member.released", team, member, &why));
    }
    remains
}

/// `None` while tmux has yet to notice the exit, and so cannot say how it went.
fn how_it_left(member: &Member, found: &Found, watched: &HashSet<ProcessId>) -> Option<Exit> {
    let was_watched = member.agent.as_ref().is_some_and(|agent| watched.contains(agent));
    // Its last hook may have run after the snapshot read its record.
    let ended = member.agent.as_ref().and_then(HookRecord::load).and_then(|record| record.state.ended);
    let said_goodbye = ended.is_some_and(|at| clock::since(at) < JUST_NOW);
    let is_clean = match found {
        Found::Same(pane) if pane.process.is_some() && member.pane.process().is_none() => return None,
        Found::Same(pane) if pane.viewed || pane.in_mode => false,
        Found::Same(pane) if pane.process.is_none() => {
            (was_watched || said_goodbye) && pane.final_status() == Some(0)
        }
        Found::Same(_) => said_goodbye,
        _ => false,
    };
    Some(Exit { witnessed: (was_watched || said_goodbye).then(Tick::now), clean: is_clean.then(clock::now) })
}
