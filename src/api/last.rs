//! An agent's last reply.

use anyhow::{Context as _, Result};

use super::context::{Context, refuse};
use crate::clients::{self, transcript};
use crate::engine::registry::journal;
use crate::engine::stop::scrollback;
use crate::model::action::Target;
use crate::model::event::EventKind;
use crate::model::outcome::{LastSight, Said};
use crate::model::profile::Session;
use crate::model::record::AgentRecord;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::ended;
use crate::observe::snapshot::Snapshot;
use crate::observe::target::{self, Among};
use crate::sys::refusal::{Code, Refusal, refusal};
use crate::sys::{clock, store, text};

/// A client may write its transcript a moment after its hook has told of the reply.
const WRITTEN_WITHIN: std::time::Duration = std::time::Duration::from_secs(2);

pub fn run(cx: &Context, target: &Target) -> Result<Said> {
    let snapshot = cx.look();
    match target::find_one(&snapshot, target) {
        Ok(agent) => of_listed(agent),
        Err(error) => of_ended(&sole_ended(&snapshot, target).ok_or(error).map_err(refuse(Code::NotFound))?),
    }
}

pub fn remains(cx: &Context, target: &Target) -> Result<LastSight> {
    const ROWS: usize = 60;
    let snapshot = cx.look();
    let record = sole_ended(&snapshot, target).context("no such agent has ended")?;
    let (mut prompt, mut reply) = (None, None);
    let from = record.runs.first().map_or(snapshot.basis.time, |run| run.began);
    for event in journal::read_back_to(from, &[record.id.as_str()].into()) {
        match event.kind {
            EventKind::Prompted { text } => (prompt, reply) = (Some(text), None),
            EventKind::Replied { text, ending } => reply = ending.or(Some(text)),
            _ => {}
        }
    }
    // It may hold what the person did in that pane's shell.
    let file = scrollback::latest(&record.id).filter(|_| matches!(cx.asker(&snapshot), Asker::Person));
    let (saved, _) = file.and_then(|file| store::read_end(&file, 64 << 10)).unwrap_or_default();
    let rows: Vec<String> = saved.lines().map(text::without_controls).collect();
    let screen = rows[rows.len().saturating_sub(ROWS)..].to_vec();
    Ok(LastSight { folder: record.launch.folder.to_string_lossy().into_owned(), prompt, reply, screen })
}

fn sole_ended(snapshot: &Snapshot, target: &Target) -> Option<AgentRecord> {
    let (ids, _) = target::ids(snapshot, target, Among::All).ok()?;
    let [id] = &ids[..] else { return None };
    ended::load(snapshot, id).ok()?.filter(|record| record.current_run().is_none())
}

fn recorded(client: &str, session: Option<&Session>, home: &std::path::Path) -> Option<String> {
    let client = clients::named(client)?.conversation()?;
    Some(transcript::last_reply(client, &client.file(session?, home)?, false)?.reply)
}

fn of_listed(agent: &Agent) -> Result<Said> {
    let told = agent.excerpts().iter().rfind(|excerpt| excerpt.is_reply);
    let read = || recorded(agent.client.name(), agent.session.as_ref(), &agent.home);
    let is_that_one = |reply: &String| {
        told.is_none_or(|told| text::line(reply, usize::MAX).contains(told.text.trim_end_matches('…')))
    };
    let patience =
        told.map_or(Default::default(), |told| WRITTEN_WITHIN.saturating_sub(clock::since(told.at)));
    let whole = clock::poll(patience, || read().filter(is_that_one));
    let is_whole = whole.is_some() || told.is_some_and(|told| !told.text.ends_with('…'));
    let reply = whole.or(told.map(|told| told.text.clone()));
    let reply = reply.with_context(|| no_reply(&agent.full_name(), agent.client.name()))?;
    Ok(Said { id: agent.id.clone(), name: agent.full_name(), reply, is_whole })
}

fn of_ended(record: &AgentRecord) -> Result<Said> {
    let reply =
        recorded(&record.profile.client, record.profile.session.as_ref(), &record.launch.config_folder);
    let reply = reply.with_context(|| no_reply(&record.full_name(), &record.profile.client))?;
    Ok(Said { id: record.id.clone(), name: record.full_name(), reply, is_whole: true })
}

fn no_reply(name: &str, client: &str) -> Refusal {
    match clients::stored(client).conversation() {
        Some(_) => refusal!("{name} has given no reply in its conversation"),
        None => {
            refusal!("the replies of {client} cannot be read").hint(format!("look at the pane of {name}"))
        }
    }
}
