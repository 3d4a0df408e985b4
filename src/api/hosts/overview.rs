//! One overview of every host.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::far::Far;
use crate::api::{Host, Options, adopt, local};
use crate::engine::far_hosts::KnownHost;
use crate::model::action::Actor;
use crate::model::health;
use crate::model::host::{HostEntry, Trouble};
use crate::model::id::AgentId;
use crate::model::question::{Screens, Status, WhoAmI};
use crate::model::state::State;
use crate::model::status::Overview;
use crate::sys::parallel::at_once;
use crate::sys::refusal::Refusal;
use crate::sys::{clock, text};

const REFRESH: Duration = Duration::from_millis(250);
/// A face that has not asked for this long has been closed.
const WANTED_FOR: Duration = Duration::from_secs(2);

/// The far screens for a face that asks again and again. Threads fetch them, so that it never waits for a host.
#[derive(Default)]
pub struct FarScreens(Mutex<HashMap<String, Arc<Mutex<Fetched>>>>);

struct Fetched {
    wanted: Screens,
    asked: Instant,
    by_agent: HashMap<AgentId, String>,
}

impl FarScreens {
    fn is_following(&self, host: &str) -> bool {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.get(host).is_some_and(|fetched| Arc::strong_count(fetched) > 1)
    }

    fn of(&self, host: &str, wanted: &Screens) -> HashMap<AgentId, String> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Only its thread holds another reference.
        all.retain(|_, fetched| Arc::strong_count(fetched) > 1);
        let fetched = all.entry(host.into()).or_insert_with(|| {
            let fetched = Arc::new(Mutex::new(Fetched {
                wanted: wanted.clone(),
                asked: Instant::now(),
                by_agent: HashMap::new(),
            }));
            let (far, shared) = (Far { name: host.into() }, fetched.clone());
            std::thread::spawn(move || fetch(&far, &shared));
            fetched
        });
        let mut fetched = fetched.lock().unwrap_or_else(PoisonError::into_inner);
        (fetched.wanted, fetched.asked) = (wanted.clone(), Instant::now());
        fetched.by_agent.clone()
    }
}

fn fetch(far: &dyn Host, fetched: &Mutex<Fetched>) {
    let state = || fetched.lock().unwrap_or_else(PoisonError::into_inner);
    while state().asked.elapsed() < WANTED_FOR {
        let question = Status { screens: state().wanted.clone(), ..Status::default() };
        let agents = far
            .request_with(question, Options { actor: Some(Actor::Agent), dry_run: false })
            .map(|theirs| theirs.agents);
        let screens = agents.into_iter().flatten().filter_map(|agent| Some((agent.entry.id, agent.screen?)));
        state().by_agent = screens.collect();
        std::thread::sleep(REFRESH);
    }
}

pub fn of_all(
    hosts: &[Far],
    question: &Status,
    options: Options,
    screens: &FarScreens,
) -> Result<Overview, Refusal> {
    // A face that shows screens asks several times a second. After its first look, what a host has pushed will do.
    let is_live = !matches!(question.screens, Screens::None);
    let look = |far: &Far| {
        let trouble = if is_live && screens.is_following(&far.name) { None } else { far.look().err() };
        let known = KnownHost::load(&far.name);
        KnownHost { trouble: trouble.or(known.trouble), ..known }
    };
    let (known, ours) = at_once(hosts, look, || local().request_with(question.clone(), options));
    let mut all = ours?;
    let own_proposals = all.proposals.len();
    for (Far { name }, KnownHost { trouble, last_seen, overview, .. }) in hosts.iter().zip(known) {
        let trouble = trouble.or_else(|| overview.is_none().then(Trouble::silent));
        let far_screens = if is_live { screens.of(name, &question.screens) } else { HashMap::new() };
        if let Some(mut theirs) = overview {
            adopt::overview(name, &mut theirs);
            theirs
                .agents
                .iter_mut()
                .for_each(|agent| agent.screen = far_screens.get(&agent.entry.id).cloned());
            if trouble.is_some() {
                make_unknown(name, &mut theirs, last_seen.unwrap_or_else(clock::now));
            }
            add(&mut all, theirs);
        }
        let reason = trouble.as_ref().map(|trouble| format!("{name} {}", trouble.reason));
        all.problems.extend(reason.clone());
        all.hosts.push(HostEntry {
            name: name.clone(),
            reachable: trouble.is_none(),
            last_seen: last_seen.filter(|_| trouble.is_some()),
            problem: trouble.map(|trouble| trouble.problem),
            reason,
        });
    }
    if all.proposals.len() > own_proposals && local().request_with(WhoAmI, options)? != Actor::Person {
        all.proposals[own_proposals..]
            .iter_mut()
            .for_each(|proposal| proposal.preview = "only a person is shown this".into());
    }
    sort(&mut all);
    Ok(all)
}

fn make_unknown(host: &str, theirs: &mut Overview, last_seen: jiff::Timestamp) {
    for agent in &mut theirs.agents {
        let reason = format!(
            "last seen {} at {}; {host} cannot be reached",
            agent.state_word(),
            clock::local(last_seen)
        );
        (agent.headline, agent.entry.reason) = (text::line(&reason, 300), reason);
        (agent.entry.state, agent.entry.since, agent.entry.only_relays) = (State::Unknown, last_seen, false);
        (agent.entry.concerns, agent.entry.activity, agent.is_reply) = (Vec::new(), None, false);
        (agent.request, agent.entry.request, agent.run, agent.is_closable_orphan) = (None, None, None, false);
    }
    theirs.proposals.clear();
    theirs.problems.clear();
}

/// An id that is taken stays its first owner's, so no host can stand in for another's agent.
fn add(all: &mut Overview, theirs: Overview) {
    let ids = all.agents.iter().map(|agent| &agent.entry.id).chain(all.lost.iter().map(|lost| &lost.id));
    let taken: HashSet<AgentId> = ids.cloned().collect();
    let proposed: HashSet<String> = all.proposals.iter().map(|proposal| proposal.id.clone()).collect();
    all.agents.extend(theirs.agents.into_iter().filter(|agent| !taken.contains(&agent.entry.id)));
    all.lost.extend(theirs.lost.into_iter().filter(|lost| !taken.contains(&lost.id)));
    all.proposals.extend(theirs.proposals.into_iter().filter(|proposal| !proposed.contains(&proposal.id)));
    all.queue_depth = all.queue_depth.saturating_add(theirs.queue_depth);
    if let Some(messages) = &mut all.messages {
        messages.extend(theirs.messages.into_iter().flatten());
    }
    all.notices.extend(theirs.notices);
    all.problems.extend(theirs.problems);
    all.quotas.extend(theirs.quotas);
    all.lacks_hooks &= all.agents.iter().any(|agent| agent.entry.host.is_none());
}

/// As on one machine: among teams and within each, whoever most needs a person comes first.
fn sort(all: &mut Overview) {
    all.agents
        .sort_by_key(|agent| (health::need(agent.entry.state, &agent.entry.concerns), agent.entry.since));
    let (mut order, key) =
        (HashMap::new(), |agent: &crate::model::status::AgentView| format!("{:?}", agent.group()));
    for (n, agent) in all.agents.iter().enumerate() {
        order.entry(key(agent)).or_insert(n);
    }
    all.agents.sort_by_cached_key(|agent| order.get(&key(agent)).copied());
    all.lost.sort_by_key(|lost| std::cmp::Reverse(lost.ended_at));
    all.notices.sort_by_key(|notice| notice.at);
}
