//! What `top` asks of its host. Each returns the line that it then shows.

use crate::api::Host;
use crate::model::action::{
    Answer, Interrupt, MarkUnread, PutToSleep, Rename, Resume, Send, Stop, Target, Voice,
};
use crate::model::id::AgentId;
use crate::model::outcome::StopResult;
use crate::sys::refusal::Refusal;

type Outcome = Result<String, Refusal>;

pub fn stop(host: &dyn Host, id: AgentId) -> Outcome {
    StopResult::summarize(&host.request(Stop::one(Target::Id { id }, "asked for in top"))?)
}

pub fn sleep(host: &dyn Host, id: AgentId) -> Outcome {
    let entries = host.request(PutToSleep { targets: Some(vec![Target::Id { id }]), idle_for: None })?;
    Ok(entries.into_iter().map(|entry| entry.message).collect())
}

pub fn interrupt(host: &dyn Host, id: AgentId) -> Outcome {
    Ok(host.request(Interrupt { target: Target::Id { id } })?.message)
}

pub fn answer(host: &dyn Host, answer: Answer) -> Outcome {
    Ok(host.request(answer)?.message)
}

pub fn send(host: &dyn Host, id: AgentId, text: String, now: bool) -> Outcome {
    Ok(host.request(Send { to: vec![Target::Id { id }], text, voice: Voice::UserIfAllowed, now })?.summary())
}

pub fn rename(host: &dyn Host, id: AgentId, name: String) -> Outcome {
    let renamed = host.request(Rename { target: Target::Id { id }, name: given(name) })?;
    Ok(format!("{} is now called {}", renamed.before.name, renamed.name.unwrap_or_default()))
}

pub fn mark_unread(host: &dyn Host, id: AgentId, name: &str) -> Outcome {
    host.request(MarkUnread { target: Target::Id { id } }).map(|()| format!("{name} is marked as unread"))
}

/// With no id, every agent that is lost.
pub fn resume(host: &dyn Host, id: Option<AgentId>) -> Outcome {
    let entries = host.request(Resume::of(id.map(|id| vec![Target::Id { id }])))?;
    let lines: Vec<String> =
        entries.into_iter().flat_map(|entry| [vec![entry.told()], entry.notes].concat()).collect();
    Ok(if lines.is_empty() { "No agent of this machine is lost.".into() } else { lines.join("; ") })
}

pub fn given(text: String) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
