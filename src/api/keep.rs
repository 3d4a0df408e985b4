//! A person's marks on agents: exempt from automatic stops, and unread.

use anyhow::{Result, ensure};

use super::agent;
use super::context::Context;
use crate::engine::keep;
use crate::model::action::{Keep, Target};
use crate::model::report::AgentSummary;
use crate::model::state::State;
use crate::observe::snapshot::Query;
use crate::observe::target;
use crate::observe::unread::UNREAD;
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

pub fn mark_unread(cx: &Context, target: &Target) -> Result<()> {
    let snapshot = cx.look();
    let agent = target::find_one(&snapshot, target)?;
    ensure!(
        matches!(agent.state, State::Idle | State::Done | State::Asleep),
        "{} is {}, and has no reply to come back to",
        agent.full_name(),
        agent.state.phrase()
    );
    if cx.dry_run { Ok(()) } else { UNREAD.at(&agent.id).mark() }
}
