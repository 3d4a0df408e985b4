//! Resolves a target once, at the edge. Matches are exact: a near miss must never pick a pane.

use anyhow::{Result, bail};

use super::agent::Agent;
use super::snapshot::Snapshot;
use crate::sys::text;

pub enum Target<'a> {
    Agent(&'a Agent),
    /// A team's teammates, without their lead.
    Team(Vec<&'a Agent>),
}

impl<'a> Target<'a> {
    pub fn agents(&self) -> Vec<&'a Agent> {
        match self {
            Self::Agent(agent) => vec![agent],
            Self::Team(teammates) => teammates.clone(),
        }
    }
}

fn answers_to(agent: &Agent, word: &str) -> bool {
    let is_pane = agent.at.as_ref().is_some_and(|at| at.id.to_string() == word)
        && agent.teammate().is_none_or(|mate| !mate.member.released);
    is_pane || agent.name == word || agent.full_name() == word
}

fn describe(agent: &Agent) -> String {
    let socket = agent.at.as_ref().map_or(String::new(), |at| format!(" on {}", at.socket.display()));
    format!("\n  {}  {}{socket}", agent.id, agent.label())
}

pub fn resolve<'a>(snapshot: &'a Snapshot, word: &str) -> Result<Target<'a>> {
    if let Some(agent) = snapshot.by_id(word) {
        return Ok(Target::Agent(agent));
    }
    let named: Vec<&Agent> = snapshot.agents.iter().filter(|agent| answers_to(agent, word)).collect();
    let in_team = |agent: &&Agent| agent.teammate().is_some() && agent.team_name() == Some(word);
    let teammates: Vec<&Agent> = snapshot.agents.iter().filter(in_team).collect();
    let word = text::line(word, 200);
    match (&named[..], &teammates[..]) {
        ([agent], []) => Ok(Target::Agent(agent)),
        ([], [first, rest @ ..]) if rest.iter().all(|agent| agent.team == first.team) => {
            Ok(Target::Team(teammates))
        }
        ([], []) => {
            let trouble: String = snapshot
                .fault
                .iter()
                .cloned()
                .chain(snapshot.unreachable())
                .map(|why| format!("; {why}"))
                .collect();
            bail!("no agent or team is called {word:?}{trouble}\nhint: `supervise status` lists them")
        }
        _ => {
            let candidates: String = named.iter().chain(&teammates).map(|agent| describe(agent)).collect();
            bail!("{word:?} is ambiguous; it could mean:{candidates}\nhint: use an id from the first column")
        }
    }
}

/// For the commands that act on a single agent.
pub fn resolve_one<'a>(snapshot: &'a Snapshot, word: &str) -> Result<&'a Agent> {
    match resolve(snapshot, word)?.agents()[..] {
        [agent] => Ok(agent),
        ref many => {
            let members: String = many.iter().map(|agent| describe(agent)).collect();
            bail!("{:?} is a team; name one of its agents:{members}", text::line(word, 200))
        }
    }
}
