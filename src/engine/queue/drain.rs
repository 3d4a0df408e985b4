//! Moves every queue on by one step, without ever waiting. The watcher and `supervise drain` both call it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::delivery::{LATER, SOON};
use super::pass::{QueueCache, QueuePass};
use super::{SECRETARY, Spool, requests};
use crate::engine::config::Config;
use crate::engine::told::{LOCKED_OUT_AFTER, Told};
use crate::model::id::AgentId;
use crate::model::status::{Notice, NoticeCause};
use crate::observe::resuming::LaunchClaim;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock::Monotonic;
use crate::sys::store::Lock;
use crate::sys::store::log::{self, log};

/// Held for each pass, so there is one drainer at a time and any may follow another.
pub(super) const LOCK: &str = "drain";

pub const LOCKED_OUT: &str = "no message can be delivered: a suspended `supervise drain` or `supervise queue` \
    holds the queue's lock; resume it or end it";

#[derive(Default)]
pub struct Drainer {
    caches: HashMap<String, QueueCache>,
    /// Since when another process has held the lock, and whether the user has been told.
    locked_out: Option<(Instant, bool)>,
    /// What the user should be told.
    pub notices: Vec<Notice>,
}

impl Drainer {
    /// Returns how soon another pass is wanted; `None` if every queue is empty.
    /// `stopping` has the ids of agents whose stops are too new to be on disk.
    pub fn pass(&mut self, snapshot: &Snapshot, config: &Config, stopping: &[AgentId]) -> Option<Duration> {
        let mut lock = log::failure("drain.failed", Lock::open(LOCK))?;
        let passed = lock.hold(Duration::ZERO, || self.serve(snapshot, config, stopping));
        let Some(next) = log::failure("drain.failed", passed)? else { return Some(self.note_locked_out()) };
        if self.locked_out.take().is_some() {
            Told::edit(|told| told.locked_out_at = None);
        }
        next
    }

    fn note_locked_out(&mut self) -> Duration {
        let (since, is_told) = self.locked_out.get_or_insert((Instant::now(), false));
        if since.elapsed() < LOCKED_OUT_AFTER {
            return SOON;
        }
        if !std::mem::replace(is_told, true) {
            log!(ERROR, "drain.blocked", error = LOCKED_OUT);
            self.notices.push(Notice::new(LOCKED_OUT, Some(NoticeCause::LockedOut)));
        }
        Told::edit(|told| told.locked_out_at = Some(Monotonic::now()));
        LATER
    }

    /// A queue that fails holds up no other.
    fn serve(&mut self, snapshot: &Snapshot, config: &Config, stopping: &[AgentId]) -> Option<Duration> {
        let requests_due = log::failure("drain.failed", requests::review(snapshot, config)).flatten();
        let mut caches = std::mem::take(&mut self.caches);
        let open =
            |spool: Spool| QueuePass::open(caches.remove(&spool.name).unwrap_or_default(), spool, snapshot);
        let mut queues: Vec<QueuePass> =
            Spool::all().into_iter().map(open).filter(|queue| !queue.is_another_namespaces()).collect();
        queues.iter_mut().for_each(|queue| queue.attempt(update));
        // One agent may have several queues. It gets one prompt at a time, and the oldest message first.
        for n in 0..queues.len() {
            let others = || queues.iter().enumerate().filter(|(m, _)| *m != n).map(|(_, queue)| queue);
            let is_engaged = queues.iter().any(|queue| queue.engages(&queues[n]));
            let rivals = others().filter(|other| other.has_same_receiver(&queues[n]));
            let oldest_elsewhere = rivals.filter_map(QueuePass::oldest_waiting).min();
            if !is_engaged && queues[n].receiver.is_some_and(|agent| !stopping.contains(&agent.id)) {
                queues[n].attempt(|queue| queue.send(oldest_elsewhere));
            }
        }
        let mut next = requests_due;
        for mut queue in queues {
            queue.attempt(|queue| queue.finish(config));
            next = next.into_iter().chain(queue.next_pass).min();
            self.notices.extend(queue.notices);
            self.caches.insert(queue.spool.name, queue.cache);
        }
        next
    }
}

/// Follows what is in flight, and finds out what is waiting.
fn update(queue: &mut QueuePass) -> Result<()> {
    queue.follow_flight()?;
    if let Some(agent) = queue.receiver.filter(|_| queue.spool.name != SECRETARY) {
        // A person who reopens a conversation with its client's own command may only want to read it.
        queue
            .spool
            .restore(|| agent.has_been_prompted() || LaunchClaim::exists(&agent.id, agent.at.as_ref()))?;
    }
    queue.list();
    // A receipt can come late, and one that has come must prevent the repeat.
    while let Some(entry) = queue.cache.waiting.front().cloned()
        && queue.progress.attempts.contains_key(&entry.id)
        && queue.has_receipt(&entry.id)
    {
        queue.confirm(&entry)?;
        queue.cache.waiting.pop_front();
    }
    queue.set_aside_if_gone()
}
