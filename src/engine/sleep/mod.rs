//! Putting agents to sleep. A stop ends the client, a launch gives its pane to a sleeper, and a resume wakes it.
//!
//! | Step | A crash after it leaves |
//! |---|---|
//! | its `Sleep` and a claim are stored | an agent that is awake, and files that the watcher removes |
//! | the stop has tmux replace all in the pane | a stop that the watcher finishes, and an agent that is lost |
//! | the sleeper takes the claim and the environment | the same stop, and an agent that sleeps |

mod obstacles;
pub mod sleeper;

use std::time::Duration;

use anyhow::{Context, Result};

use self::obstacles::Drowsy;

pub use self::obstacles::{at_a_glance, savings};
use super::launch::claim::{self, Offer};
use super::recovery::{self, start, waking};
use super::stop::plan::{self, PickedForStop};
use super::stop::{self, Driver, Outcome, Report};
use super::stop_orders::Order;
use super::sync;
use crate::model::health::Health;
use crate::model::id::AgentId;
use crate::model::sleep::{SleepEntry, SleepOutcome};
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::resuming::LaunchClaim;
use crate::observe::sleep::{LAST_SCREEN, SLEEPS, Sleep, WAKE_UP};
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::unread::UNREAD;
use crate::sys::process::{self, Table, shell};
use crate::sys::store::log::{self, log};
use crate::sys::tmux::{self, Capture, Window};
use crate::sys::{clock, parallel, text};

/// More at once would lengthen the moment between the last check and the signal.
const AT_A_TIME: usize = 8;
/// Linux allows a variable 128 KiB.
const LONGEST_SCREEN: usize = 100_000;
const SLEEPER_STARTS_WITHIN: Duration = Duration::from_secs(5);

/// Reports on each of these agents that is still listed.
pub fn run(ids: &[AgentId], spare: &[String], dry_run: bool) -> Vec<SleepEntry> {
    if dry_run {
        return run_batch(ids, spare, true);
    }
    let entries = ids.chunks(AT_A_TIME).flat_map(|ids| run_batch(ids, spare, false)).collect();
    // Their ends are recorded by a look.
    sync::refresh(Query::default());
    entries
}

/// Has an agent wake, if it sleeps. It does not wait for that.
pub fn nudge(id: &AgentId) {
    // What kept it from waking before is tried anew.
    let tell = |sleep: &mut Sleep| {
        sleep.failure = None;
        sleep.signal(WAKE_UP);
    };
    log::failure("state.failed", SLEEPS.at(id).change(tell));
}

fn run_batch(ids: &[AgentId], spare: &[String], dry_run: bool) -> Vec<SleepEntry> {
    let snapshot = if dry_run { sync::preview(Query::default()) } else { sync::refresh(Query::default()) };
    let (table, mut entries) = (Table::default(), Vec::new());
    let (mut orders, mut offers) = (Vec::new(), Vec::new());
    let agents: Vec<&Agent> = ids.iter().filter_map(|id| snapshot.by_id(id)).collect();
    // Each check asks tmux for a screen.
    let checks = parallel::map(&agents, |agent| obstacles::check(&snapshot, agent, spare, &table));
    for (agent, check) in agents.into_iter().zip(checks) {
        if agent.is_asleep() {
            entries.push(entry(agent, SleepOutcome::AlreadyAsleep, "is already asleep", 0));
            continue;
        }
        match check {
            Err(why) => entries.push(left_awake(agent, &why)),
            Ok(drowsy) if dry_run => {
                let news = format!("would sleep, and give back {}", text::size(drowsy.memory));
                entries.push(entry(agent, SleepOutcome::WouldSleep, &news, drowsy.memory));
            }
            Ok(drowsy) => match prepare(&snapshot, agent, &drowsy) {
                Ok((order, offer)) => {
                    orders.push(order);
                    offers.push((agent, offer, drowsy.memory));
                }
                Err(error) => entries.push(left_awake(agent, &format!("{error:#}"))),
            },
        }
    }
    let check_again = |orders: &[&Order]| {
        let (snapshot, table) = (sync::refresh(Query::default()), Table::default());
        let obstacle = |order: &&Order| match snapshot.running(&order.id) {
            Some(agent) if order.is_for(&agent.id, agent.process.as_ref()) => {
                obstacles::check(&snapshot, agent, spare, &table).err()
            }
            _ => Some("it has just ended".into()),
        };
        orders.iter().map(obstacle).collect()
    };
    if !orders.is_empty() {
        // Like the watcher's stops, it waits for a person and does nothing that is not saved.
        let reports = stop::run_checked(orders, spare, Driver::Watcher, &check_again);
        entries.extend(
            reports
                .iter()
                .zip(offers)
                .map(|(report, (agent, offer, memory))| conclude(agent, report, offer, memory)),
        );
    }
    entries.sort_by_key(|entry| ids.iter().position(|id| *id == entry.id));
    entries
}

