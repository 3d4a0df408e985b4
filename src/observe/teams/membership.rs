//! Works out what the teams are now: who has joined, who has left, whose pane has moved on.

use std::collections::HashSet;
use std::time::Duration;

use super::evidence::{PaneScan, PossibleTeammate};
use super::rules::{self, Admission, ClaimFacts, ExitFacts, FRESH_CLAIM, PaneAfterExit, TieFacts};
use super::spawns::{SpawnClaim, Spawns};
use crate::model::process::NamedProcess;
use crate::model::team::{Lead, Member, STARTUP, Team, TeammateExit};
use crate::observe::hook_record::HOOK_RECORDS;
use crate::observe::processes::descendants::Descendants;
use crate::observe::processes::occupancy::{self, Hold, Occupant, Use};
use crate::sys::clock;
use crate::sys::process::{self, Info, Life, ProcessId, Table, Tick, kind};
use crate::sys::tmux::{Found, Pane, PaneRef};

/// How long after its last hook a teammate has still "just" left.
const JUST_NOW: Duration = Duration::from_secs(10);

pub struct MemberChange {
    pub event: &'static str,
    pub team: String,
    pub member: Member,
    pub why: String,
}

impl MemberChange {
    fn new(event: &'static str, team: &str, member: &Member, why: &str) -> Self {
        Self { event, team: team.into(), member: member.clone(), why: why.into() }
    }
}

pub fn is_member(teams: &[Team], pane: &PaneRef) -> bool {
    teams.iter().flat_map(|team| &team.members).any(|member| member.pane.is(pane))
}

/// Brings `teams` up to date, and says what changed.
/// `watched` holds the processes that the caller knows to have been alive until a moment ago.
pub fn update(
    teams: &mut Vec<Team>,
    spawns: &[Spawns],
    scan: &PaneScan,
    table: &Table,
    watched: &HashSet<ProcessId>,
) -> Vec<MemberChange> {
    let mut changes = admit(teams, scan, spawns);
    for Team { name, members, lead, generation, deleted, .. } in teams {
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
    let is_pending = |claim: &SpawnClaim| {
        let is_answered = !matches!(scan.servers.get(&claim.socket), Some(Err(error)) if *error != crate::sys::tmux::Error::NoServer);
        // A claim made since the panes were listed has not had its chance yet.
        !claim.spent && spawns.lead.process.is_local() && (!is_answered || claim.made.elapsed() < FRESH_CLAIM)
    };
    let is_over =
        spawns.lead.process.is_gone() && (spawns.lead.identified || spawns.began.elapsed() > 60 * STARTUP);
    is_over
        && !spawns.is_expecting()
        && !spawns.claims.iter().any(is_pending)
        && !teams.iter().any(|team| team.lead == spawns.lead)
}

/// Whether `pane` can be the one that `claim` named, and not a later one under its id.
pub fn names(claim: &SpawnClaim, pane: &PaneRef) -> bool {
    claim.pane == pane.id
        && claim.socket == pane.socket
        && pane.pane_start.unwrap_or(pane.server.start) <= claim.made
}

/// A pane that there is evidence for.
struct Newcomer<'a> {
    client: &'a str,
    lead: Lead,
    team: &'a str,
    member: Member,
    why: &'static str,
}

/// Adds the panes that there is evidence for. Being new is no evidence.
pub fn admit(teams: &mut Vec<Team>, scan: &PaneScan, spawns: &[Spawns]) -> Vec<MemberChange> {
    let candidates = scan.candidates(|pane| !is_member(teams, &pane.at));
    let mut newcomers = claimed(teams, scan, spawns, &candidates);
    newcomers.extend(candidates.iter().filter_map(|candidate| tied(candidate, scan, spawns)));
    let changes = newcomers.into_iter().filter_map(|newcomer| join(teams, spawns, newcomer)).collect();
    for member in teams.iter_mut().flat_map(|team| &mut team.members) {
        if member.agent.is_none() {
            member.agent = find_agent(member, scan);
            member.under_shell = member.agent.as_ref().is_some_and(ProcessId::is_alive)
                && matches!(scan.servers.find(&member.pane), Found::Same(pane) if has_shell(pane));
        }
        if member.launchers.is_none() {
            let agent = member.agent.as_ref().and_then(ProcessId::info);
            member.launchers = agent.map(|agent| occupancy::launchers(&agent, &member.pane));
        }
    }
    changes
}

