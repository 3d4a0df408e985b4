//! Whether a usage limit has stopped an agent, and when it is reset.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::index::Tracked;
use super::resuming::LaunchClaim;
use super::sighting::Sighting;
use crate::model::activity::{Activity, Stamped};
use crate::model::id::AgentId;
use crate::model::limit::Limit;
use crate::model::reason::{Failure, Reason};
use crate::sys::clock;
use crate::sys::store::{self, DAY, Format, Place, Plain, Writing};

/// A client has written the exact time into its transcript by then.
const RECORDED_WITHIN: Duration = Duration::from_secs(10);

/// A limit holds until the next turn begins.
pub fn find(agent: &Sighting, before: Option<&Tracked>, now: Timestamp) -> Option<Limit> {
    let limit = last_hit(agent, earlier_limit(agent, before, now), now)?;
    Some(Limit { is_lifted: lifted_mark(&agent.id, limit).exists(), ..limit })
}

pub const LIFTED: Format<Plain, str> =
    Format::plain("lifted-limit", Place::Local("lifted-limits/*"), Writing::Replaced)
        .kept_for(DAY.saturating_mul(7));

/// An empty file that lifts this limit's hold on the agent's messages. The next limit holds them again.
pub fn lifted_mark(id: &AgentId, limit: Limit) -> store::File<Plain> {
    LIFTED.at(&format!("{id}-{}", limit.hit_at.as_millisecond()))
}

fn last_hit(agent: &Sighting, before: Option<Limit>, now: Timestamp) -> Option<Limit> {
    let by_hooks = agent.hooks().and_then(|hooks| hooks.turn.as_ref());
    let reports = by_hooks.into_iter().chain(&agent.sources.record);
    let Some(Stamped { activity, at }) = reports.max_by_key(|report| report.at) else { return before };
    let known = before.filter(|before| before.hit_at == *at);
    match activity {
        Activity::Ready => before,
        _ if known.is_some() && clock::has_passed(RECORDED_WITHIN, *at, now) => known,
        Activity::Failed(Reason { kind: Failure::RateLimit { resets_at }, text }) => {
            let transcript = agent.session.as_ref().and_then(|session| session.transcript.as_deref());
            let resets_at =
                resets_at.or_else(|| agent.client.limit_reset(*at, text, transcript.map(Path::new)))?;
            Some(Limit::new(*at, resets_at))
        }
        _ => None,
    }
}

/// A limit outlasts a resume, and not a change of conversation. A client that starts may name another for a moment.
fn earlier_limit(agent: &Sighting, before: Option<&Tracked>, time: Timestamp) -> Option<Limit> {
    if let Some(record) = &agent.resumed_from {
        // Whoever has quit an agent, or reopens it by hand after the reset, has not asked for it to go on.
        let is_resumed_by_us = LaunchClaim::exists(&agent.id, agent.at.as_ref());
        let limit = record.profile.limit?;
        let is_meant_to_go_on = record.lost.is_some() && (is_resumed_by_us || limit.holds(time));
        let limit = Limit { is_called_off: limit.is_called_off || !is_meant_to_go_on, ..limit };
        return (!limit.is_called_off || limit.holds(time)).then_some(limit);
    }
    let before = before?;
    let has_changed =
        before.profile.session.as_ref().zip(agent.session_id()).is_some_and(|(then, now)| then.id != now);
    before.profile.limit.filter(|_| !before.run.has_started || !has_changed)
}
