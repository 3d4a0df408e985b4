//! Has agents go on once the usage limit that stopped them is reset.
//!
//! The time of the reset is in each agent's record, and is compared with the wall clock at every pass.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::alerts::Alert;
use super::config::Config;
use super::queue::{self, receipts};
use crate::clients::AfterLimit;
use crate::model::activity::Activity;
use crate::model::id::AgentId;
use crate::model::limit::Limit;
use crate::model::record::RECORDS;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;
use crate::sys::store::log::{self, log};
use crate::sys::store::{Format, Place, Writing};

const MESSAGE: &str = "The usage limit that stopped you has been reset. Please go on where you left off.";
const MOST_IN_A_ROW: u32 = 3;
/// Between one agent's message and the next agent's.
const SPACING: Duration = Duration::from_secs(3);
/// A client that waits for the reset goes on about 90 seconds after it. One that has not by then has given up.
const OWN_WAIT: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, Debug)]
struct LimitFacts {
    limit: Limit,
    client: AfterLimit,
    is_switched_on: bool,
    is_at_dialog: bool,
    messages_in_a_row: u32,
}

#[derive(Debug, PartialEq)]
enum LimitNext {
    Wait(Duration),
    SendMessage,
    /// A person has to act, for this reason.
    Alert(&'static str),
    Leave,
}

fn decide(facts: LimitFacts, now: Timestamp) -> LimitNext {
    let end = facts.limit.ends_at();
    match facts.client {
        _ if now < end => LimitNext::Wait(clock::between(now, end)),
        // A menu may offer paid credits, so nothing of ours goes near it.
        _ if facts.is_at_dialog => {
            LimitNext::Alert("its usage limit has been reset, and its menu waits for you")
        }
        _ if !facts.is_switched_on || facts.limit.is_called_off => LimitNext::Leave,
        AfterLimit::MustStay => LimitNext::Leave,
        AfterLimit::Continues if clock::between(end, now) < OWN_WAIT => {
            LimitNext::Wait(OWN_WAIT - clock::between(end, now))
        }
        _ if facts.messages_in_a_row >= MOST_IN_A_ROW => LimitNext::Alert(
            "its usage limit has been reset, but it has not finished a turn after three messages to go on",
        ),
        _ => LimitNext::SendMessage,
    }
}

/// What was last done for one agent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Handled {
    /// When it hit the limit that was dealt with.
    hit_at: Timestamp,
    messages_in_a_row: u32,
    /// The message that told it to go on, until that has ended.
    message: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HandledLimits {
    agents: BTreeMap<AgentId, Handled>,
}

pub const HANDLED: Format<HandledLimits> =
    Format::json("limits", Place::Local("limits.json"), Writing::Synced);

pub struct Continuer {
    file: HandledLimits,
    last_sent: Option<Instant>,
    /// What the user should be told.
    pub alerts: Vec<Alert>,
}

impl Continuer {
    pub fn load() -> Self {
        Self { file: HANDLED.file().load().unwrap_or_default(), last_sent: None, alerts: Vec::new() }
    }

    /// Does what is due, and says when to be asked again.
    pub fn review(&mut self, snapshot: &Snapshot, config: &Config) -> Option<Duration> {
        let before = self.file.clone();
        self.file.agents.retain(|id, handled| follow_up(id, handled, snapshot));
        let limited =
            snapshot.agents.iter().filter(|agent| agent.is_running() && config.error_in("limits").is_none());
        let waits = limited.filter_map(|agent| {
            log::failure("limit.failed", self.step(agent, agent.profile.limit?, config))?
        });
        let next = waits.min();
        if self.file != before {
            log::failure("state.failed", HANDLED.file().save(&self.file));
        }
        next
    }

