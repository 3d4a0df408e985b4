//! Resolves a target once, at the edge: gathers the aliases of the agents that it could mean, and asks `aliases`.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};

use super::agent::Agent;
use super::ended;
use super::index::name_in_team;
use super::snapshot::Snapshot;
use crate::model::action::{RunRef, Target};
use crate::model::aliases::{self, Aliases, Meaning, Standing};
use crate::model::id::AgentId;
use crate::model::record::AgentRecord;
use crate::model::recovery::EndedEntry;
use crate::sys::refusal::{Refusal, refusal};
use crate::sys::{clock, paths, text};

const MOST_ENDED_CANDIDATES: usize = 10;

/// Which agents a target may mean.
#[derive(Clone, Copy, PartialEq)]
pub enum Among {
    /// Those that `status` lists.
    Listed,
    /// Also those that are lost. Of several it means the one that runs.
    ListedOrLost,
    /// All of the last thirty days. Of several it means the one that is lost.
    All,
}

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

fn standing(snapshot: &Snapshot, id: &AgentId) -> Standing {
    match snapshot.present(id) {
        Some(_) => Standing::Running,
        None if snapshot.is_lost(id) => Standing::Lost,
        None => Standing::Ended,
    }
}

fn aliases_of(snapshot: &Snapshot, agent: &Agent) -> Aliases {
    let profile = &agent.profile;
    let standing = if agent.is_running() { Standing::Running } else { standing(snapshot, &agent.id) };
    let mut aliases =
        Aliases::new(&agent.id, standing, &profile.name, profile.lead_name.as_deref(), agent.team_name());
    aliases.lead_pid = agent.team.as_ref().and_then(|team| team.lead_pid);
    if let Some((name, team)) = agent.name_in_team().zip(agent.team_name()) {
        aliases.names.extend([name.into(), format!("{name}@{team}")]);
    }
    if agent.teammate().is_none_or(|mate| !mate.member.released) {
        aliases.names.extend(agent.at.as_ref().map(|at| at.id.to_string()));
    }
    if let Some(pane) = &agent.pane {
        aliases.other_words.extend(pane.addresses().chain([pane.label(), agent.label()]));
    }
    aliases
}

fn candidates(snapshot: &Snapshot, among: Among, word: &str) -> Vec<Aliases> {
    let mut all: Vec<Aliases> = snapshot.agents.iter().map(|agent| aliases_of(snapshot, agent)).collect();
    let is_unlisted = |id: &AgentId| snapshot.by_id(id).is_none();
    match among {
        // An agent that has ended for good leaves its name to the next.
        Among::Listed => {
            all.iter_mut().filter(|each| each.standing == Standing::Ended).for_each(Aliases::yield_name)
        }
        Among::ListedOrLost => {
            let lost = snapshot.lost().into_iter().filter(|lost| is_unlisted(&lost.id));
            all.extend(lost.map(|lost| Aliases::of_ended(lost, Standing::Lost)));
        }
        Among::All => {
            let records = ended::all(snapshot);
            let unlisted = records.iter().filter(|record| is_unlisted(&record.id));
            all.extend(unlisted.map(|record| Aliases::of_record(record, standing(snapshot, &record.id))));
            let latest = latest_teammates(&records, word);
            all.iter_mut()
                .filter(|each| !latest.contains(&&each.id))
                .for_each(|each| each.team_names.clear());
        }
    }
    all
}

/// Of the teams that have gone by this word, the last teammate of each name under the latest lead.
fn latest_teammates<'a>(latest_first: &'a [AgentRecord], word: &str) -> Vec<&'a AgentId> {
    let teammates: Vec<&AgentRecord> =
        latest_first.iter().filter(|record| is_in_team(record, word)).collect();
    let Some(lead) = teammates.iter().find_map(|record| record.profile.lead.as_ref()) else {
        return Vec::new();
    };
    let mut seen = HashSet::new();
    let is_latest = |record: &&AgentRecord| {
        record.profile.lead.as_ref() == Some(lead)
            && seen.insert(name_in_team(record).unwrap_or(record.profile.name.clone()))
    };
    teammates.into_iter().filter(is_latest).map(|record| &record.id).collect()
}

/// True for the lead too.
fn is_in_team(record: &AgentRecord, word: &str) -> bool {
    let profile = &record.profile;
    let lead = profile.lead_name.as_ref().unwrap_or(&profile.name);
    profile.team.as_ref().is_some_and(|team| team == word || word.strip_prefix('@') == Some(lead))
}

