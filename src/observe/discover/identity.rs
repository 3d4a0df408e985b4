//! Gives each agent the id that it had, and one that is new its first.

use std::collections::{HashMap, HashSet};

use super::resumed;
use crate::model::id::AgentId;
use crate::model::record::{RECORDS, Run};
use crate::model::team::Member;
use crate::observe::found::FoundAgent;
use crate::observe::index::{Index, Tracked};
use crate::observe::namespaces;
use crate::observe::sighting::Identity;
use crate::sys::process::{self, ProcessId};

pub fn assign(agents: Vec<FoundAgent>, index: &Index) -> Vec<(FoundAgent, Identity)> {
    let mut by_process: HashMap<&ProcessId, &AgentId> = index
        .agents
        .iter()
        .rev()
        .filter_map(|(id, tracked)| Some((tracked.run.process.as_ref()?, id)))
        .collect();
    let known: Vec<Option<&AgentId>> =
        agents.iter().map(|agent| by_process.remove(agent.process.as_ref()?)).collect();
    let mut taken: HashSet<&AgentId> = known.iter().flatten().copied().collect();
    let mut ids: Vec<Option<AgentId>> = known.into_iter().map(|id| id.cloned()).collect();
    // The surest ties come first, so that a weaker one never takes the id of an agent that is still there.
    for is_same in [has_same_job, was_moved_from, has_same_pane, was_its_launcher] {
        for (agent, id) in agents.iter().zip(&mut ids).filter(|(_, id)| id.is_none()) {
            let found =
                index.agents.iter().find(|(id, tracked)| is_same(agent, tracked) && !taken.contains(id));
            taken.extend(found.map(|(id, _)| id));
            *id = found.map(|(id, _)| id.clone());
        }
    }
    let records = resumed::recognise(&agents, &ids, index);
    let resumed: Vec<AgentId> = records.iter().flatten().map(|record| record.id.clone()).collect();
    let mut identified = Vec::new();
    for ((agent, id), record) in agents.into_iter().zip(ids).zip(records) {
        let id = match (&record, id) {
            (Some(record), _) => record.id.clone(),
            // The process that a resumed agent had before is no longer listed beside it.
            (None, Some(id)) if resumed.contains(&id) => continue,
            (None, Some(id)) => id,
            (None, None) => in_other_namespace(&agent).unwrap_or_else(|| first_id(&agent)),
        };
        identified.push((agent, Identity { id, resumed_from: record.map(Box::new) }));
    }
    identified
}

/// The id that a member has, or will get when it is first listed.
pub fn of_member(member: &Member, index: &Index) -> AgentId {
    let is_it = |tracked: &Tracked| {
        let run = &tracked.run;
        tracked.was_teammate
            && run.at.as_ref().is_some_and(|at| at.is(&member.pane))
            && (run.process.is_none() || run.process == member.agent)
    };
    let known = index.agents.iter().find(|(_, tracked)| is_it(tracked));
    known.map_or_else(|| first_id_of_member(member), |(id, _)| id.clone())
}

fn has_same_process(agent: &FoundAgent, tracked: &Tracked) -> bool {
    agent.process.is_some() && agent.process == tracked.run.process
}

/// A daemon may start a new process for a conversation that it holds.
fn has_same_job(agent: &FoundAgent, tracked: &Tracked) -> bool {
    agent.hosting.as_ref().zip(tracked.hosting.as_ref()).is_some_and(|(now, then)| now.job == then.job)
        && agent.home == tracked.run.home
}

/// The process that handed a conversation to the daemon stays to show it, or leaves.
fn was_moved_from(agent: &FoundAgent, tracked: &Tracked) -> bool {
    let Some(hosting) = &agent.hosting else { return false };
    let had_session = tracked
        .profile
        .session
        .as_ref()
        .is_some_and(|session| Some(&session.id) == hosting.moved_from.as_ref());
    let has_left = tracked.run.process.as_ref().is_some_and(ProcessId::is_gone);
    hosting.origin.is_some() && hosting.origin == tracked.run.process || had_session && has_left
}

/// A teammate's pane is known before its process.
fn has_same_pane(agent: &FoundAgent, tracked: &Tracked) -> bool {
    let is_same = agent.at.as_ref().zip(tracked.run.at.as_ref()).is_some_and(|(now, then)| now.is(then));
    is_same
        && agent.teammate().is_some()
        && tracked.was_teammate
        && (tracked.run.process.is_none() || agent.process.is_none())
}

