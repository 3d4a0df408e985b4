//! The automatic stops: keeps the clocks that `teams::policy` needs, and runs what it decides.

use std::collections::HashMap;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::wake::Waker;
use crate::agents::orders::{self, Picked};
use crate::agents::{Agent, State, View};
use crate::clients::Input;
use crate::config::Config;
use crate::process::Life;
use crate::store::log::log;
use crate::teams::policy::{self, Facts, Verdict};
use crate::teams::stop::{self, Journal, Named, Order, Outcome, Report};
use crate::tmux::Found;
use crate::{clock, store};

/// A clean exit that was not acted on by then is history, and the pane may be a person's by now.
const EXIT_WINDOW: Duration = Duration::from_secs(5);
/// A stop that failed is tried again after a second, and then ever later, up to this.
const LONGEST_REST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Reaper {
    /// Since when each condition has held, by agent and condition.
    clocks: HashMap<(String, String), Instant>,
    running: Vec<(Vec<String>, JoinHandle<Vec<Report>>)>,
    /// Stops that did not work, with when and for how long to leave them.
    failed: HashMap<String, (Instant, Duration)>,
}

impl Reaper {
    pub fn is_busy(&self) -> bool {
        !self.running.is_empty()
    }

    /// What to tell the user of the stops that have ended.
    pub fn collect(&mut self) -> Vec<String> {
        let ended = self.running.extract_if(.., |(_, thread)| thread.is_finished());
        let reports: Vec<Report> = ended.flat_map(|(_, thread)| thread.join().unwrap_or_default()).collect();
        let mut notices = Vec::new();
        for report in reports {
            let is_first = match report.outcome {
                Outcome::Stopped(_) => true,
                _ => {
                    let rest = self
                        .failed
                        .get(&report.order.id)
                        .map_or(Duration::from_secs(1), |(_, rest)| LONGEST_REST.min(2 * *rest));
                    self.failed.insert(report.order.id.clone(), (Instant::now(), rest)).is_none()
                }
            };
            notices.extend(notice(&report).filter(|_| is_first));
        }
        notices
    }

    /// Starts the stops that are due, and says when the next may be.
    pub fn review(&mut self, view: &View, config: &Config, waker: &Waker) -> Option<Duration> {
        let (mut old, mut next) = (std::mem::take(&mut self.clocks), None::<Duration>);
        let mut orders: Vec<Order> =
            Journal::all().into_iter().filter(Journal::is_abandoned).map(|journal| journal.order).collect();
        orders.retain(|_| config.error.is_none());
        for agent in &view.agents {
            let Some(facts) = self.facts(agent, &mut old) else { continue };
            match policy::verdict(&facts, config) {
                Verdict::Stop(why) if orders.iter().all(|order| order.id != agent.id) => {
                    let plan = orders::plan(view, agent, Picked::ByRule, why);
                    orders.extend(plan.refusal.is_none().then_some(plan.order));
                }
                Verdict::Wait(left) => next = Some(next.map_or(left, |next| next.min(left))),
                _ => {}
            }
        }
        self.failed.retain(|id, _| view.by_id(id).is_some());
        orders.retain(|order| self.may_start(order, view));
        if !orders.is_empty() {
            let (ids, spare, bell) = (
                orders.iter().map(|order| order.id.clone()).collect(),
                config.spare().unwrap_or_default().to_vec(),
                waker.bell.clone(),
            );
            let work = move || {
                let reports = stop::run(orders, &spare);
                bell.ring();
                reports
            };
            self.running.push((ids, std::thread::spawn(work)));
        }
        // A thread rings just before it counts as finished.
        next.into_iter().chain(self.is_busy().then_some(Duration::from_millis(500))).min()
    }

    fn may_start(&self, order: &Order, view: &View) -> bool {
        let is_unknown = order.tenant.pane.as_ref().is_some_and(|pane| {
            view.servers.get(&pane.socket).is_some() && matches!(view.servers.find(pane), Found::Unknown(_))
        });
        let is_resting = self.failed.get(&order.id).is_some_and(|(at, rest)| at.elapsed() < *rest);
        !is_unknown && !is_resting && !self.running.iter().any(|(ids, _)| ids.contains(&order.id))
    }

    /// `None` for an agent that is no member of a team that the hooks have seen.
    fn facts(&mut self, agent: &Agent, old: &mut HashMap<(String, String), Instant>) -> Option<Facts> {
        let teammate = agent.teammate()?;
        let (lead, member) = (teammate.lead.as_ref()?, &teammate.member);
        // A person who is in the shell that a teammate left is using it, whatever they have run so far.
        let is_in_use = agent.state == State::Exited
            && agent
                .pane
                .as_ref()
                .is_some_and(|pane| pane.process.is_some() && (pane.viewed || pane.in_mode));
        let exempt = agent.kept || agent.secretary || !lead.identified || is_in_use;
        let mut held = |condition: String, holds: bool, event: &str| {
            let key = holds.then(|| (agent.id.clone(), condition))?;
            let since = old.remove(&key).unwrap_or_else(|| {
                log!(
                    INFO,
                    event,
                    team = agent.team_name().unwrap_or("-"),
                    name = agent.name,
                    pane = member.pane.id,
                    exempt = exempt
                );
                Instant::now()
            });
            self.clocks.insert(key, since);
            Some(since.elapsed())
        };
        let prompted = agent.record.as_ref().and_then(|record| record.said.prompted);
        let request = member.shutdown.filter(|&at| prompted.is_none_or(|prompted| prompted < at));
        let has_draft = agent.screen.as_ref().is_some_and(|screen| matches!(screen.input, Input::Text(_)));
        let is_unattended = agent.pane.as_ref().is_some_and(|pane| !pane.viewed && !pane.in_mode);
        let left = member.exit.and_then(|exit| exit.clean).map(clock::since);
        Some(Facts {
            exempt,
            deleted: teammate.deleted,
            lead_gone: held("lead".into(), lead.life() == Life::Gone, "member.orphaned"),
            mid_turn: agent.state == State::Working,
            // Each finished turn starts the clock again, though we may not have seen it run.
            idle_after_request: held(
                format!("{request:?} {:?}", agent.sources.hooks.as_ref().map(|hook| hook.at)),
                request.is_some() && agent.state.is_at_rest() && !has_draft,
                "shutdown.unanswered",
            ),
            left_cleanly: left.filter(|&since| since < EXIT_WINDOW && is_unattended),
        })
    }
}

fn notice(report: &Report) -> Option<String> {
    let (who, why) = (report.order.label(), &report.order.reason);
    let mut text = match &report.outcome {
        Outcome::Stopped(stop::Rung::Record) => return None,
        Outcome::Stopped(_) => format!("stopped {who}: {why}"),
        Outcome::Survived => {
            format!("could not stop {who} ({why}); still running: {}", Named::list(&report.running))
        }
        Outcome::Refused(obstacle) | Outcome::Unknown(obstacle) => {
            format!("did not stop {who} ({why}): {obstacle}")
        }
        Outcome::Possible | Outcome::Forgotten => return None,
    };
    text.extend(report.scrollback.iter().map(|path| format!("; scrollback in {}", store::shown(path))));
    text.extend(
        (!report.spared.is_empty()).then(|| format!("; left running: {}", Named::list(&report.spared))),
    );
    text.extend(report.notes.iter().map(|note| format!("; {note}")));
    Some(text)
}
