//! The one hook that may wait: for as long as its dialog is open, for an answer given elsewhere.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::clients;
use crate::engine::approvals::request::{GivenAnswer, HeldRequest};
use crate::engine::config::Config;
use crate::engine::{approvals, hook_records};
use crate::model::request::Call;
use crate::observe::dialog;
use crate::observe::hook_record::{HOOK_RECORDS, HookRecord};
use crate::sys::process::{self, ProcessId};

/// If no dialog shows by then, the client may be waiting for us.
const DIALOG_WITHIN: Duration = Duration::from_secs(4);
/// Until then, an older dialog may be the last one, on its way out.
const SETTLING: Duration = Duration::from_millis(1500);
const STEP: Duration = Duration::from_millis(50);

/// The hook's output. On any doubt there is none, and the dialog stays for a person.
pub fn await_answer(agent: &ProcessId, call: &Call, payload: &Value) -> Result<Option<String>> {
    let record = HOOK_RECORDS.at(&agent.key()).load().filter(HookRecord::is_listed);
    let answers = record.as_ref().and_then(|record| clients::named(&record.client)?.answers());
    let Some((record, answers)) = record.zip(answers) else { return Ok(None) };
    let ask =
        record.state.asks.iter().rfind(|ask| ask.call == *call).filter(|_| Config::load().approvals.enabled);
    let Some((ask, permission)) =
        ask.and_then(|ask| Some((ask, answers.read(payload, agent, &record.home)?)))
    else {
        return Ok(None);
    };
    // The client ends us when a person says no, and that is no failure.
    let told = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&told))?;
    }
    let me = process::own_lineage().next().context("cannot read our own process")?.id();
    if !HeldRequest::open(&ask.id, agent, &me, permission)? {
        return Ok(None);
    }
    let answer = super::backstop::without_timeout(|| wait(agent, &ask.id, &told));
    HeldRequest::close(&ask.id)?;
    Ok(answer?
        .map(|answer| answers.response(payload, &answer.response, &approvals::denial(&ask.id, &answer))))
}

fn wait(agent: &ProcessId, id: &str, told: &AtomicBool) -> Result<Option<GivenAnswer>> {
    let (began, mut ours) = (Instant::now(), None);
    while !told.load(Ordering::Relaxed) && agent.is_alive() {
        let Some(record) = HOOK_RECORDS
            .at(&agent.key())
            .load()
            .filter(|record| record.state.asks.iter().any(|ask| ask.id == id))
        else {
            break;
        };
        let open = dialog::open_since(&record, id);
        match ours {
            Some(_) if open.is_none() => return hook_records::end_ask(agent, id).map(|()| None),
            Some(_) if open != ours => break,
            None if open.is_none() && began.elapsed() > DIALOG_WITHIN => break,
            None if began.elapsed() > SETTLING || open >= last_step(&record) => ours = open,
            _ => {}
        }
        if let Some(answer) = open.and_then(|_| HeldRequest::take(id).transpose()) {
            return answer.map(Some);
        }
        std::thread::sleep(STEP);
    }
    Ok(None)
}

/// A dialog that opened after the agent's last other step is not the one before ours.
fn last_step(record: &HookRecord) -> Option<jiff::Timestamp> {
    record.state.turn.as_ref().map(|turn| turn.at).max(record.state.answered)
}
