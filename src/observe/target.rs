//! Resolves a target once, at the edge. Matches are exact: a near miss must never pick a pane.

use anyhow::{Context, Result, bail};

use super::agent::Agent;
use super::names;
use super::snapshot::Snapshot;
use crate::model::action::{RunRef, Target};
use crate::sys::refusal::refusal;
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

/// The fewest characters of an id that are a target.
pub const ID_PREFIX: usize = 6;

/// The agents that a word may mean, and the teammates of the teams that it may mean.
type Matches<'a> = (Vec<&'a Agent>, Vec<&'a Agent>);

/// The words that are not its name, and still fit it.
fn is_other_word_for(agent: &Agent, word: &str) -> bool {
    let lead = agent.names.lead.as_deref();
    let in_any_team = |name: &str| {
        let is_in =
            |team: &str| word.strip_prefix(name).and_then(|rest| rest.strip_prefix('@')) == Some(team);
        word == name || lead.into_iter().chain(agent.team_name()).any(is_in)
    };
    in_any_team(&agent.names.wanted)
        || in_any_team(&names::with_suffix(&agent.names.wanted, &agent.id))
        || word.len() >= ID_PREFIX && agent.id.starts_with(word)
        || agent
            .pane
            .as_ref()
            .is_some_and(|pane| pane.is_at(word) || word == pane.label() || word == agent.label())
}

/// What the word matches by each rule. The first release's rule comes first, so that a word keeps its meaning.
fn matches<'a>(snapshot: &'a Snapshot, word: &str) -> [Matches<'a>; 3] {
    let agents = |fits: &dyn Fn(&Agent) -> bool| snapshot.agents.iter().filter(|agent| fits(agent)).collect();
    let teammates =
        |fits: &dyn Fn(&Agent) -> bool| agents(&|agent| agent.teammate().is_some() && fits(agent));
    [
        (
            agents(&|agent| agent.first_release_words().any(|own| own == word)),
            teammates(&|agent| agent.team_name() == Some(word)),
        ),
        (
            agents(&|agent| agent.full_name() == word),
            teammates(&|agent| agent.team_label().as_deref() == Some(word)),
        ),
        (agents(&|agent| is_other_word_for(agent, word)), Vec::new()),
    ]
}

fn describe(agent: &Agent) -> String {
    let socket = agent.at.as_ref().map_or(String::new(), |at| format!(" on {}", at.socket.display()));
    format!("\n  {}  {}{socket}", agent.id, agent.label())
}

fn resolve<'a>(snapshot: &'a Snapshot, word: &str) -> Result<Resolved<'a>> {
    if let Some(agent) = snapshot.by_id(word) {
        return Ok(Resolved::Agent(agent));
    }
    let mut candidates: Vec<&Agent> = Vec::new();
    for (rule, (named, teammates)) in matches(snapshot, word).into_iter().enumerate() {
        // A word that is in doubt is settled only by being an agent's very name.
        match (&named[..], &teammates[..]) {
            _ if rule == 2 && !candidates.is_empty() => break,
            ([agent], []) => return Ok(Resolved::Agent(agent)),
            ([], [first, rest @ ..]) if rest.iter().all(|agent| agent.team == first.team) => {
                return Ok(Resolved::Team(teammates));
            }
            _ if candidates.is_empty() => candidates = [named, teammates].concat(),
            _ => {}
        }
    }
    let word = text::line(word, 200);
    if candidates.is_empty() {
        let troubles = snapshot.fault.iter().cloned().chain(snapshot.unreachable());
        let trouble: String = troubles.map(|why| format!("; {why}")).collect();
        bail!(
            refusal!("no agent or team is called {word:?}{trouble}")
                .shell_hint("`supervise status` lists them")
        );
    }
    let candidates: String = candidates.into_iter().map(describe).collect();
    bail!(
        refusal!("{word:?} is ambiguous; it could mean:{candidates}").hint("use an id from the first column")
    )
}

/// Whether the word already means, or may mean, something other than this agent.
pub fn is_taken(snapshot: &Snapshot, word: &str, own_id: Option<&str>) -> bool {
    let mut meant =
        matches(snapshot, word).into_iter().flat_map(|(named, teammates)| [named, teammates]).flatten();
    meant.any(|agent| agent.is_running() && Some(agent.id.as_str()) != own_id)
}

/// Every agent that these targets mean, each once.
pub fn find_all<'a>(snapshot: &'a Snapshot, targets: &[Target]) -> Result<Vec<&'a Agent>> {
    let mut agents: Vec<&Agent> = Vec::new();
    for target in targets {
        for agent in find(snapshot, target)?.agents() {
            if agents.iter().all(|known| known.id != agent.id) {
                agents.push(agent);
            }
        }
    }
    Ok(agents)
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