    fn step(&mut self, agent: &Agent, limit: Limit, config: &Config) -> Result<Option<Duration>> {
        let (handled, now) = (self.file.agents.get(&agent.id), clock::now());
        if handled.is_some_and(|handled| handled.hit_at == limit.hit_at) {
            return Ok(None);
        }
        let mut messages_in_a_row = handled.map_or(0, |handled| handled.messages_in_a_row);
        let facts = LimitFacts {
            limit,
            client: if limit.holds(now) { AfterLimit::Stays } else { after_limit(agent, limit) },
            is_switched_on: config.limits.go_on,
            is_at_dialog: agent.state == State::Waiting,
            messages_in_a_row,
        };
        let pause = self.last_sent.and_then(|at| SPACING.checked_sub(at.elapsed()));
        let message = match decide(facts, now) {
            LimitNext::Wait(left) => return Ok(Some(left)),
            LimitNext::Leave => None,
            LimitNext::Alert(why) => {
                self.alerts.push(Alert::about(agent, why));
                None
            }
            LimitNext::SendMessage if pause.is_some() => return Ok(pause),
            LimitNext::SendMessage => {
                let id = queue::send_once(agent, &format!("limit {}", limit.hit_at), MESSAGE)?;
                log!(
                    INFO,
                    "limit.continued",
                    team = agent.team_name().unwrap_or("-"),
                    name = agent.profile.name,
                    id = agent.id
                );
                self.last_sent = Some(Instant::now());
                messages_in_a_row += 1;
                Some(id)
            }
        };
        self.file
            .agents
            .insert(agent.id.clone(), Handled { hit_at: limit.hit_at, messages_in_a_row, message });
        Ok(None)
    }
}

fn after_limit(agent: &Agent, limit: Limit) -> AfterLimit {
    let Some(instance) = agent.instance() else { return AfterLimit::MustStay };
    agent.client.after_limit(&instance, limit)
}

/// Withdraws a message that the agent no longer needs. False once there is nothing to remember of it.
fn follow_up(id: &AgentId, handled: &mut Handled, snapshot: &Snapshot) -> bool {
    let Some(agent) = snapshot.running(id) else { return RECORDS.at(id).exists() };
    handled.message.take_if(|message| receipts::end(message).is_some());
    if let Some(message) = handled
        .message
        .as_ref()
        .filter(|_| agent.profile.limit.is_none_or(|now| now.hit_at != handled.hit_at))
    {
        log::failure("limit.failed", queue::withdraw_if_queued(id, message));
    }
    let replies = agent.excerpts().iter().filter(|excerpt| excerpt.is_reply).map(|excerpt| excerpt.at);
    let reports = [&agent.sources.hooks, &agent.sources.record].into_iter().flatten();
    let ends = reports.filter(|report| matches!(report.activity, Activity::Finished | Activity::Background));
    let has_finished_turn = replies.chain(ends.map(|report| report.at)).any(|at| at > handled.hit_at);
    !has_finished_turn || handled.message.is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn second(n: i64) -> Timestamp {
        Timestamp::from_second(n).unwrap()
    }

    const LIMIT: Limit = Limit::new(Timestamp::UNIX_EPOCH, Timestamp::constant(100, 0));

    #[test]
    fn a_client_that_waits_by_itself_is_left_alone_for_three_minutes() {
        let facts = LimitFacts {
            limit: LIMIT,
            client: AfterLimit::Continues,
            is_switched_on: true,
            is_at_dialog: false,
            messages_in_a_row: 0,
        };
        assert_eq!(decide(facts, second(202)), LimitNext::Wait(Duration::from_secs(80)));
        assert_eq!(decide(facts, second(282)), LimitNext::SendMessage);
        assert_eq!(
            decide(LimitFacts { client: AfterLimit::Stays, ..facts }, second(102)),
            LimitNext::SendMessage
        );
    }

    proptest! {
        #[test]
        fn no_message_is_sent_early_into_a_menu_against_a_setting_or_a_fourth_time(
            client in prop::sample::select(vec![AfterLimit::Stays, AfterLimit::Continues, AfterLimit::MustStay]),
            is_switched_on: bool, is_at_dialog: bool, messages_in_a_row in 0..5u32, now in 0..400i64,
        ) {
            let next = decide(LimitFacts { limit: LIMIT, client, is_switched_on, is_at_dialog, messages_in_a_row }, second(now));
            if next == LimitNext::SendMessage {
                prop_assert!(now > 100 && is_switched_on && !is_at_dialog && messages_in_a_row < 3);
                prop_assert!(client != AfterLimit::MustStay);
            }
            prop_assert!(now < 102 || !is_at_dialog || matches!(next, LimitNext::Alert(_)));
        }
    }
}
