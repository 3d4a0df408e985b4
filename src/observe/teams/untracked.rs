//! Teammates that no hook has told us about, judged by what the client itself wrote down.

use std::collections::HashSet;

use super::evidence::{PaneScan, PossibleTeammate, is_listed, may_have_other_lead};
use super::membership::{has_shell, is_member};
use super::rules::{self, Admission, TieFacts};
use crate::clients::teams::{ListedMember, RecordedProcess, TeamFile};
use crate::clients::{self, Client, Teams};
use crate::model::team::{LeadStatus, Member, Team};
use crate::sys::process::{Env, Life};
use crate::sys::tmux::{Pane, PaneRef};
use crate::sys::{paths, store};

pub struct Untracked {
    pub client: &'static dyn Client,
    pub team: String,
    pub member: Member,
    pub lead_status: LeadStatus,
}

pub fn untracked(scan: &PaneScan, teams: &[Team]) -> Vec<Untracked> {
    let candidates = scan.candidates(|pane| !is_member(teams, &pane.at));
    let with_agent = scan.fronts.iter().filter(|(_, front)| front.client.is_some()).map(|(pane, _)| &pane.at);
    let explained: HashSet<&PaneRef> =
        with_agent.chain(candidates.iter().map(|candidate| &candidate.pane.at)).collect();
    let is_unexplained = |pane: &&Pane| !explained.contains(&pane.at) && !is_member(teams, &pane.at);
    let files: Vec<_> =
        clients::with_teams().map(|client| (client, client.files(&client.home(&Env::own())))).collect();
    let shells =
        scan.servers.panes().filter(is_unexplained).filter_map(|pane| {
            files.iter().find_map(|(client, files)| abandoned(pane, scan, *client, files))
        });
    let running = candidates.iter().map(|candidate| Untracked {
        client: candidate.client,
        team: candidate.team.clone(),
        member: Member {
            guest: is_guest(candidate),
            ..Member::new(
                &candidate.name,
                candidate.pane.at.clone(),
                Some(candidate.agent.clone()),
                candidate.agent.start,
            )
        },
        lead_status: match lead_status(candidate) {
            LeadStatus::Orphan(why) if !shares_our_state(candidate) => {
                LeadStatus::Suspect(format!("{why}, but it may be kept in another state folder"))
            }
            lead_status => lead_status,
        },
    });
    running.chain(shells).collect()
}

fn is_guest(candidate: &PossibleTeammate) -> bool {
    let facts = TieFacts {
        pane_born: candidate.pane.at.pane_start,
        lead_started: None,
        teammate_started: candidate.agent.start,
        was_seen_before: false,
        has_shell: has_shell(candidate.pane),
    };
    rules::admit_by_tie(facts) == Admission::Guest
}

/// Another state folder may hold a `keep` for it that we cannot see.
fn shares_our_state(candidate: &PossibleTeammate) -> bool {
    let Some(env) = Env::read(candidate.agent.pid) else { return false };
    let theirs = env.path("SUPERVISE_HOME").unwrap_or_else(|| env.home().join(".claude"));
    env.home() == paths::user_home() && paths::resolve(&theirs) == paths::resolve(store::home())
}

fn judge(lead: &RecordedProcess, source: &str) -> LeadStatus {
    match lead.life() {
        Life::Alive => LeadStatus::Led(lead.pid),
        Life::Gone => LeadStatus::Orphan(format!("its lead (pid {}, from {source}) is gone", lead.pid)),
        Life::Unknown => {
            LeadStatus::Suspect(format!("its lead (pid {}, from {source}) cannot be checked", lead.pid))
        }
    }
}

fn lead_status(candidate: &PossibleTeammate) -> LeadStatus {
    let at = &candidate.pane.at;
    // A person may have started another lead on a dead one's server.
    match (by_files(candidate), candidate.client.server_owner(&at.socket)) {
        (LeadStatus::Suspect(_), Some(pid)) => {
            judge(&RecordedProcess::owning(&at.server, pid), "the server's name")
        }
        (lead_status, _) => lead_status,
    }
}

fn by_files(candidate: &PossibleTeammate) -> LeadStatus {
    let started = candidate.agent.start.wall() + std::time::Duration::from_secs(2);
    let came_first = |lead: &RecordedProcess| lead.running_by.is_none_or(|by| by <= started);
    let recorded = candidate.listed_in.as_ref().and_then(|file| file.lead.clone()).filter(came_first);
    if let Some(lead) = recorded {
        return judge(&lead, "the team file");
    }
    let sessions = candidate.client.lead_sessions(&candidate.home).into_iter();
    let of_session = sessions.filter(|session| Some(&session.id) == candidate.lead_session.as_ref());
    let leads: Vec<RecordedProcess> = of_session.map(|session| session.process).filter(came_first).collect();
    let living = leads.iter().find(|lead| lead.life() != Life::Gone);
    match living
        .or(leads.iter().max_by_key(|lead| lead.running_by))
        .map(|lead| (lead, judge(lead, "its session file")))
    {
        // After a resume and a `/clear`, a living lead no longer shows the session that it spawned under.
        Some((lead, LeadStatus::Orphan(why))) if may_have_other_lead(candidate, lead.running_by) => {
            LeadStatus::Suspect(format!("{why}, but a newer lead may have taken over"))
        }
        Some((_, lead_status)) => lead_status,
        None => LeadStatus::Suspect("no running lead is known for its team".into()),
    }
}

/// A pane without an agent, which a dead lead seems to have made. That is never more than suspicion.
fn abandoned(
    pane: &Pane,
    scan: &PaneScan,
    client: &'static dyn Teams,
    files: &[TeamFile],
) -> Option<Untracked> {
    let untracked = |team: &str, name: &str, why: String| {
        let member =
            Member::new(name, pane.at.clone(), None, pane.at.pane_start.unwrap_or(pane.at.server.start));
        Untracked { client, team: team.into(), member, lead_status: LeadStatus::Suspect(why) }
    };
    if let Some(pid) = client.server_owner(&pane.at.socket) {
        let why = format!("it is on the server of a lead that is gone (pid {pid}), but holds no teammate");
        let team = pane.at.socket.file_name()?.to_string_lossy();
        return (RecordedProcess::owning(&pane.at.server, pid).life() == Life::Gone)
            .then(|| untracked(&team, &pane.at.id.to_string(), why));
    }
    let is_vacant = scan.fronts.iter().all(|(other, _)| other.at != pane.at);
    files.iter().filter(|_| is_vacant).find_map(|file| {
        let since_server = |joined| joined >= pane.at.server.start.wall();
        let is_dead_one = |m: &ListedMember| {
            pane.process.is_none() && m.pane == pane.at.id && m.joined.is_some_and(since_server)
        };
        let member = file.members.iter().find(|member| is_listed(pane, member) || is_dead_one(member))?;
        // The file names no server, and each has a pane of that id sooner or later.
        let could_be_its = |other: &Pane| {
            other.at.server != pane.at.server
                && member.joined.is_none_or(|at| other.at.server.start.wall() <= at)
        };
        if scan.servers.panes().any(could_be_its) {
            return None;
        }
        let sessions = || client.lead_sessions(&client.home(&Env::own())).into_iter();
        let lead = file.lead.clone().or_else(|| {
            Some(sessions().find(|session| Some(&session.id) == file.lead_session.as_ref())?.process)
        })?;
        let why = format!(
            "the team file of a lead that is gone (pid {}) lists it, but it holds no teammate",
            lead.pid
        );
        (lead.life() == Life::Gone).then(|| untracked(&file.name, &member.name, why))
    })
}