/// The panes that the responses of spawns have named.
fn claimed<'a>(
    teams: &[Team],
    scan: &PaneScan,
    all_spawns: &'a [Spawns],
    candidates: &[PossibleTeammate],
) -> Vec<Newcomer<'a>> {
    // A claim is for one process in its pane. If a member has been that one, any other came by a respawn.
    let is_answered = |claim: &SpawnClaim| {
        let mut members = teams.iter().flat_map(|team| &team.members);
        members
            .any(|member| member.agent.is_some() && member.name == claim.name && names(claim, &member.pane))
    };
    let admit = |(spawns, claim): (&'a Spawns, &'a SpawnClaim)| {
        let server = scan.servers.get(&claim.socket)?.as_ref().ok()?;
        let pane = server.panes.get(&claim.pane).filter(|pane| names(claim, &pane.at))?;
        let lead = &spawns.lead;
        let is_its_teammate = |found: &PossibleTeammate| {
            let is_this_leads = || {
                found.lead_session.is_none()
                    || scan.lead_of(found, all_spawns).is_some_and(|found| found.process == lead.process)
            };
            found.pane.at == pane.at
                && found.team == claim.team
                && found.name == claim.name
                && is_this_leads()
        };
        let mut above_lead = lead.process.info().into_iter().flat_map(Info::lineage);
        let admission = rules::admit_by_claim(ClaimFacts {
            claim_age: claim.made.elapsed(),
            pane_born: pane.at.pane_start,
            lead_started: lead.identified.then_some(lead.process.start),
            was_listed_before_spawn: claim.predated_on.as_ref() == Some(&pane.at.server),
            holds_lead: above_lead.any(|info| pane.at.has_pid(info.pid)),
            has_shell: has_shell(pane),
            holds_teammate: candidates.iter().any(is_its_teammate),
        })?;
        let member = Member::new(&claim.name, pane.at.clone(), None, claim.made);
        Some(Newcomer {
            client: &spawns.client,
            lead: lead.clone(),
            team: &claim.team,
            member: Member { guest: admission == Admission::Guest, ..member },
            why: "the spawn's response names the pane",
        })
    };
    let local = all_spawns.iter().filter(|spawns| spawns.lead.process.is_local());
    let claims = local.flat_map(|spawns| spawns.claims.iter().map(move |claim| (spawns, claim)));
    let is_open = |(_, claim): &(&Spawns, &SpawnClaim)| !claim.spent && !is_answered(claim);
    claims.filter(is_open).filter_map(admit).collect()
}

/// A teammate whose own process shows whose it is.
fn tied<'a>(candidate: &'a PossibleTeammate, scan: &PaneScan, all_spawns: &[Spawns]) -> Option<Newcomer<'a>> {
    let lead = Lead { process: scan.lead_of(candidate, all_spawns)?.process.clone(), identified: true };
    let PossibleTeammate { pane, agent, .. } = candidate;
    let has_seen = |spawns: &Spawns| {
        spawns.lead == lead && spawns.before.as_ref().is_some_and(|before| before.holds(pane))
            || spawns.claims.iter().any(|claim| claim.spent && names(claim, &pane.at))
    };
    let under_shell = has_shell(pane);
    let admission = rules::admit_by_tie(TieFacts {
        pane_born: pane.at.pane_start,
        lead_started: Some(lead.process.start),
        teammate_started: agent.start,
        was_seen_before: all_spawns.iter().any(has_seen),
        has_shell: under_shell,
    });
    let member = Member::new(&candidate.name, pane.at.clone(), Some(agent.clone()), agent.start);
    Some(Newcomer {
        client: candidate.client.name(),
        lead,
        team: &candidate.team,
        member: Member { guest: admission == Admission::Guest, under_shell, ..member },
        why: "its process is tied to this lead",
    })
}

