//! Naming the secretary, and saying who it is.

use anyhow::Result;

use super::agent;
use super::context::Context;
use crate::engine::secretary::{appoint, dismiss};
use crate::model::action::{Actor, NameSecretary};
use crate::model::report::SecretaryReport;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Query;
use crate::observe::{secretary, target};
use crate::sys::process::Table;
use crate::watcher;

pub fn current(cx: &Context) -> SecretaryReport {
    report(cx.snapshot(Query::default()).agents.iter().find(|agent| agent.secretary))
}

/// Anyone may name a secretary, but only one that a person has named may answer requests.
pub fn name(cx: &Context, action: &NameSecretary) -> Result<SecretaryReport> {
    let Some(target) = &action.target else {
        if !cx.dry_run {
            dismiss()?;
        }
        return Ok(current(cx));
    };
    let snapshot = cx.snapshot(Query::default());
    let agent = target::find_one(&snapshot, target)?;
    if !cx.dry_run {
        appoint(agent, cx.actor(&snapshot) == Actor::Person)?;
        watcher::ensure()?;
    }
    Ok(report(Some(agent)))
}

fn report(agent: Option<&Agent>) -> SecretaryReport {
    SecretaryReport {
        running: agent.map(|agent| (agent::entry(agent, Some(&Table::default())), agent.label())),
        named: secretary::appointment().map(|named| named.name),
    }
}
