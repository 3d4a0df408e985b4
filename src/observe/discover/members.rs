//! The teammates, and which of the other agents lead them.

use super::clues::Clues;
use crate::clients::{self, Client};
use crate::model::team::{LeadStatus, Team, TeamId};
use crate::observe::found::{FoundAgent, Role, Teammate};
use crate::observe::teams::untracked;

pub fn teammates(clues: &Clues) -> Vec<FoundAgent> {
    let mut agents = Vec::new();
    for team in clues.teams {
        let lead_status = team.lead_status();
        for member in &team.members {
            let teammate = Teammate {
                member: member.clone(),
                lead_status: lead_status.clone(),
                lead: Some(team.lead.clone()),
                deleted: team.deleted,
            };
            agents.push(as_agent(clues, clients::stored(&team.client), id_of(team), teammate));
        }
    }
    for found in untracked::untracked(clues.scan, clues.teams) {
        let lead_pid = if let LeadStatus::Led(pid) = found.lead_status { Some(pid) } else { None };
        let teammate =
            Teammate { member: found.member, lead_status: found.lead_status, lead: None, deleted: false };
        agents.push(as_agent(clues, found.client, TeamId { name: found.team, lead_pid }, teammate));
    }
    agents
}

fn id_of(team: &Team) -> TeamId {
    TeamId { name: team.name.clone(), lead_pid: Some(team.lead.process.pid) }
}

fn as_agent(clues: &Clues, client: &'static dyn Client, team: TeamId, teammate: Teammate) -> FoundAgent {
    let member = &teammate.member;
    let solo = clues.solo(client, member.agent.clone(), Some(member.pane.clone()));
    let pane = if member.released { None } else { solo.pane };
    FoundAgent { pane, team: Some(team), role: Role::Teammate(teammate.into()), ..solo }
}

/// A lead is known from the teams on record, or else from a teammate that names its pid.
pub fn mark_leads(agents: &mut [FoundAgent], teams: &[Team]) {
    let is_led = |agent: &&FoundAgent| {
        agent.teammate().is_some_and(|mate| matches!(mate.lead_status, LeadStatus::Led(_)))
    };
    let led: Vec<TeamId> = agents.iter().filter(is_led).filter_map(|agent| agent.team.clone()).collect();
    for agent in
        agents.iter_mut().filter(|agent| agent.teammate().is_none() && agent.client.teams().is_some())
    {
        let Some(process) = &agent.process else { continue };
        let on_record = teams.iter().rfind(|team| agent.is_or_was(&team.lead.process)).map(id_of);
        agent.team =
            on_record.or_else(|| led.iter().find(|team| team.lead_pid == Some(process.pid)).cloned());
        if agent.team.is_some() {
            agent.role = Role::Lead;
        }
    }
}