/// The agents that a target means, and whether it means them as a team.
pub fn ids(snapshot: &Snapshot, target: &Target, among: Among) -> Result<(Vec<AgentId>, bool)> {
    let word = match target {
        Target::Word(word) => word,
        Target::Id { id } => return Ok((vec![id.clone()], false)),
        Target::Run(run) => {
            let found = snapshot.agents.iter().find(|agent| is_in_run(agent, run));
            let agent =
                found.with_context(|| format!("{} is no longer the agent that was meant", run.label))?;
            return Ok((vec![agent.id.clone()], false));
        }
    };
    // An id saves the search of the registry, and a record that cannot be read is an error for that agent alone.
    let has_record = |id: &AgentId| snapshot.is_lost(id) || !matches!(ended::load(snapshot, id), Ok(None));
    if let Some(id) = AgentId::parse(word).filter(|id| among == Among::All && has_record(id)) {
        return Ok((vec![id], false));
    }
    let preferred = match among {
        Among::Listed => None,
        Among::ListedOrLost => Some(Standing::Running),
        Among::All => Some(Standing::Lost),
    };
    match aliases::resolve(word, &candidates(snapshot, among, word), preferred) {
        Meaning::Agent(id) => Ok((vec![id], false)),
        Meaning::Team(ids) => Ok((ids, true)),
        Meaning::Nothing => bail!(unknown(snapshot, word, among)),
        Meaning::Ambiguous(mut ids) => {
            ids.truncate(if among == Among::All { MOST_ENDED_CANDIDATES } else { usize::MAX });
            let listing: String = ids.iter().map(|id| describe(snapshot, id)).collect();
            let what = refusal!("{:?} is ambiguous; it could mean:{listing}", text::line(word, 200));
            bail!(what.hint("use an id from the first column"))
        }
    }
}

fn unknown(snapshot: &Snapshot, word: &str, among: Among) -> Refusal {
    let word = text::line(word, 200);
    if among == Among::All {
        return refusal!("no agent or team of the last 30 days is called {word:?}")
            .shell_hint("`supervise history` lists them");
    }
    let troubles = snapshot.fault.iter().cloned().chain(snapshot.unreachable());
    let trouble: String = troubles.map(|why| format!("; {why}")).collect();
    refusal!("no agent or team is called {word:?}{trouble}").shell_hint("`supervise status` lists them")
}

/// A line in a list of candidates.
fn describe(snapshot: &Snapshot, id: &AgentId) -> String {
    if let Some(agent) = snapshot.by_id(id) {
        let socket = agent.at.as_ref().map_or(String::new(), |at| format!(" on {}", at.socket.display()));
        return format!("\n  {id}  {}{socket}", agent.label());
    }
    let record = ended::load(snapshot, id).ok().flatten().unwrap_or_default();
    let ended = if record.current_run().is_none() { EndedEntry::of(&record) } else { None };
    let state = ended.map_or("runs".into(), |ended| {
        format!("{} at {}", ended.end.describe(), clock::local(ended.ended_at))
    });
    format!("\n  {id}  {} in {}, which {state}", record.full_name(), paths::shown(&record.launch.folder))
}

/// Whether the word could mean anything here.
pub fn is_known(snapshot: &Snapshot, word: &str, among: Among) -> bool {
    candidates(snapshot, among, word).iter().any(|each| each.fits(word))
}

/// Whether the word could mean another agent that runs or is lost.
pub fn is_taken(snapshot: &Snapshot, word: &str, own: Option<&AgentId>) -> bool {
    let is_rival = |each: &Aliases| each.standing != Standing::Ended && Some(&each.id) != own;
    candidates(snapshot, Among::ListedOrLost, word).iter().any(|each| is_rival(each) && each.fits(word))
}

/// The record of every agent that a word could mean, the latest first. A team's name means its lead too.
pub fn records(snapshot: &Snapshot, word: &str) -> Result<Vec<AgentRecord>> {
    if let Some(record) = ended::load(snapshot, &AgentId::new(word))? {
        return Ok(vec![record]);
    }
    let fits = |record: &AgentRecord| {
        let is_listed_so =
            snapshot.by_id(&record.id).is_some_and(|agent| aliases_of(snapshot, agent).fits(word));
        is_listed_so || is_in_team(record, word) || Aliases::of_record(record, Standing::Ended).fits(word)
    };
    let records: Vec<AgentRecord> = ended::all(snapshot).into_iter().filter(fits).collect();
    if records.is_empty() { bail!(unknown(snapshot, word, Among::All)) } else { Ok(records) }
}

pub fn find<'a>(snapshot: &'a Snapshot, target: &Target) -> Result<Resolved<'a>> {
    let (ids, is_team) = ids(snapshot, target, Among::Listed)?;
    let agents: Vec<&Agent> = ids.iter().filter_map(|id| snapshot.by_id(id)).collect();
    Ok(if is_team {
        Resolved::Team(agents)
    } else {
        Resolved::Agent(agents.first().context("that agent is gone")?)
    })
}

/// For the actions that take a single agent.
pub fn find_one<'a>(snapshot: &'a Snapshot, target: &Target) -> Result<&'a Agent> {
    match find(snapshot, target)?.agents()[..] {
        [agent] => Ok(agent),
        ref many => {
            let members: String = many.iter().map(|agent| describe(snapshot, &agent.id)).collect();
            bail!("{:?} is a team; name one of its agents:{members}", text::line(target.label(), 200))
        }
    }
}

/// Every agent that these targets mean, each once.
pub fn find_all<'a>(snapshot: &'a Snapshot, targets: &[Target]) -> Result<Vec<&'a Agent>> {
    let mut agents: Vec<&Agent> = Vec::new();
    for target in targets {
        agents.extend(find(snapshot, target)?.agents());
    }
    let mut seen = HashSet::new();
    agents.retain(|agent| seen.insert(&agent.id));
    Ok(agents)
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
