//! Naming the secretary, and saying who it is.

use anyhow::{Result, bail};

use super::agent;
use super::context::Context;
use crate::engine::secretary::{appoint, dismiss};
use crate::model::action::NameSecretary;
use crate::model::report::SecretaryReport;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::secretary::{self, Appointment};
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target;
use crate::sys::process::Table;
use crate::sys::refusal::{Code, Refusal};
use crate::watcher;

pub fn current(cx: &Context) -> SecretaryReport {
    let snapshot = cx.snapshot(Query::default());
    report(&snapshot, snapshot.agents.iter().find(|agent| agent.secretary))
}

/// Anyone may name a secretary, but only one that a person has named may answer requests.
pub fn name(cx: &Context, action: &NameSecretary) -> Result<SecretaryReport> {
    let snapshot = cx.snapshot(Query::default());
    let asker = cx.asker(&snapshot);
    let is_held = |named: &Appointment| {
        named.by_person && (snapshot.running(&named.id()).is_some() || snapshot.is_lost(&named.id()))
    };
    if let Some(named) = secretary::appointment().filter(|named| asker.may_be_agent() && is_held(named)) {
        let why = format!("a person has named {} as the secretary, and no agent may change that", named.name);
        bail!(Refusal::new(Code::Refused, why));
    }
    let Some(target) = &action.target else {
        if !cx.dry_run {
            dismiss()?;
        }
        return Ok(current(cx));
    };
    let agent = target::find_one(&snapshot, target)?;
    if !cx.dry_run {
        appoint(agent, matches!(asker, Asker::Person))?;
        watcher::ensure()?;
    }
    Ok(report(&snapshot, Some(agent)))
}

fn report(snapshot: &Snapshot, agent: Option<&Agent>) -> SecretaryReport {
    SecretaryReport {
        running: agent.map(|agent| (agent::entry(snapshot, agent, Some(&Table::default())), agent.label())),
        named: secretary::appointment().map(|named| named.name),
    }
}
