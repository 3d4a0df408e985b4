//! One file for each agent, from when it is first seen until thirty days after its end.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::model::record::{AgentRecord, End, Launch, Run};
use crate::observe::index::{Index, Tracked};
use crate::sys::clock;
use crate::sys::process::{self, ProcessId};
use crate::sys::store::{self, Durability, Stored};

/// An agent that a daemon starts again and again keeps its first run and its latest.
const MAX_RUNS: usize = 100;

pub fn exist() -> bool {
    AgentRecord::folder().exists()
}

/// Brings an agent's record up to date, and returns how its last run ended.
pub fn update(id: &str, tracked: &Tracked, end: Option<End>, time: Timestamp) -> Result<Option<End>> {
    let path = AgentRecord::path(id);
    let old = match store::inspect::<AgentRecord>(&path) {
        Ok(Stored::Sound(record)) => Some(record),
        Ok(Stored::Missing) => None,
        Ok(Stored::Damaged) => store::set_aside(&path).map(|()| None)?,
        // One record that cannot be read, or is a newer release's, must not hold up the others.
        Err(error) => {
            store::log::failure::<()>("state.failed", Err(error));
            return Ok(end);
        }
    };
    let (launch, mut runs) = match old {
        Some(record) => (record.launch, record.runs),
        None => (
            Launch { folder: Default::default(), config_folder: Default::default(), command: None },
            Vec::new(),
        ),
    };
    add_run(&mut runs, tracked, time);
    if let Some(run) = runs.last_mut().filter(|run| run.end.is_none() && end.is_some()) {
        run.ended = Some(time);
        run.end = end;
    }
    let Tracked { client, name, team, session, .. } = tracked.clone();
    let launch = if launch.command.is_some() { launch } else { launch_of(tracked) };
    let record = AgentRecord { id: id.into(), client, name, team, launch, session, runs };
    store::save_own(&path, &record, Durability::Rebuildable)?;
    Ok(record.runs.last().and_then(|run| run.end))
}

fn launch_of(tracked: &Tracked) -> Launch {
    let process = tracked.process.as_ref();
    let argv = process.map(|process| process::argv(process.pid)).filter(|argv| !argv.is_empty());
    // Checked after the read, so that the command line is not that of a later owner of the pid.
    let command = argv.filter(|_| process.is_some_and(ProcessId::is_alive));
    Launch { folder: tracked.cwd.clone(), config_folder: tracked.home.clone(), command }
}

/// Makes the last of `runs` the one that `tracked` describes.
fn add_run(runs: &mut Vec<Run>, tracked: &Tracked, time: Timestamp) {
    let Tracked { process, at, .. } = tracked.clone();
    match runs.last_mut() {
        Some(run) if run.process.is_none() || run.process == process => {
            run.process = process;
            run.pane = at.or(run.pane.take());
        }
        last => {
            if let Some(run) = last.filter(|run| matches!(run.end, None | Some(End::Quit))) {
                run.ended.get_or_insert(time);
                run.end = Some(End::Moved);
            }
            let began = process
                .as_ref()
                .filter(|process| process.is_local())
                .map_or(time, |process| process.start.wall());
            runs.push(Run {
                host: process::space().into(),
                process,
                pane: at,
                began,
                ended: None,
                end: None,
            });
        }
    }
    if runs.len() > MAX_RUNS {
        runs.remove(1);
    }
}

/// A stopped agent says goodbye like one that was told to quit, so only its stop knows how it ended.
pub fn note_stopped(id: &str) -> Result<()> {
    let path = AgentRecord::path(id);
    super::locked(|| {
        let Some(mut record) = store::load_own::<AgentRecord>(&path) else { return Ok(()) };
        let Some(run) = record.runs.last_mut().filter(|run| run.end.is_none()) else { return Ok(()) };
        run.ended = Some(clock::now());
        run.end = Some(End::Stopped);
        store::save_own(&path, &record, Durability::Rebuildable)
    })
}

/// Removes the records that have not changed for `kept_for`, unless their agents may still run.
pub fn expire(index: &Index, kept_for: Duration) -> Result<()> {
    let old =
        store::list(&AgentRecord::folder()).filter(|path| store::age(path).is_some_and(|age| age > kept_for));
    for path in old {
        let may_run = |record: &AgentRecord| match record.current_run() {
            Some(run) if run.host == process::space() => index.agents.contains_key(&record.id),
            Some(run) => store::host_folder(&run.host).exists(),
            None => false,
        };
        match store::inspect::<AgentRecord>(&path) {
            Ok(Stored::Sound(record)) if may_run(&record) => {}
            Ok(_) => store::remove(&path)?,
            Err(_) => {}
        }
    }
    Ok(())
}
