//! The automatic stops: keeps the clocks that `teams::policy` needs, and runs what it decides.

use std::collections::{HashMap, HashSet};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::wake::Waker;
use crate::engine::config::Config;
use crate::engine::stop::plan::{self, PickedForStop};
use crate::engine::stop::{self, Driver, Outcome, Report};
use crate::engine::stop_orders::{Order, Step, StopProgress};
use crate::engine::teams::policy::{self, MemberFacts, Ruling};
use crate::model::id::AgentId;
use crate::model::process::NamedProcess;
use crate::model::screen::Screen;
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::presence::{self, Presence};
use crate::observe::snapshot::Snapshot;
use crate::sys::process::Life;
use crate::sys::store::log::log;
use crate::sys::tmux::Found;
use crate::sys::{clock, paths};

/// A clean exit that was not acted on by then is history, and the pane may be a person's by now.
const EXIT_WINDOW: Duration = Duration::from_secs(5);
/// A stop that failed is tried again after a second, and then ever later, up to this.
const LONGEST_REST: Duration = Duration::from_secs(30);
/// Nothing announces that a person has moved to another pane.
const PRESENCE_POLL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct AutoStopper {
    /// Since when each condition has held, by agent and condition.
    clocks: HashMap<(AgentId, String), Instant>,
    running: Vec<(Vec<AgentId>, JoinHandle<Vec<Report>>)>,
    /// Stops that did not work, with when and for how long to leave them.
    failed: HashMap<AgentId, (Instant, Duration)>,
    /// The waits for a person that have been announced, by agent.
    announced: HashSet<(AgentId, Presence)>,
    notices: Vec<String>,
}

impl AutoStopper {
    pub fn is_busy(&self) -> bool {
        !self.running.is_empty()
    }

    /// Whether no stop runs, waits for a person or is to be tried again.
    pub fn has_no_plans(&self) -> bool {
        self.running.is_empty()
            && self.clocks.is_empty()
            && self.failed.is_empty()
            && self.announced.is_empty()
    }

    /// The ids of the agents that are being stopped.
    pub fn stopping(&self) -> Vec<AgentId> {
        self.running.iter().flat_map(|(ids, _)| ids.clone()).collect()
    }

