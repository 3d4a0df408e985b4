//! Bringing back agents that have ended, listing them, and forgetting them.

use anyhow::{Result, ensure};

use super::context::{Context, callers_environment, require_tmux};
use crate::engine::recovery::{self, PickedForResume, Terms};
use crate::model::action::{Actor, Forget, Resume, Target};
use crate::model::id::AgentId;
use crate::model::outcome::Progress;
use crate::model::record::{AgentRecord, End};
use crate::model::recovery::{EndedEntry, ResumableAgent, ResumeEntry};
use crate::observe::launch::obstacles;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target::{self, Among};
use crate::observe::{caller, ended};
use crate::sys::refusal::refusal;

pub fn run(cx: &mut Context, action: &Resume) -> Result<Vec<ResumeEntry>> {
    ensure!(
        !caller::is_sandboxed(),
        refusal!("no agent can be resumed from inside another's sandbox")
            .hint("run this from your own shell")
    );
    require_tmux()?;
    let snapshot = cx.look_or_fail(Query::default())?;
    ensure!(
        !action.force || cx.actor(&snapshot) == Actor::Person,
        refusal!("--force is for a person at a terminal").hint("run this from your own shell")
    );
    let mut ids = ids(&snapshot, action.targets.as_deref())?;
    // Every new pane and login runs the profile, and nobody has then asked for an agent that has just crashed.
    if action.targets.is_none() && caller::is_in_profile() {
        ids.retain(|id| snapshot.lost().iter().any(|lost| lost.id == *id && lost.end != End::Crashed));
    }
    if action.go_on && action.targets.as_ref().is_none_or(Vec::is_empty) {
        let interrupted = snapshot.agents.iter().filter(|agent| agent.is_running() && agent.is_interrupted);
        ids.extend(interrupted.map(|agent| agent.id.clone()));
    }
    let terms = Terms {
        picked: if action.targets.is_some() { PickedForResume::ByName } else { PickedForResume::AsLost },
        env: &callers_environment(),
        force: action.force,
        in_place: action.in_place,
        go_on: action.go_on,
    };
    if cx.dry_run {
        return Ok(ids.iter().map(|id| recovery::rehearse(&snapshot, id, terms)).collect());
    }
    Ok(recovery::run(&ids, terms, &mut |entry| {
        // A client without hooks starts no watcher, and its messages may be waiting.
        cx.start_watcher();
        cx.report(Progress::Resumed { entry: entry.clone(), total: ids.len() });
    }))
}

pub fn forget(cx: &Context, action: &Forget) -> Result<Vec<ResumeEntry>> {
    let snapshot = cx.look_or_fail(Query::default())?;
    let ids = ids(&snapshot, action.targets.as_deref())?;
    let entries = ids.iter().map(|id| recovery::forget(&snapshot, id, cx.dry_run)).collect();
    // Looking starts a watcher if there are messages to set aside.
    cx.look();
    Ok(entries)
}

/// Every target is resolved before anything is done. The lost ones come in the order of their windows.
pub fn ids(snapshot: &Snapshot, targets: Option<&[Target]>) -> Result<Vec<AgentId>> {
    let Some(targets) = targets else {
        let mut ids: Vec<AgentId> = snapshot.lost().iter().map(|lost| lost.id.clone()).collect();
        ids.sort_by_cached_key(|id| {
            let run = ended::load(snapshot, id).ok()??.last_real_run()?.clone();
            Some((run.place.map(|place| (place.session, place.index)), run.began))
        });
        return Ok(ids);
    };
    let mut ids = Vec::new();
    for target in targets {
        let new: Vec<AgentId> =
            target::ids(snapshot, target, Among::All)?.0.into_iter().filter(|id| !ids.contains(id)).collect();
        ids.extend(new);
    }
    Ok(ids)
}

/// The lost agents, each with what would keep a resume from bringing it back.
pub fn lost(snapshot: &Snapshot) -> Vec<EndedEntry> {
    let with_obstacle = |entry: &EndedEntry| {
        let record = ended::load(snapshot, &entry.id).ok().flatten();
        let obstacle = record
            .map_or(Some("its record cannot be read".into()), |record| obstacles::first_of_lost(&record));
        EndedEntry { obstacle, ..entry.clone() }
    };
    snapshot.lost().into_iter().map(with_obstacle).collect()
}

pub fn list(cx: &Context) -> Vec<ResumableAgent> {
    let snapshot = cx.look();
    let is_resumable = |record: &&AgentRecord| {
        let has_conversation = record.profile.has_worked && record.profile.session.is_some();
        let has_ended = record.current_run().is_none()
            && !snapshot.is_lost(&record.id)
            && snapshot.asleep(&record.id).is_none();
        has_conversation && has_ended && obstacles::first(record).is_none()
    };
    let lost = lost(&snapshot).into_iter().filter(|entry| entry.obstacle.is_none());
    let records = ended::all(&snapshot);
    let others = records.iter().filter(is_resumable).filter_map(EndedEntry::of);
    let lost = lost.map(|entry| ResumableAgent { entry, lost: true });
    lost.chain(others.map(|entry| ResumableAgent { entry, lost: false })).collect()
}
