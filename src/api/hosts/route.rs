//! Which host a target means. A word that matches on this machine means this machine, and a pane alone always does.

use std::cell::{LazyCell, RefCell};

use super::far::Far;
use super::fleet::at_once;
use crate::api::{Host, Options};
use crate::engine::approvals::request::Request as HeldRequest;
use crate::engine::far_hosts::Known;
use crate::engine::proposals::Proposal;
use crate::engine::queue::{self, SECRETARY, receipts};
use crate::model::action::{Actor, Target};
use crate::model::question::{Proposals, Resumable};
use crate::model::status::{AgentView, Overview};
use crate::observe::snapshot::{self, Query, Snapshot};
use crate::observe::{ended, target};
use crate::sys::refusal::refusal;
use crate::sys::refusal::{Code, Refusal};
use crate::sys::tmux::PaneId;

/// The index of a far host, or `None` for this machine.
pub type Place = Option<usize>;

pub struct Router<'a> {
    hosts: &'a [Far],
    snapshot: LazyCell<Snapshot>,
    /// Whether the request can be for an agent that has ended.
    takes_ended: bool,
    /// It cannot be undone, so a name that has ceased to mean an agent here must not come to mean a far one.
    needs_host: bool,
    /// Why a word that matches nothing may yet be another host's.
    pub doubt: RefCell<Option<String>>,
}

const ANYONE: Options = Options { actor: Some(Actor::Agent), dry_run: true };

impl<'a> Router<'a> {
    pub fn new(hosts: &'a [Far], takes_ended: bool, needs_host: bool) -> Self {
        Self {
            hosts,
            snapshot: LazyCell::new(|| snapshot::take(Query::default())),
            takes_ended,
            needs_host,
            doubt: RefCell::default(),
        }
    }

    /// Where it is, and the target as that host is to be given it.
    pub fn find(&self, target: &Target) -> Result<(Place, Target), Refusal> {
        let word = match target {
            Target::Run(_) => return Ok((None, target.clone())),
            other => other.label(),
        };
        if self.is_local(word) {
            return Ok((None, target.clone()));
        }
        if let Some((name, rest)) = word.split_once('/')
            && let Some(n) = self.hosts.iter().position(|far| far.name == name)
        {
            return Ok((Some(n), Target::Word(rest.into())));
        }
        let fits = |far: &Far, by_name| {
            Known::load(&far.name)
                .overview
                .is_some_and(|all| has_id(&all, word) || by_name && has_name(&all, word))
        };
        // An id stays with its host, while any host may have given a name since it was last heard from.
        let mut found = self.those(|far| fits(far, false));
        if found.is_empty() {
            let (troubles, ()) = at_once(
                self.hosts,
                |far| far.look().err().map(|trouble| format!("{} {}", far.name, trouble.reason)),
                || (),
            );
            found = self.those(|far| fits(far, !matches!(target, Target::Id { .. })));
            if found.is_empty() {
                let takes_ended = self.takes_ended;
                found = self.those(|far| had(far, word, takes_ended));
            }
            let troubles = troubles.into_iter().flatten().collect::<Vec<_>>().join("; ");
            if found.is_empty() && !troubles.is_empty() {
                self.doubt.replace(Some(troubles));
            }
        }
        match found[..] {
            [] => Ok((None, target.clone())),
            [only] if self.needs_host && !is_id_of(&self.hosts[only], word) => {
                Err(refusal!("no agent here is called {word:?}")
                    .hint(format!("for the one on another machine, say {}/{word}", self.hosts[only].name))
                    .code(Code::NotFound))
            }
            [only] => Ok((Some(only), target.clone())),
            _ => {
                let all: String =
                    found.iter().map(|&n| format!("\n  {}/{word}", self.hosts[n].name)).collect();
                Err(refusal!("{word:?} is ambiguous; it could mean:{all}")
                    .hint("use one of those")
                    .code(Code::NotFound))
            }
        }
    }

    fn those(&self, test: impl Fn(&Far) -> bool + Sync) -> Vec<usize> {
        let (passed, ()) = at_once(self.hosts, test, || ());
        (0..passed.len()).filter(|&n| passed[n]).collect()
    }

    fn is_local(&self, word: &str) -> bool {
        let snapshot: &Snapshot = &self.snapshot;
        let is_lost = |lost: &&crate::model::recovery::EndedEntry| {
            is_called(word, &lost.id, [&lost.name, &lost.full_name])
        };
        word == SECRETARY
            || word.parse::<PaneId>().is_ok()
            || snapshot.by_id(word).is_some()
            || target::is_taken(snapshot, word, None)
            || target::find(snapshot, &Target::Word(word.into())).is_ok()
            || snapshot.lost().iter().any(is_lost)
            || snapshot.asking(word).is_some()
            || HeldRequest::load(word).is_some()
            || Proposal::load(word).is_ok()
            || word.starts_with('m') && (queue::check_queued(word).is_ok() || receipts::end(word).is_some())
            || self.takes_ended && ended::matching(snapshot, word).is_ok_and(|all| !all.is_empty())
    }
}

/// Whether a host has an agent that has ended, or a proposal that has been decided, under this word.
fn had(far: &dyn Host, word: &str, takes_ended: bool) -> bool {
    let is_it =
        |agent: &crate::model::recovery::Resumable| is_called(word, &agent.entry.id, [&agent.entry.name]);
    takes_ended && far.request_with(Resumable, ANYONE).is_ok_and(|all| all.iter().any(is_it))
        || crate::engine::proposals::is_id(word)
            && far.request_with(Proposals { id: Some(word.into()) }, ANYONE).is_ok()
}

fn is_called<'n>(word: &str, id: &str, names: impl IntoIterator<Item = &'n String>) -> bool {
    word.len() >= target::ID_PREFIX && id.starts_with(word) || names.into_iter().any(|name| name == word)
}

/// Whether a word is the id, or the beginning of the id, of one of a host's agents.
fn is_id_of(far: &Far, word: &str) -> bool {
    Known::load(&far.name).overview.is_some_and(|all| {
        let mut ids =
            all.agents.iter().map(|agent| &agent.entry.id).chain(all.lost.iter().map(|lost| &lost.id));
        ids.any(|id| is_called(word, id, []))
    })
}

fn has_id(overview: &Overview, word: &str) -> bool {
    let agents = overview.agents.iter();
    let requests = agents.clone().filter_map(|agent| Some(&agent.entry.request.as_ref()?.id));
    (agents.map(|agent| &agent.entry.id))
        .chain(overview.lost.iter().map(|lost| &lost.id))
        .chain(requests)
        .chain(overview.proposals.iter().map(|proposal| &proposal.id))
        .chain(overview.messages.iter().flatten().map(|message| &message.id))
        .any(|id| id == word)
}

fn has_name(overview: &Overview, word: &str) -> bool {
    let is_it = |AgentView { entry, full_name, team_label, .. }: &AgentView| {
        let in_team = entry.team.as_ref().map(|team| format!("{}@{team}", entry.name));
        let names = [&entry.name, full_name].into_iter().chain(team_label).chain(&entry.team).chain(&in_team);
        is_called(word, &entry.id, names)
    };
    overview.agents.iter().any(is_it)
        || overview.lost.iter().any(|lost| is_called(word, &lost.id, [&lost.name, &lost.full_name]))
}
