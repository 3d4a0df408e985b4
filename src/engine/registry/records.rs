//! One file for each agent, from when it is first seen until thirty days after its end.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::changes::Update;
use crate::clients;
use crate::model::id::AgentId;
use crate::model::profile::Profile;
use crate::model::record::{AgentRecord, ENDED_KEPT_FOR, End, LaunchRecord, RECORDS, Run};
use crate::observe::index::{CurrentRun, INDEX, Index, Tracked};
use crate::observe::launch;
use crate::observe::resuming::LastOwner;
use crate::observe::sleep::SLEEPS;
use crate::sys::process::{self, ProcessId, kind};
use crate::sys::store::log::{self, log};
use crate::sys::store::{self, Lock, Stored};
use crate::sys::{clock, text};

/// An agent that a daemon starts again and again keeps its first run and its latest.
const MAX_RUNS: usize = 100;

pub fn exist() -> bool {
    RECORDS.folder().exists()
}

/// An agent's record as it should now be. It fails if the old one cannot be read, or is a newer release's.
pub fn updated(id: &AgentId, tracked: &Tracked, update: &Update, time: Timestamp) -> Result<AgentRecord> {
    let mut record = match RECORDS.at(id).inspect()? {
        Stored::Sound(record) => record,
        Stored::Missing | Stored::Damaged => AgentRecord { id: id.clone(), ..AgentRecord::default() },
    };
    add_run(&mut record.runs, tracked, time);
    // A resume that has not come up must not replace what it would take to try again.
    if tracked.run.has_started || record.runs.iter().all(|run| !run.has_started) {
        describe(&mut record, tracked);
        record.lost = None;
    }
    let Some(run) = record.runs.last_mut() else { return Ok(record) };
    let end = match update {
        Update::Described => return Ok(record),
        Update::Revised(loss) => *run.end.insert(*loss),
        Update::Ended(ending) => {
            run.ended.get_or_insert(ending.at);
            run.was_interrupted = ending.was_interrupted;
            run.was_mode_watched = Some(ending.was_mode_watched);
            if tracked.run.has_started {
                record.launch.is_headless |= ending.was_headless;
                record.teammates.extend(ending.teammates.iter().cloned());
            }
            // A stop has already put down the end that it knows of.
            *run.end.get_or_insert(ending.end)
        }
    };
    if tracked.run.has_started {
        let is_teammate = tracked.was_teammate || record.profile.lead.is_some();
        let is_wanted = !record.launch.is_headless && (!is_teammate || can_rejoin(&record));
        record.lost = (end.is_loss() && is_wanted).then_some(end);
    }
    Ok(record)
}

fn describe(record: &mut AgentRecord, tracked: &Tracked) {
    let old = std::mem::take(&mut record.launch);
    let old_environment = old.invocation.as_ref().and_then(|old| old.environment.as_ref());
    let salt = old_environment.map_or_else(|| text::random(16), |old| old.salt().into());
    record.launch = match launch::read(tracked, &salt) {
        // A conversation under a daemon still has the flags and the provider that it began with.
        Some(_) if tracked.hosting.is_some() && old.command.is_some() => old,
        // A client that hides its flags may have shown them for a moment.
        Some(mut new) if new.hides_flags && !old.hides_flags && old.command.is_some() => {
            let shown = old.invocation.filter(|old| old.wrapping.is_none() && old.program.is_some());
            if let Some((hidden, shown)) = new.invocation.as_mut().zip(shown) {
                (hidden.program, hidden.words) = (shown.program, shown.words);
            }
            LaunchRecord { command: old.command, hides_flags: false, is_headless: old.is_headless, ..new }
        }
        Some(new) => new,
        None if old.command.is_some() => old,
        None => {
            LaunchRecord { folder: tracked.run.cwd.clone(), config_folder: tracked.run.home.clone(), ..old }
        }
    };
    let has_worked = record.profile.has_worked || tracked.profile.has_worked;
    record.profile = Profile { has_worked, ..tracked.profile.clone() };
}

/// Whether it is a teammate that its client can give back to its lead, and that very lead still runs.
pub fn can_rejoin(record: &AgentRecord) -> bool {
    let arguments = kind::arguments(record.launch.command.as_deref().unwrap_or_default());
    record.profile.lead.as_ref().is_some_and(ProcessId::is_alive)
        && clients::stored(&record.profile.client).resume().is_some_and(|client| client.can_rejoin(arguments))
}

/// A record is all that a power cut leaves of an agent, so it is synced. No hook writes one.
pub fn save(record: &AgentRecord) -> Result<()> {
    let file = RECORDS.at(&record.id);
    if matches!(file.inspect()?, Stored::Damaged) {
        log::set_aside(&file.path)?;
    }
    file.save(record)?;
    match record
        .profile
        .session
        .as_ref()
        .filter(|_| record.current_run().is_none() && !record.launch.is_headless)
    {
        Some(session) => {
            let owner = LastOwner { agent: record.id.clone() };
            LastOwner::file(&record.profile.client, &session.id).save(&owner)
        }
        None => Ok(()),
    }
}

