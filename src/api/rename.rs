//! Giving an agent a name.

use anyhow::Result;

use super::agent;
use super::context::Context;
use crate::engine::{registry, rename};
use crate::model::action::Rename;
use crate::model::outcome::Renamed;
use crate::observe::target;

pub fn run(cx: &Context, action: &Rename) -> Result<Renamed> {
    let snapshot = cx.look();
    let agent = target::find_one(&snapshot, &action.target)?;
    action.name.iter().try_for_each(|name| rename::check(&snapshot, name, Some(&agent.id)))?;
    let before = agent::summary(agent);
    if cx.dry_run {
        return Ok(Renamed { before, name: action.name.clone() });
    }
    rename::set(agent, action.name.as_deref())?;
    // Looking puts the new name in its record, but for an agent that sleeps.
    let snapshot = cx.look();
    if let Some(asleep) = snapshot.asleep(&agent.id) {
        registry::change(&agent.id, |record| {
            record.profile.name.clone_from(&asleep.profile.name);
            record.profile.named_by.clone_from(&asleep.profile.named_by);
        })?;
    }
    Ok(Renamed { name: snapshot.by_id(&agent.id).map(|agent| agent.full_name()), before })
}
