//! Which call an agent's dialog is about, where its client names calls by id.

use crate::observe::hook_record::ToldRequest;
use crate::observe::sighting::Sighting;

/// `ask` is the first of its requests that hooks have told of. `leads_top` is given if its dialog is in its lead's pane,
/// and holds the call that is on top there.
pub fn call_id(
    agent: &Sighting,
    ask: Option<&ToldRequest>,
    leads_top: Option<Option<&str>>,
) -> Option<String> {
    match (ask, leads_top) {
        (_, Some(top)) => {
            let calls = &agent.hooks()?.calls;
            top.and_then(|id| calls.get(id)).or(calls.0.last()).map(|open| open.id.clone())
        }
        (Some(ask), None) if ask.call_id.is_some() => ask.call_id.clone(),
        (None, None) if let Some(top) = agent.on_top() => Some(top.id.clone()),
        // With several calls under way, only the screen tells which of them asks.
        (_, None) => match &agent.unanswered[..] {
            [only] => Some(only.id.clone()),
            _ => None,
        },
    }
}