/// A launcher passes for the agent until it has started the real client.
fn was_its_launcher(agent: &FoundAgent, tracked: &Tracked) -> bool {
    let is_above = || {
        let info = agent.process.as_ref().and_then(ProcessId::info);
        info.is_some_and(|info| info.lineage().any(|above| Some(above.id()) == tracked.run.process))
    };
    agent.at.is_some()
        && agent.at == tracked.run.at
        && tracked.profile.client == agent.client.name()
        && is_above()
}

fn in_other_namespace(agent: &FoundAgent) -> Option<AgentId> {
    let host =
        agent.at.as_ref().map(|at| at.server.namespace()).filter(|&host| host != process::namespace())?;
    let is_it = |tracked: &Tracked| has_same_process(agent, tracked) || has_same_pane(agent, tracked);
    namespaces::index_of(host)?.agents.into_iter().find(|(_, tracked)| is_it(tracked)).map(|(id, _)| id)
}

fn first_id(agent: &FoundAgent) -> AgentId {
    if let Some(teammate) = agent.teammate() {
        return first_id_of_member(&teammate.member);
    }
    let origin = agent.hosting.as_ref().and_then(|hosting| hosting.origin.as_ref());
    origin.or(agent.process.as_ref()).map(AgentId::first_for_process).unwrap_or_default()
}

/// It comes from the pane, unless another teammate has run in that pane's shell before this one.
fn first_id_of_member(member: &Member) -> AgentId {
    let by_pane = AgentId::first_for_pane(&member.pane);
    let is_anothers = |run: &Run| run.process.is_some() && run.process != member.agent;
    match (&member.agent, RECORDS.at(&by_pane).load()) {
        (Some(process), Some(record)) if record.runs.iter().any(is_anothers) => {
            AgentId::first_for_process(process)
        }
        _ => by_pane,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::hosting::Hosting;
    use crate::model::profile::Profile;
    use crate::model::profile::Session;
    use crate::observe::discover::clues::Clues;
    use crate::observe::index::CurrentRun;
    use crate::observe::teams::evidence::PaneScan;
    use crate::sys::tmux::{PaneRef, Servers};

    /// An agent that runs as this process, or as the `nth` above it.
    fn agent(nth: usize) -> FoundAgent {
        let (servers, process) = (Servers::ask([]), process::own_lineage().nth(nth).unwrap().id());
        let scan = &PaneScan::new(&servers, &[], None);
        let (index, table) = Default::default();
        let clues = Clues::new(scan, &[], &[], &index, &table);
        FoundAgent { home: "/home".into(), ..clues.solo(crate::clients::DEFAULT, Some(process), None) }
    }

    fn hosted(job: &str) -> FoundAgent {
        let moved_from = Some("session".into());
        let hosting = Hosting { job: job.into(), moved_from, origin: None, viewer: None, is_shown: false };
        FoundAgent { hosting: Some(hosting), ..agent(0) }
    }

    fn tracked(agent: &FoundAgent) -> Tracked {
        let run = CurrentRun {
            process: agent.process.clone(),
            at: agent.at.clone(),
            home: agent.home.clone(),
            ..CurrentRun::default()
        };
        let profile = Profile {
            client: agent.client.name().into(),
            session: agent.session.clone(),
            ..Profile::default()
        };
        Tracked { profile, run, hosting: agent.hosting.clone(), ..Tracked::default() }
    }

    #[test]
    fn a_job_gets_the_id_only_of_its_own_past_or_of_a_process_that_has_left_its_session() {
        let before = tracked(&hosted("a"));
        assert!(has_same_job(&hosted("a"), &before) && !has_same_job(&hosted("b"), &before));
        assert!(!has_same_job(&FoundAgent { home: "/another".into(), ..hosted("a") }, &before));

        let session = Some(Session { id: "session".into(), ..Session::default() });
        let mut origin = tracked(&FoundAgent { session, ..agent(1) });
        assert!(!was_moved_from(&hosted("a"), &origin));
        origin.run.process.as_mut().unwrap().pid = i32::MAX as u32;
        let index = Index { agents: [(AgentId::new("old"), origin)].into(), ..Index::default() };
        let jobs = assign(vec![hosted("a"), hosted("b")], &index);
        assert!(jobs[0].1.id.as_str() == "old" && jobs[1].1.id.as_str() != "old");
    }

    #[test]
    fn of_two_processes_in_a_pane_only_the_one_above_can_have_been_the_launcher() {
        let server = agent(0).process.unwrap();
        let at = PaneRef::example(server);
        let [below, above] = [0, 1].map(|nth| FoundAgent { at: Some(at.clone()), ..agent(nth) });
        assert!(was_its_launcher(&below, &tracked(&above)) && !was_its_launcher(&above, &tracked(&below)));
    }
}
