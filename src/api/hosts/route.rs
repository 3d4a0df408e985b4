//! Which host a target means. A word that matches on this machine means this machine, and a pane alone always does.

use std::cell::{LazyCell, RefCell};

use super::far::Far;
use crate::api::{Host, Options};
use crate::engine::approvals::request::HeldRequest;
use crate::engine::far_hosts::KnownHost;
use crate::engine::proposals::Proposal;
use crate::engine::queue::{self, SECRETARY, receipts};
use crate::model::action::{Actor, Target};
use crate::model::aliases::{Aliases, Standing};
use crate::model::question::{Proposals, Resumable};
use crate::model::status::Overview;
use crate::observe::snapshot::{self, Query, Snapshot};
use crate::observe::target::{self, Among};
use crate::sys::parallel::at_once;
use crate::sys::refusal::{Code, Refusal, refusal};
use crate::sys::tmux::PaneId;

/// The index of a far host, or `None` for this machine.
pub type HostIndex = Option<usize>;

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
    pub fn find(&self, target: &Target) -> Result<(HostIndex, Target), Refusal> {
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
            KnownHost::load(&far.name).overview.is_some_and(|all| {
                has_id(&all, word) || by_name && aliases(&all).any(|agent| agent.fits(word))
            })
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
        let among = if self.takes_ended { Among::All } else { Among::ListedOrLost };
        word == SECRETARY
            || word.parse::<PaneId>().is_ok()
            || target::is_known(snapshot, word, among)
            || snapshot.asking(word).is_some()
            || HeldRequest::load(word).is_some()
            || Proposal::load(word).is_ok()
            || word.starts_with('m') && (queue::check_queued(word).is_ok() || receipts::end(word).is_some())
    }
}

/// Whether a host has an agent that has ended, or a proposal that has been decided, under this word.
fn had(far: &dyn Host, word: &str, takes_ended: bool) -> bool {
    let is_it = |agent: &crate::model::recovery::ResumableAgent| {
        Aliases::of_ended(&agent.entry, Standing::Ended).fits(word)
    };
    takes_ended && far.request_with(Resumable, ANYONE).is_ok_and(|all| all.iter().any(is_it))
        || crate::engine::proposals::is_id(word)
            && far.request_with(Proposals { id: Some(word.into()) }, ANYONE).is_ok()
}

fn aliases(overview: &Overview) -> impl Iterator<Item = Aliases> {
    let lost = overview.lost.iter().map(|lost| Aliases::of_ended(lost, Standing::Lost));
    overview.agents.iter().map(Aliases::of_view).chain(lost)
}

/// Whether a word is the id, or the beginning of the id, of one of a host's agents.
fn is_id_of(far: &Far, word: &str) -> bool {
    KnownHost::load(&far.name)
        .overview
        .is_some_and(|all| aliases(&all).any(|agent| agent.id.begins_with(word)))
}

/// Whether a word is the whole id of anything that a host has.
fn has_id(overview: &Overview, word: &str) -> bool {
    let requests = overview.agents.iter().filter_map(|agent| Some(&agent.entry.request.as_ref()?.id));
    let proposals = overview.proposals.iter().map(|proposal| &proposal.id);
    let messages = overview.messages.iter().flatten().map(|message| &message.id);
    aliases(overview).any(|agent| agent.id.as_str() == word)
        || requests.chain(proposals).chain(messages).any(|id| id == word)
}
