//! Exempting agents from automatic stops.

use anyhow::Result;

use super::agent;
use super::context::Context;
use crate::engine::keep;
use crate::model::action::Keep;
use crate::model::report::AgentSummary;
use crate::observe::snapshot::Query;
use crate::observe::target;
use crate::watcher;

pub fn run(cx: &Context, action: &Keep) -> Result<Vec<AgentSummary>> {
    // No watcher is started before the marks are set: it might stop the very agents that are to be kept.
    let snapshot = cx.snapshot(Query::default());
    let agents = target::find_all(&snapshot, &action.targets)?;
    if !cx.dry_run {
        agents.iter().try_for_each(|agent| keep::set(agent, action.kept))?;
        watcher::ensure()?;
    }
    Ok(agents.into_iter().map(agent::summary).collect())
}
