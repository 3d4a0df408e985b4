//! Writes what an agent's hooks say into that agent's own file.

use anyhow::Result;

use super::fired;
use crate::clients::{Client, Hook};
use crate::model::mod_report::{ORDERS, RELAYED};
use crate::observe::hook_record::{HOOK_RECORDS, HookRecord};
use crate::sys::process::{Info, ProcessId};
use crate::sys::{clock, text};

/// Adds a hook call to the record of the agent that made it.
pub fn note(agent: &Info, client: &'static dyn Client, event: &str, hook: &Hook) -> Result<HookRecord> {
    HOOK_RECORDS.at(&agent.id().key()).update(|old| {
        let mut record = old.unwrap_or_else(|| HookRecord::new(agent, client));
        record.heard = clock::now();
        if record.fired.len() < 64 {
            record.fired.insert(event.into(), record.heard);
        }
        record.state.apply(hook, record.heard);
        record
    })
}

/// For a request whose dialog was seen to close, though no hook may say so for a long time.
pub fn end_ask(process: &ProcessId, id: &str) -> Result<()> {
    let end = |record: &mut HookRecord| record.state.asks.retain(|ask| ask.id != id);
    HOOK_RECORDS.at(&process.key()).change(end)
}

/// For a change of mode between hooks, which only the mod reports.
pub fn note_mode(process: &ProcessId, mode: Option<&str>) -> Result<()> {
    let Some(mode) = mode.map(|mode| text::line(mode, 100)) else { return Ok(()) };
    HOOK_RECORDS.at(&process.key()).change(|record| {
        if record.state.permission_mode.replace(mode.clone()).is_some_and(|before| before != mode) {
            record.state.mode_changed = Some(clock::now());
        }
    })
}

/// True for the first caller only.
pub fn greet(process: &ProcessId) -> Result<bool> {
    let mut is_first = false;
    let mark = |record: &mut HookRecord| is_first = !std::mem::replace(&mut record.greeted, true);
    HOOK_RECORDS.at(&process.key()).change(mark)?;
    Ok(is_first)
}

pub fn discard(record: &HookRecord) -> Result<()> {
    fired::keep(&record.client, &record.fired)?;
    let key = record.process.key();
    RELAYED.at(&key).remove()?;
    ORDERS.at(&key).remove()?;
    HOOK_RECORDS.at(&key).remove()
}
