//! Conversations that run under a client's daemon, and the processes in panes that only show them.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use super::clues::Clues;
use crate::clients::daemon::{Conversation, DaemonViewer, Title};
use crate::clients::{self, Client};
use crate::model::hosting::Hosting;
use crate::observe::found::FoundAgent;
use crate::sys::process::{Env, ProcessId};

/// Adds the conversations that daemons run, and puts each in the place of the process that shows it.
pub fn follow(clues: &Clues, agents: &mut Vec<FoundAgent>) {
    for client in clients::IN_CODE.into_iter().filter(|client| client.daemon().is_some()) {
        let records = clues.records.iter().map(|record| (&record.client, &record.home));
        let tracked = clues.index.agents.values().map(|tracked| (&tracked.profile.client, &tracked.run.home));
        let known = records.chain(tracked).filter(|(name, _)| *name == client.name()).map(|(_, home)| home);
        let running =
            agents.iter().filter(|agent| agent.client.name() == client.name()).map(|agent| &agent.home);
        let own = client.home(&Env::own());
        let homes: BTreeSet<&PathBuf> =
            known.chain(running).chain([&own]).filter(|home| home.is_absolute()).collect();
        for home in homes.into_iter().cloned().collect::<Vec<_>>() {
            follow_daemon(clues, agents, client, home);
        }
    }
    // A process that has handed its conversation over is no agent, even once that conversation has ended.
    let hostings = clues.index.agents.values().filter_map(|tracked| tracked.hosting.as_ref());
    let viewers: Vec<&ProcessId> = hostings.flat_map(Hosting::viewers).collect();
    agents.retain(|agent| agent.process.as_ref().is_none_or(|process| !viewers.contains(&process)));
}

fn follow_daemon(clues: &Clues, agents: &mut Vec<FoundAgent>, client: &'static dyn Client, home: PathBuf) {
    let Some(daemon) = client.daemon() else { return };
    let is_in_pane = |agent: &FoundAgent| agent.hosting.is_none() && agent.at.is_some();
    let own_agents: HashSet<u32> = agents
        .iter()
        .filter(|agent| is_in_pane(agent))
        .filter_map(|agent| Some(agent.process.as_ref()?.pid))
        .collect();
    let conversations = daemon.conversations(&home, &|pid| own_agents.contains(&pid));
    if conversations.is_empty() {
        return;
    }
    let viewer_of = |agent: &FoundAgent| {
        let is_candidate = is_in_pane(agent) && agent.home == home && agent.teammate().is_none();
        let viewer =
            daemon.viewer(agent.process.as_ref().filter(|p| is_candidate && p.is_alive())?, &home)?;
        // Until its job has started, the process that hands it over still stands for the agent.
        let is_early =
            matches!(&viewer, DaemonViewer::Origin(job) if conversations.iter().all(|c| c.job != *job));
        (!is_early).then_some(viewer)
    };
    let mut viewers = Vec::new();
    for agent in std::mem::take(agents) {
        match viewer_of(&agent) {
            Some(viewer) => viewers.push((agent, viewer)),
            None if conversations.iter().any(|c| agent.process.as_ref() == Some(&c.process)) => {}
            None => agents.push(agent),
        }
    }
    let titles =
        viewers.iter().map(|(agent, _)| agent.pane.as_ref().map(|pane| daemon.read_title(&pane.title)));
    let shown =
        shown_jobs(&titles.map(|title| title.unwrap_or(Title::Other)).collect::<Vec<_>>(), &conversations);
    for conversation in &conversations {
        let job = conversation.job.as_str();
        let is_its_own = |n: &usize| match &viewers[*n].1 {
            DaemonViewer::Origin(own) => own == job,
            // `attach` also takes the whole id of a session, which begins with that of its job.
            DaemonViewer::Attached(own) => own.starts_with(job),
            DaemonViewer::List => false,
        };
        let showing = (0..viewers.len()).find(|&n| shown[n] == Some(job));
        let viewer = showing.or_else(|| (0..viewers.len()).filter(is_its_own).find(|&n| shown[n].is_none()));
        let viewer = viewer.map(|n| &viewers[n].0);
        let origin =
            viewers.iter().find(|(_, viewer)| matches!(viewer, DaemonViewer::Origin(own) if own == job));
        // One that is leaving removes its own file first, and would then pass for an agent again.
        let known_origin = || {
            let of_home = clues.index.agents.values().filter(|tracked| tracked.run.home == home);
            of_home
                .filter_map(|tracked| tracked.hosting.as_ref())
                .find(|known| known.job == job)?
                .origin
                .clone()
        };
        let hosting = Hosting {
            job: job.into(),
            moved_from: conversation.moved_from.clone(),
            origin: origin.and_then(|(agent, _)| agent.process.clone()).or_else(known_origin),
            viewer: viewer.and_then(|agent| agent.process.clone()),
            is_shown: showing.is_some(),
        };
        let at = viewer.and_then(|agent| agent.at.clone());
        let agent = clues.solo(client, Some(conversation.process.clone()), at);
        agents.push(FoundAgent { hosting: Some(hosting), home: home.clone(), ..agent });
    }
}

/// The job that each viewer shows. A person can switch a viewer to any, and only its pane's title tells.
fn shown_jobs<'a>(titles: &[Title], conversations: &'a [Conversation]) -> Vec<Option<&'a str>> {
    let sole = |is_it: &dyn Fn(&str) -> bool| {
        let mut found = conversations.iter().filter(|each| each.title.as_deref().is_some_and(is_it));
        found.next().filter(|_| found.next().is_none()).map(|conversation| conversation.job.as_str())
    };
    let shown = |title: &Title| match title {
        Title::Named(name) => sole(&|own| own == *name),
        Title::Unnamed => sole(&|own| !titles.contains(&Title::Named(own))),
        Title::Other => None,
    };
    titles.iter().map(shown).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pane_shows_a_conversation_only_if_no_other_fits_its_title() {
        let process = crate::sys::process::own_lineage().next().unwrap().id();
        let conversation = |job: &str, title: Option<&str>| Conversation {
            process: process.clone(),
            job: job.into(),
            moved_from: None,
            title: title.map(str::to_owned),
        };
        let all = [conversation("a", Some("fix")), conversation("b", Some("hi")), conversation("c", None)];
        let titles = [Title::Named("fix"), Title::Unnamed, Title::Other];
        assert_eq!(shown_jobs(&titles, &all), [Some("a"), Some("b"), None]);
        assert_eq!(shown_jobs(&[Title::Unnamed, Title::Named("gone")], &all), [None, None]);
    }
}
