//! Gives each agent the id that it had, and one that is new its first.

use std::collections::HashSet;

use crate::model::record::RECORDS;
use crate::observe::agent::Agent;
use crate::observe::hosts;
use crate::observe::index::{Index, Tracked};
use crate::sys::process::{self, ProcessId};

pub fn assign(agents: &mut Vec<Agent>, index: &Index) {
    let mut taken = HashSet::new();
    // The surest ties come first, so that a weaker one never takes the id of an agent that is still there.
    for is_same in [has_same_process, has_same_job, was_moved_from, has_same_pane, was_its_launcher] {
        for agent in agents.iter_mut().filter(|agent| agent.id.is_empty()) {
            let found =
                index.agents.iter().find(|(id, tracked)| is_same(agent, tracked) && !taken.contains(id));
            if let Some((id, _)) = found {
                agent.id = id.clone();
                taken.insert(id);
            }
        }
    }
    super::resumed::recognise(agents, index);
    for agent in agents.iter_mut().filter(|agent| agent.id.is_empty()) {
        agent.id = on_other_host(agent).unwrap_or_else(|| first_id(agent));
    }
}

fn has_same_process(agent: &Agent, tracked: &Tracked) -> bool {
    agent.process.is_some() && agent.process == tracked.process
}

/// A daemon may start a new process for a conversation that it holds.
fn has_same_job(agent: &Agent, tracked: &Tracked) -> bool {
    agent.hosting.as_ref().zip(tracked.hosting.as_ref()).is_some_and(|(now, then)| now.job == then.job)
        && agent.home == tracked.home
}

/// The process that handed a conversation to the daemon stays to show it, or leaves.
fn was_moved_from(agent: &Agent, tracked: &Tracked) -> bool {
    let Some(hosting) = &agent.hosting else { return false };
    let had_session =
        tracked.session.as_ref().is_some_and(|session| Some(&session.id) == hosting.moved_from.as_ref());
    let has_left = tracked.process.as_ref().is_some_and(ProcessId::is_gone);
    hosting.origin.is_some() && hosting.origin == tracked.process || had_session && has_left
}

/// A teammate's pane is known before its process.
fn has_same_pane(agent: &Agent, tracked: &Tracked) -> bool {
    let is_same = agent.at.as_ref().zip(tracked.at.as_ref()).is_some_and(|(now, then)| now.is(then));
    is_same
        && agent.teammate().is_some()
        && tracked.was_teammate
        && (tracked.process.is_none() || agent.process.is_none())
}

/// A launcher passes for the agent until it has started the real client.
fn was_its_launcher(agent: &Agent, tracked: &Tracked) -> bool {
    let is_above = || {
        let info = agent.process.as_ref().and_then(ProcessId::info);
        info.is_some_and(|info| info.lineage().any(|above| Some(above.id()) == tracked.process))
    };
    agent.at.is_some() && agent.at == tracked.at && tracked.client == agent.client.name() && is_above()
}

fn on_other_host(agent: &Agent) -> Option<String> {
    let host = agent.at.as_ref().map(|at| at.server.host()).filter(|&host| host != process::space())?;
    let is_it = |tracked: &Tracked| has_same_process(agent, tracked) || has_same_pane(agent, tracked);
    hosts::index_of(host)?.agents.into_iter().find(|(_, tracked)| is_it(tracked)).map(|(id, _)| id)
}

/// It is derived and not drawn, so that two looks which are not recorded, as in dry runs, agree on it.
fn first_id(agent: &Agent) -> String {
    let origin = agent.hosting.as_ref().and_then(|hosting| hosting.origin.as_ref());
    let by_process = origin.or(agent.process.as_ref()).map(ProcessId::key);
    // A shell may have held another teammate before this one.
    let is_free = |id: &String| {
        let record = RECORDS.at(id).load();
        record.is_none_or(|record| {
            record.runs.iter().all(|run| run.process.is_none() || run.process == agent.process)
        })
    };
    let by_pane = agent.teammate().map(|teammate| teammate.member.pane.key());
    by_pane.clone().filter(is_free).or(by_process).or(by_pane).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::hosting::Hosting;
    use crate::model::record::Session;
    use crate::observe::discover::Discovery;
    use crate::observe::teams::evidence::PaneScan;
    use crate::sys::tmux::{PaneRef, Servers};

    /// An agent that runs as this process, or as the `nth` above it.
    fn agent(nth: usize) -> Agent {
        let (servers, process) = (Servers::ask([]), process::own_lineage().nth(nth).unwrap().id());
        let scan = &PaneScan::new(&servers, &[], None);
        let discovery = Discovery {
            scan,
            teams: &[],
            records: &[],
            index: &Index::default(),
            table: &Default::default(),
        };
        Agent { home: "/home".into(), ..discovery.agent(crate::clients::DEFAULT, Some(process), None) }
    }

    fn hosted(job: &str) -> Agent {
        let moved_from = Some("session".into());
        let hosting = Hosting { job: job.into(), moved_from, origin: None, viewer: None, is_shown: false };
        Agent { hosting: Some(hosting), ..agent(0) }
    }

    fn tracked(agent: &Agent) -> Tracked {
        let history = serde_json::json!({"state": "idle", "since": agent.since});
        Tracked::of(agent, serde_json::from_value(history).unwrap(), None)
    }

    #[test]
    fn a_job_gets_the_id_only_of_its_own_past_or_of_a_process_that_has_left_its_session() {
        let before = tracked(&hosted("a"));
        assert!(has_same_job(&hosted("a"), &before) && !has_same_job(&hosted("b"), &before));
        assert!(!has_same_job(&Agent { home: "/another".into(), ..hosted("a") }, &before));

        let session = Some(Session { id: "session".into(), ..Session::default() });
        let mut origin = tracked(&Agent { session, ..agent(1) });
        assert!(!was_moved_from(&hosted("a"), &origin));
        origin.process.as_mut().unwrap().pid = i32::MAX as u32;
        let index = Index { agents: [("old".into(), origin)].into(), ..Index::default() };
        let mut jobs = vec![hosted("a"), hosted("b")];
        assign(&mut jobs, &index);
        assert!(jobs[0].id == "old" && jobs[1].id != "old");
    }

    #[test]
    fn of_two_processes_in_a_pane_only_the_one_above_can_have_been_the_launcher() {
        let server = agent(0).process.unwrap();
        let at = PaneRef::example(server);
        let [below, above] = [0, 1].map(|nth| Agent { at: Some(at.clone()), ..agent(nth) });
        assert!(was_its_launcher(&below, &tracked(&above)) && !was_its_launcher(&above, &tracked(&below)));
    }
}
