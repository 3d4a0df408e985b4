//! Proof that an agent is still in the wide permission mode that its record has.
//!
//! A person can narrow the mode with a key, and no client reports that. So a wide mode is given again only with a
//! voucher: an empty file, which is there for as long as such a change would be seen and recorded. Taking it away
//! needs no room on the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::model::activity::Activity;
use crate::model::mod_report::RELAYED;
use crate::observe::agent::Agent;
use crate::observe::index::Tracked;
use crate::observe::namespaces;
use crate::observe::snapshot::Snapshot;
use crate::sys::process::{self, ProcessId};
use crate::sys::store::{self, Format, Place, Plain, Writing};
use crate::sys::{clock, text};

/// How far the time of a terminal's last input can be behind.
const INPUT_GRAIN: Duration = Duration::from_secs(8);
/// An older snapshot is that of a process which was held up, and a change may have come since.
const FRESH_FOR: Duration = Duration::from_secs(2);

/// A process has ended this soon after it has closed its pipes.
const DIES_WITHIN: Duration = Duration::from_millis(100);

pub const VOUCHERS: Format<Plain, str> =
    Format::plain("voucher", Place::Local("vouchers/*"), Writing::Synced);

/// `PID.DIGEST`. The digest ties it to one process and to one state of its record.
fn path(tracked: &Tracked) -> Option<PathBuf> {
    let (process, mode) = (tracked.run.process.as_ref()?, tracked.profile.last_mode());
    let digest = text::digest(format!("{} {:?} {:?}", process.key(), mode.reported, mode.shown));
    Some(VOUCHERS.at(&format!("{}.{digest}", process.pid)).path)
}

pub fn exists(tracked: &Tracked) -> bool {
    path(tracked).is_some_and(|path| path.exists())
}

/// The running agents that are in a wide mode.
pub fn wide_agents(snapshot: &Snapshot) -> impl Iterator<Item = (&Agent, &Tracked)> {
    snapshot.agents.iter().filter(|agent| agent.is_running()).filter_map(|agent| {
        let tracked =
            snapshot.basis.tracked.get(&agent.id).filter(|tracked| tracked.is_of_this_namespace())?;
        agent.client.resume()?.is_wide(tracked.profile.last_mode().latest()?).then_some((agent, tracked))
    })
}

/// True if its screen cannot show the mode, and a key may have reached it since its client reported one.
fn may_have_changed(agent: &Agent, tracked: &Tracked) -> bool {
    let has_had_no_key = || {
        let turn = agent.hooks()?.turn.as_ref().filter(|turn| turn.activity != Activity::Ready)?;
        tracked.profile.last_mode().reported?;
        Some(agent.pane.as_ref()?.input_age()? > clock::since(turn.at) + INPUT_GRAIN)
    };
    tracked.hides_mode && has_had_no_key() != Some(true)
}

/// Brings the vouchers in line with a snapshot, whether or not that could be recorded.
pub fn review(snapshot: &Snapshot) -> Result<()> {
    let certain = wide_agents(snapshot).filter(|(agent, tracked)| !may_have_changed(agent, tracked));
    let wanted: BTreeMap<PathBuf, &Agent> =
        certain.filter_map(|(agent, tracked)| Some((path(tracked)?, agent))).collect();
    let present: BTreeSet<PathBuf> = store::list(&VOUCHERS.folder()).collect();
    // An agent that has gone keeps its voucher until its end is in its record.
    let awaits_record = |voucher: &PathBuf| {
        snapshot.basis.index.agents.iter().any(|(id, tracked)| {
            tracked.ended.is_none()
                && snapshot.running(id).is_none()
                && path(tracked).as_ref() == Some(voucher)
        })
    };
    // A mod goes with its agent, and a look that overlaps their end finds the mode unwatched.
    let has_died_with_mod = |voucher: &PathBuf| {
        let mut agents = wide_agents(snapshot).filter(|(_, tracked)| path(tracked).as_ref() == Some(voucher));
        agents.any(|(agent, _)| {
            agent.process.as_ref().is_some_and(|process| {
                let had_mod = RELAYED
                    .at(&process.key())
                    .load()
                    .is_some_and(|told| !told.is_silent && told.relay.is_gone());
                had_mod && clock::poll(DIES_WITHIN, || process.is_gone_by_now().then_some(())).is_some()
            })
        })
    };
    let stays = |voucher: &PathBuf| {
        wanted.contains_key(voucher) || awaits_record(voucher) || has_died_with_mod(voucher)
    };
    for voucher in present.iter().filter(|voucher| !stays(voucher)) {
        store::remove(voucher)?;
    }
    // The screen of an agent that has died since may have been its shell's, and it would keep the voucher for good.
    let may_vouch = |agent: &Agent| {
        agent.process.as_ref().is_some_and(ProcessId::is_alive)
            && clock::since(snapshot.basis.time) < FRESH_FOR
            && namespaces::is_active(process::namespace())
    };
    for (voucher, _) in
        wanted.iter().filter(|(voucher, agent)| !present.contains(*voucher) && may_vouch(agent))
    {
        VOUCHERS.open(voucher.clone()).mark()?;
    }
    Ok(())
}

/// For when no watcher would see a change. An agent that has gone can make none, and keeps its voucher.
pub fn withdraw_from_living() {
    let is_of_living = |voucher: &PathBuf| {
        voucher.file_stem().and_then(|pid| pid.to_str()?.parse().ok()).and_then(process::Info::of).is_some()
    };
    for voucher in store::list(&VOUCHERS.folder()).filter(is_of_living) {
        store::log::failure("state.failed", store::remove(&voucher));
    }
}