/// `None` if its pane is a member already.
fn join(teams: &mut Vec<Team>, all_spawns: &[Spawns], newcomer: Newcomer) -> Option<MemberChange> {
    let Newcomer { client, lead, team, member, why } = newcomer;
    if is_member(teams, &member.pane) {
        return None;
    }
    let spawns = all_spawns.iter().find(|spawns| spawns.lead == lead);
    let born = member.pane.pane_start.unwrap_or(member.joined);
    let (generation, deleted) = spawns.map_or((0, false), |spawns| spawns.generation(team, born));
    let change = MemberChange::new("member.joined", team, &member, why);
    let is_its =
        |known: &&mut Team| known.lead == lead && known.name == team && known.generation == generation;
    match teams.iter_mut().find(is_its) {
        Some(known) => known.members.push(member),
        None => teams.push(Team {
            name: team.into(),
            client: client.into(),
            lead,
            generation,
            deleted,
            members: vec![member],
        }),
    }
    Some(change)
}

pub fn has_shell(pane: &Pane) -> bool {
    pane.process.as_ref().is_some_and(|first| kind::is_interactive_shell(&process::argv(first.pid)))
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
    changes: &mut Vec<MemberChange>,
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
        changes.push(MemberChange::new(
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
        changes.push(MemberChange::new("member.retired", team, member, &why));
    } else if !std::mem::replace(&mut member.released, true) {
        changes.push(MemberChange::new("member.released", team, member, &why));
    }
    remains
}

/// `None` while tmux has yet to notice the exit, and so cannot say how it went.
fn how_it_left(member: &Member, found: &Found, watched: &HashSet<ProcessId>) -> Option<TeammateExit> {
    let pane = match found {
        Found::Same(pane) if pane.process.is_some() && member.pane.process().is_none() => return None,
        Found::Same(pane) if pane.viewed || pane.in_mode => PaneAfterExit::Attended,
        Found::Same(pane) if pane.process.is_none() => PaneAfterExit::Dead(pane.final_status()),
        Found::Same(_) => PaneAfterExit::Running,
        _ => PaneAfterExit::OutOfReach,
    };
    // Its last hook may have run after the snapshot read its record.
    let ended = member
        .agent
        .as_ref()
        .and_then(|process| HOOK_RECORDS.at(&process.key()).load())
        .and_then(|record| record.state.ended);
    let facts = ExitFacts {
        was_watched: member.agent.as_ref().is_some_and(|agent| watched.contains(agent)),
        was_announced: ended.is_some_and(|at| clock::since(at) < JUST_NOW),
        pane,
    };
    Some(TeammateExit {
        witnessed: facts.is_witnessed().then(Tick::now),
        clean: facts.is_clean().then(clock::now),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_names_no_pane_of_another_server() {
        let claim = serde_json::json!({
            "call": "a", "team": "demo", "name": "alpha", "pane": "%2", "socket": "/one", "made": 2, "spent": false,
        });
        let is_named = |socket: &str| {
            let server = serde_json::json!({"pid": 1, "start": 0, "space": "a", "boot": "a"});
            let pane = serde_json::json!({"pane": "%2", "socket": socket, "server": server, "pane_pid": 2, "pane_start": 1});
            names(&serde_json::from_value(claim.clone()).unwrap(), &serde_json::from_value(pane).unwrap())
        };
        assert!(is_named("/one") && !is_named("/two"));
    }
}
