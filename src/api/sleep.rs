//! Putting agents to sleep.

use anyhow::{Result, ensure};

use super::context::Context;
use crate::engine::config::Config;
use crate::engine::sleep;
use crate::model::action::PutToSleep;
use crate::model::id::AgentId;
use crate::model::sleep::SleepEntry;
use crate::observe::snapshot::Query;
use crate::observe::{caller, target};
use crate::sys::clock;
use crate::sys::refusal::refusal;

pub fn run(cx: &Context, action: &PutToSleep) -> Result<Vec<SleepEntry>> {
    ensure!(
        !caller::is_sandboxed(),
        refusal!("no agent can be put to sleep from inside another's sandbox")
            .hint("run this from your own shell")
    );
    let snapshot = cx.look_or_fail(Query::default())?;
    let mut agents = match &action.targets {
        Some(targets) => target::find_all(&snapshot, targets)?,
        None => snapshot.agents.iter().filter(|agent| agent.is_running()).collect(),
    };
    agents.retain(|agent| action.idle_for.is_none_or(|span| clock::since(agent.since) >= span));
    let ids: Vec<AgentId> = agents.iter().map(|agent| agent.id.clone()).collect();
    Ok(sleep::run(&ids, Config::load().spare()?, cx.dry_run))
}
