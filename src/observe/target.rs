//! Resolves a target once, at the edge. Matches are exact: a near miss must never pick a pane.

use anyhow::{Context, Result, bail};

use super::agent::Agent;
use super::snapshot::Snapshot;
use crate::model::action::{RunRef, Target};
use crate::sys::text;

pub enum Resolved<'a> {
    Agent(&'a Agent),
    /// A team's teammates, without their lead.
    Team(Vec<&'a Agent>),
}

impl<'a> Resolved<'a> {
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

fn resolve<'a>(snapshot: &'a Snapshot, word: &str) -> Result<Resolved<'a>> {
    if let Some(agent) = snapshot.by_id(word) {
        return Ok(Resolved::Agent(agent));
    }
    let named: Vec<&Agent> = snapshot.agents.iter().filter(|agent| answers_to(agent, word)).collect();
    let in_team = |agent: &&Agent| agent.teammate().is_some() && agent.team_name() == Some(word);
    let teammates: Vec<&Agent> = snapshot.agents.iter().filter(in_team).collect();
    let word = text::line(word, 200);
    match (&named[..], &teammates[..]) {
        ([agent], []) => Ok(Resolved::Agent(agent)),
        ([], [first, rest @ ..]) if rest.iter().all(|agent| agent.team == first.team) => {
            Ok(Resolved::Team(teammates))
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

/// The one agent that a word means.
pub fn resolve_one<'a>(snapshot: &'a Snapshot, word: &str) -> Result<&'a Agent> {
    only(resolve(snapshot, word)?, word)
}

fn only<'a>(resolved: Resolved<'a>, word: &str) -> Result<&'a Agent> {
    match resolved.agents()[..] {
        [agent] => Ok(agent),
        ref many => {
            let members: String = many.iter().map(|agent| describe(agent)).collect();
            bail!("{:?} is a team; name one of its agents:{members}", text::line(word, 200))
        }
    }
}

pub fn find<'a>(snapshot: &'a Snapshot, target: &Target) -> Result<Resolved<'a>> {
    let agent = match target {
        Target::Word(word) => return resolve(snapshot, word),
        Target::Id { id } => snapshot.by_id(id).context("that agent is gone")?,
        Target::Run(run) => {
            let found = snapshot.agents.iter().find(|agent| is_in_run(agent, run));
            found.with_context(|| format!("{} is no longer the agent that was meant", run.label))?
        }
    };
    Ok(Resolved::Agent(agent))
}

/// For the actions that take a single agent.
pub fn find_one<'a>(snapshot: &'a Snapshot, target: &Target) -> Result<&'a Agent> {
    only(find(snapshot, target)?, target.label())
}

/// A target that matches the agent's current run, and no later one.
pub fn pin(agent: &Agent) -> Target {
    Target::Run(Box::new(RunRef {
        id: Some(agent.id.clone()),
        label: agent.label(),
        process: agent.process.clone(),
        at: agent.at.clone(),
    }))
}

fn is_in_run(agent: &Agent, run: &RunRef) -> bool {
    run.id.as_ref().is_none_or(|id| *id == agent.id)
        && agent.process == run.process
        && run.at.as_ref().is_none_or(|then| agent.at.as_ref().is_some_and(|now| now.is(then)))
}
