//! Bringing back agents that have ended, listing them, and forgetting them.

use anyhow::{Result, ensure};

use super::context::{Context, require_tmux};
use crate::clients;
use crate::engine::recovery::{self, Picked};
use crate::model::action::{Forget, Resume, Target};
use crate::model::outcome::Progress;
use crate::model::record::AgentRecord;
use crate::model::recovery::{EndedEntry, Resumable, ResumeEntry};
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::{caller, ended};

pub fn run(cx: &mut Context, action: &Resume) -> Result<Vec<ResumeEntry>> {
    ensure!(
        !caller::is_sandboxed(),
        "no agent can be resumed from inside another's sandbox\nhint: run this from your own shell"
    );
    require_tmux()?;
    let snapshot = cx.look_or_fail(Query::default())?;
    let ids = ids(&snapshot, action.targets.as_deref())?;
    let picked = if action.targets.is_some() { Picked::ByName } else { Picked::AsLost };
    if cx.dry_run {
        return Ok(ids.iter().map(|id| recovery::rehearse(&snapshot, id, picked)).collect());
    }
    Ok(recovery::run(&ids, picked, &mut |entry| {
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
pub fn ids(snapshot: &Snapshot, targets: Option<&[Target]>) -> Result<Vec<String>> {
    let Some(targets) = targets else {
        let mut ids: Vec<String> = snapshot.lost().iter().map(|lost| lost.id.clone()).collect();
        ids.sort_by_cached_key(|id| {
            let run = ended::load(snapshot, id).ok()??.last_real_run()?.clone();
            Some((run.place.map(|place| (place.session, place.index)), run.began))
        });
        return Ok(ids);
    };
    let mut ids = Vec::new();
    for target in targets {
        let new: Vec<String> =
            ended::resolve(snapshot, target)?.into_iter().filter(|id| !ids.contains(id)).collect();
        ids.extend(new);
    }
    Ok(ids)
}

pub fn list(cx: &Context) -> Vec<Resumable> {
    let snapshot = cx.look();
    let is_resumable = |record: &&AgentRecord| {
        let has_resume = clients::named(&record.client).is_some_and(|client| client.resume().is_some());
        let has_conversation =
            record.has_worked && record.session.is_some() && record.launch.command.is_some();
        has_resume && has_conversation && record.current_run().is_none() && !snapshot.is_lost(&record.id)
    };
    let lost = snapshot.lost().into_iter().map(|entry| Resumable { entry: entry.clone(), lost: true });
    let records = ended::all(&snapshot);
    let others = records.iter().filter(is_resumable).filter_map(EndedEntry::of);
    lost.chain(others.map(|entry| Resumable { entry, lost: false })).collect()
}