/// Makes the last of `runs` the one that `tracked` describes.
fn add_run(runs: &mut Vec<Run>, tracked: &Tracked, time: Timestamp) {
    let CurrentRun { process, at, place, has_started, .. } = tracked.run.clone();
    match runs.last_mut() {
        Some(run) if run.process.is_none() || run.process == process => {
            run.process = process;
            run.pane = at.or(run.pane.take());
            run.place = place.or(run.place.take());
            run.has_started |= has_started;
        }
        last => {
            let has_moved =
                |run: &&mut Run| run.end.is_none() || run.end == Some(End::Quit) && tracked.hosting.is_some();
            if let Some(run) = last.filter(has_moved) {
                run.ended.get_or_insert(time);
                run.end = Some(End::Moved);
            }
            let began = process
                .as_ref()
                .filter(|process| process.is_local())
                .map_or(time, |process| process.start.wall());
            runs.push(Run {
                host: process::namespace().into(),
                process,
                pane: at,
                began,
                ended: None,
                end: None,
                place,
                has_started,
                was_interrupted: false,
                was_mode_watched: None,
            });
        }
    }
    if runs.len() > MAX_RUNS {
        runs.remove(1);
    }
}

/// A stopped agent says goodbye like one that was told to quit, so only its stop knows how it ended.
pub fn note_stopped(
    id: &AgentId,
    end: End,
    is_stopped: impl Fn(Option<&crate::sys::process::ProcessId>) -> bool,
) -> Result<()> {
    change(id, |record| {
        if let Some(run) =
            record.runs.last_mut().filter(|run| run.end.is_none() && is_stopped(run.process.as_ref()))
        {
            run.ended = Some(clock::now());
            run.end = Some(end);
        }
    })
}

/// Changes a record, if there is one.
pub fn change(id: &AgentId, change: impl FnOnce(&mut AgentRecord)) -> Result<()> {
    locked(|| {
        let Some(old) = RECORDS.at(id).load() else { return Ok(()) };
        let mut record = old.clone();
        change(&mut record);
        if record == old { Ok(()) } else { save(&record) }
    })
}

/// Removes the records that have not changed for thirty days, unless their agents may still run.
/// A lost agent's time so counts from when its loss was found, however long it had been idle.
pub fn expire(index: &Index) -> Result<()> {
    let may_run = |record: &AgentRecord| match record.current_run() {
        Some(run) if run.host == process::namespace() => index.agents.contains_key(&record.id),
        Some(run) => store::namespace_folder(&run.host).exists(),
        None => SLEEPS.at(&record.id).load().is_some_and(|sleep| sleep.keeps_its_place()),
    };
    for (id, _) in
        RECORDS.layout.files().into_iter().filter(|(_, path)| store::age(path) > Some(ENDED_KEPT_FOR))
    {
        let id = AgentId::new(id);
        let record = match RECORDS.at(&id).inspect() {
            Ok(Stored::Sound(record)) if !may_run(&record) => record,
            Ok(Stored::Missing | Stored::Damaged) => AgentRecord::default(),
            Ok(Stored::Sound(_)) | Err(_) => continue,
        };
        forget(&id)?;
        log!(INFO, "agent.expired", name = record.profile.name, id = id, was_lost = record.lost.is_some());
    }
    Ok(())
}

pub fn locked<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let done = Lock::open(&format!("index-{}", process::namespace()))?.hold(LOCK_TIMEOUT, work)?;
    done.context("the index is locked by a process that is not answering")?
}

/// Removes the record of an agent that has ended, which is then no longer lost and cannot be resumed.
pub fn forget(id: &AgentId) -> Result<()> {
    locked(|| unlist_lost(id).and_then(|()| RECORDS.at(id).remove()))
}

/// Gives an agent that slept the end that it has now come to, after which it is not lost.
pub fn end_sleep(id: &AgentId, end: End) -> Result<()> {
    change(id, |record| {
        record.lost = None;
        if let Some(run) = record.runs.iter_mut().rfind(|run| run.has_started) {
            (run.end, run.ended) = (Some(end), Some(clock::now()));
        }
    })?;
    locked(|| unlist_lost(id))?;
    SLEEPS.at(id).remove()
}

fn unlist_lost(id: &AgentId) -> Result<()> {
    let Some(mut index) = INDEX.file().load().filter(|index| index.lost.contains_key(id)) else {
        return Ok(());
    };
    index.lost.remove(id);
    index.revision += 1;
    INDEX.file().save(&index)
}

const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