/// Stores all that the sleeper needs, and returns the order that gives it the pane.
fn prepare(snapshot: &Snapshot, agent: &Agent, drowsy: &Drowsy) -> Result<(Order, Offer)> {
    let sleep = Sleep {
        mover: Some(process::own_id()?),
        shell: drowsy.shell.clone(),
        excerpts: [false, true].iter().filter_map(|&is_reply| agent.last_said(is_reply)).cloned().collect(),
        health: Health {
            usage: agent.health.usage,
            changes: agent.health.changes.clone(),
            ..Health::default()
        },
        ..Sleep::default()
    };
    let is_taken = |old: &Sleep| old.keeps_its_place();
    let mut is_ours = false;
    SLEEPS.at(&agent.id).update(|old| {
        let other = old.filter(is_taken);
        is_ours = other.is_none();
        other.unwrap_or(sleep.clone())
    })?;
    anyhow::ensure!(is_ours, "another command is putting it to sleep or waking it");
    let rest = || {
        let screen = tmux::capture(&Vec::from_iter(&agent.pane), Capture::Screen).pop().flatten();
        let screen = screen.context("its pane cannot be read")?;
        let end = &screen[screen.ceil_char_boundary(screen.len().saturating_sub(LONGEST_SCREEN))..];
        if agent.state == State::Done {
            UNREAD.at(&agent.id).mark()?;
        }
        let (file, claim) = (
            start::claim_file(&agent.id, true),
            LaunchClaim::new(recovery::sleeper_start(&agent.id, &agent.cwd)?),
        );
        file.save(&claim)?;
        let offer = Offer::new(&file.path, &claim.token, &drowsy.env.with(LAST_SCREEN, end))?;
        let command = &shell::under(drowsy.shell.as_deref(), &offer.command()?);
        let successor = Window { name: "", folder: &claim::plain(&agent.cwd)?, command }.start_words();
        let order = plan::plan(snapshot, agent, PickedForStop::ByRule, "it is put to sleep").order;
        Ok((Order { successor: Some(successor), ..order }, offer))
    };
    rest().inspect_err(|_| waking::finish(&agent.id, None))
}

fn conclude(agent: &Agent, report: &Report, mut offer: Offer, memory: u64) -> SleepEntry {
    let file = SLEEPS.at(&agent.id);
    let why_awake = match &report.outcome {
        Outcome::Refused(why) => Some(why.as_str()),
        Outcome::Postponed(presence) => Some(presence.describe()),
        _ => None,
    };
    if let Some(why) = why_awake {
        waking::finish(&agent.id, None);
        return left_awake(agent, why);
    }
    let has_sleeper = clock::poll(SLEEPER_STARTS_WITHIN, || {
        offer.feed();
        file.load()?.living_sleeper().map(drop)
    });
    log::failure("state.failed", file.change(|sleep| sleep.mover = None));
    match (&report.outcome, has_sleeper) {
        (Outcome::Stopped(_), Some(())) => {
            log!(INFO, "agent.asleep", name = agent.profile.name, freed = memory, id = agent.id);
            entry(
                agent,
                SleepOutcome::Asleep,
                &format!("is asleep, and has given back {}", text::size(memory)),
                memory,
            )
        }
        (Outcome::Stopped(_), None) => {
            entry(agent, SleepOutcome::Failed, "has ended, and is lost: its sleeper did not start", memory)
        }
        _ => SleepEntry { message: report.headline(), ..entry(agent, SleepOutcome::Failed, "", 0) },
    }
}

fn left_awake(agent: &Agent, why: &str) -> SleepEntry {
    entry(agent, SleepOutcome::LeftAwake, &format!("stays awake: {why}"), 0)
}

fn entry(agent: &Agent, outcome: SleepOutcome, news: &str, freed_bytes: u64) -> SleepEntry {
    SleepEntry {
        id: agent.id.clone(),
        name: agent.profile.name.clone(),
        outcome,
        message: format!("{} {news}", agent.label()),
        freed_bytes,
    }
}