    /// What to tell the user of the stops that have ended, or that wait.
    pub fn collect(&mut self) -> Vec<String> {
        let ended = self.running.extract_if(.., |(_, thread)| thread.is_finished());
        let reports: Vec<Report> = ended.flat_map(|(_, thread)| thread.join().unwrap_or_default()).collect();
        let mut notices = std::mem::take(&mut self.notices);
        for report in reports {
            let is_first = match report.outcome {
                Outcome::Stopped(_) => true,
                // The next review finds the same person, and announces the wait.
                Outcome::Postponed(_) => false,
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
    pub fn review(&mut self, snapshot: &Snapshot, config: &Config, waker: &Waker) -> Option<Duration> {
        let (mut old, mut next) = (std::mem::take(&mut self.clocks), None::<Duration>);
        let mut abandoned: Vec<StopProgress> =
            StopProgress::all().into_iter().filter(StopProgress::is_abandoned).collect();
        abandoned.retain(|_| config.error.is_none());
        let mut orders = Vec::new();
        let mut wake_within = |span: Duration| next = Some(next.map_or(span, |next| next.min(span)));
        for agent in &snapshot.agents {
            let Some(facts) = self.facts(agent, &mut old) else { continue };
            let resumed = abandoned
                .iter()
                .position(|progress| progress.order.is_for(&agent.id, agent.process.as_ref()));
            match (policy::verdict(&facts, config), resumed) {
                (Ruling::Stop(why), None) if snapshot.fault.is_none() => {
                    let plan = plan::plan(snapshot, agent, PickedForStop::ByRule, why);
                    orders.extend(plan.refusal.is_none().then_some(Order { automatic: true, ..plan.order }));
                }
                (Ruling::Leave, Some(n)) if abandoned[n].order.automatic && agent.state != State::Exited => {
                    abandoned.remove(n).withdraw("its reason no longer holds, or it is exempt now");
                }
                (Ruling::Wait(left), _) => wake_within(left),
                _ => {}
            }
        }
        orders.extend(abandoned.into_iter().map(|progress| progress.order));
        self.failed
            .retain(|id, _| snapshot.by_id(id).is_some() || orders.iter().any(|order| order.id == *id));
        self.announced.retain(|(id, _)| snapshot.by_id(id).is_some());
        orders.retain(|order| self.may_start(order, snapshot));
        orders.retain(|order| {
            let presence = self.wait_for_person(order, snapshot);
            if presence == Some(Presence::Typing) {
                wake_within(PRESENCE_POLL);
            }
            presence.is_none()
        });
        if !self.notices.is_empty() {
            wake_within(Duration::ZERO);
        }
        if !orders.is_empty() {
            let (ids, spare, handle) = (
                orders.iter().map(|order| order.id.clone()).collect(),
                config.spare().unwrap_or_default().to_vec(),
                waker.handle.clone(),
            );
            let work = move || {
                let reports = stop::run(orders, &spare, Driver::Watcher);
                handle.wake();
                reports
            };
            self.running.push((ids, std::thread::spawn(work)));
        }
        // A thread wakes us just before it counts as finished.
        next.into_iter().chain(self.is_busy().then_some(Duration::from_millis(500))).min()
    }

    /// Finds a person at the pane, and tells them once why it is due to close. The stop looks again itself.
    fn wait_for_person(&mut self, order: &Order, snapshot: &Snapshot) -> Option<Presence> {
        // A stop that a `keep` has overruled only has to be wound up.
        let agent = snapshot.by_id(&order.id).filter(|_| !order.is_overruled())?;
        let presence =
            presence::find(&snapshot.servers, agent.pane.as_ref()?, agent.client, agent.process.as_ref())?;
        if self.announced.insert((order.id.clone(), presence)) {
            Report::untouched(order.clone(), Outcome::Postponed(presence)).log();
            let (who, why, cause) = (order.label(), &order.reason, presence.describe());
            let lead_status = if agent.is_orphan() { "is an orphan" } else { "is due to be stopped" };
            let hint = format!("`supervise keep {}` keeps it", order.id);
            self.notices
                .push(format!("{who} {lead_status}: {why}; it stays open only while {cause}; {hint}"));
        }
        Some(presence)
    }

    fn may_start(&self, order: &Order, snapshot: &Snapshot) -> bool {
        let is_unknown = order.occupant.pane.as_ref().is_some_and(|pane| {
            snapshot.servers.get(&pane.socket).is_some()
                && matches!(snapshot.servers.find(pane), Found::Unknown(_))
        });
        let is_resting = self.failed.get(&order.id).is_some_and(|(at, rest)| at.elapsed() < *rest);
        !is_unknown && !is_resting && !self.running.iter().any(|(ids, _)| ids.contains(&order.id))
    }

    /// `None` for an agent that is no member of a team that the hooks have seen.
    fn facts(&mut self, agent: &Agent, old: &mut HashMap<(AgentId, String), Instant>) -> Option<MemberFacts> {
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
                    name = agent.profile.name,
                    pane = member.pane.id,
                    exempt = exempt,
                    id = agent.id
                );
                Instant::now()
            });
            self.clocks.insert(key, since);
            Some(since.elapsed())
        };
        let prompted = agent.record.as_ref().and_then(|record| record.state.prompted);
        let request = member.shutdown.filter(|&at| prompted.is_none_or(|prompted| prompted < at));
        let has_draft = agent.screen.as_ref().is_some_and(Screen::has_draft);
        let is_unattended = agent.pane.as_ref().is_some_and(|pane| !pane.viewed && !pane.in_mode);
        let left = member.exit.and_then(|exit| exit.clean).map(clock::since);
        Some(MemberFacts {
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
        Outcome::Stopped(Step::Record) if report.spared.is_empty() && report.suspects.is_empty() => {
            return None;
        }
        Outcome::Stopped(Step::Record) => report.headline(),
        Outcome::Stopped(_) => format!("stopped {who}: {why}"),
        Outcome::Survived => {
            format!("could not stop {who} ({why}); still running: {}", NamedProcess::list(&report.running))
        }
        Outcome::Refused(obstacle) | Outcome::Unknown(obstacle) => {
            format!("did not stop {who} ({why}): {obstacle}")
        }
        Outcome::Possible | Outcome::Forgotten | Outcome::Postponed(_) => return None,
    };
    text.extend(report.scrollback.iter().map(|path| format!("; scrollback in {}", paths::shown(path))));
    text.extend(report.details().iter().map(|line| format!("; {line}")));
    Some(text)
}
