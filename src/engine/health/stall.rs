//! Whether an agent's work has stopped moving, and what it is stuck on.

use std::time::Duration;

use jiff::Timestamp;

use super::commands::{self, CommandProcess, Commands};
use crate::engine::config::Grace;
use crate::model::health::{ConcernKind, Health};
use crate::model::state::State;
use crate::observe::agent::{Agent, RunningCall};
use crate::observe::preview;
use crate::sys::process::{self, Info, Tick, kind};
use crate::sys::text;
use crate::sys::tmux::ansi;

/// After a longer time between two looks, the machine or the watcher was asleep, and nothing is known of that time.
const LONGEST_GAP: Duration = Duration::from_secs(20);
/// The start of a process is stamped coarsely.
const START_SLACK: Duration = Duration::from_millis(30);

/// Nothing may show a subagent's reply until it is whole, so its model gets this many times as long.
const SUBAGENTS_PATIENCE: u32 = 3;

pub struct Signs<'a> {
    pub agent: &'a Agent,
    /// It grows whenever they do.
    pub transcripts: u64,
    pub commands: &'a Commands,
    /// The time since the last look.
    pub gap: Duration,
}

#[derive(Default)]
pub struct Stillness {
    /// Counted from look to look, on a clock that stops while the machine sleeps.
    lasted: Duration,
    /// What its state, its hooks and its transcripts had come to.
    mark: Option<(Timestamp, Option<Timestamp>, u64)>,
    screen: Option<String>,
}

impl Stillness {
    /// The words for its stall, if it has one.
    pub fn judge(&mut self, signs: &Signs, health: &Health, limit: Grace) -> Option<String> {
        let agent = signs.agent;
        let (Grace::After(limit), true) = (limit, is_expected_to_move(agent)) else {
            *self = Self::default();
            return None;
        };
        let mark = (agent.since, agent.record.as_ref().map(|record| record.heard), signs.transcripts);
        let known = health.concern(ConcernKind::Stalled);
        let Some(before) = self.mark.replace(mark) else {
            // A new watcher takes over its predecessor's finding, and so does not announce it again.
            let known = known.filter(|known| mark.1.max(Some(mark.0)) < Some(known.since))?;
            self.lasted = limit + crate::sys::clock::since(known.since);
            return Some(known.text.clone());
        };
        let call = agent.running_call();
        let awaited = awaited(signs, health, call.as_ref());
        let is_at_work = |command: &&CommandProcess| {
            signs.commands.uses_cpu(command)
                || command.gained.is_some_and(|gained| gained.bytes > 0)
                || commands::is_timed_sleep(&command.info)
        };
        // A call may also wait for what an earlier one has started, or for a server of tools.
        let is_helped = call.as_ref().is_some_and(|call| {
            call.tool != "Bash" || awaited.iter().any(|command| has_socket(&command.info))
        }) && signs
            .commands
            .processes
            .iter()
            .any(|command| command.gained.is_some() && signs.commands.uses_cpu(command));
        let has_slept = signs.gap > LONGEST_GAP && known.is_none();
        let is_pausing = call.as_ref().is_some_and(|call| agent.client.sleep_tool() == Some(&call.tool));
        if before != mark || has_slept || is_helped || is_pausing || awaited.iter().any(is_at_work) {
            (self.lasted, self.screen) = (Duration::ZERO, None);
            return None;
        }
        self.lasted += signs.gap.min(LONGEST_GAP);
        let is_on_subagent = awaited.is_empty()
            && call
                .as_ref()
                .map_or(agent.state == State::Background, |call| matches!(&*call.tool, "Agent" | "Task"));
        let limit = if is_on_subagent { limit * SUBAGENTS_PATIENCE } else { limit };
        if (is_on_subagent || call.is_none() && agent.state == State::Working)
            && self.lasted >= limit / 2
            && self.is_streaming(agent)
        {
            self.lasted = Duration::ZERO;
        }
        (self.lasted >= limit).then(|| describe(agent, call, &awaited, self.lasted))
    }

    /// A long reply reaches the transcript only once it is whole. Until then only the screen shows it grow.
    fn is_streaming(&mut self, agent: &Agent) -> bool {
        let Some(screen) = preview::capture(agent) else { return false };
        let now = conversation(&ansi::parse(&screen).iter().map(ansi::Row::text).collect::<Vec<_>>());
        self.screen.replace(now.clone()).is_some_and(|before| before != now)
    }
}

/// A lead that waits for its teammates is not stuck when they are, and some tasks exist to wait.
fn is_expected_to_move(agent: &Agent) -> bool {
    match agent.state {
        State::Working => agent.profile.limit.is_none(),
        State::Background => {
            !agent.is_done_behind_old_tasks()
                && agent.hooks().is_some_and(|hooks| {
                    !hooks.has_hidden_task
                        && hooks.tasks.keys().any(|task| !agent.health.servers.contains(task))
                })
        }
        _ => false,
    }
}

/// A shell keeps the one that its client has given it for its input.
fn has_socket(info: &Info) -> bool {
    let is_socket = |file: &std::path::PathBuf| file.to_string_lossy().starts_with("socket:");
    process::open_files(info.pid).iter().skip(1).any(is_socket) && !kind::is_shell(&process::argv(info.pid))
}

/// The processes that it is waiting for.
fn awaited<'a>(signs: &Signs<'a>, health: &Health, call: Option<&RunningCall>) -> Vec<&'a CommandProcess> {
    let agent = signs.agent;
    let tells_of_calls =
        agent.client.protocol().is_some() && (agent.hooks().is_some() || agent.sources.record.is_some());
    let began = call.map(|call| call.not_before).or((!tells_of_calls).then_some(agent.since)).map(Tick::at);
    // Such a call has no process of its own, and waits for a task.
    let is_on_tasks = agent.state == State::Background || call.is_some_and(|call| call.tool != "Bash");
    let is_awaited = |command: &&CommandProcess| match &command.task {
        Some(task) => is_on_tasks && !health.servers.contains(task),
        None => began.is_some_and(|began| command.info.start.plus(START_SLACK) >= began),
    };
    signs.commands.processes.iter().filter(is_awaited).collect()
}

fn describe(
    agent: &Agent,
    call: Option<RunningCall>,
    awaited: &[&CommandProcess],
    lasted: Duration,
) -> String {
    let lasted = text::age(lasted);
    match (call, awaited.iter().max_by_key(|command| (command.info.start, command.info.pid))) {
        (Some(call), Some(_)) => call.describe(", using no CPU"),
        (Some(call), None) => call.describe(", with no sign of life"),
        (None, Some(command)) => {
            let argv = process::argv(command.info.pid);
            let line = if kind::is_shell(&argv) { command.info.name.clone() } else { argv.join(" ") };
            format!("a command has used no CPU for {lasted}: {}", text::line(&line, 160))
        }
        (None, None) if agent.state == State::Background => {
            format!("its background work has been silent for {lasted}")
        }
        (None, None) if agent.reason.is_empty() => format!("the model has been silent for {lasted}"),
        (None, None) => format!("the model has been silent for {lasted}: {}", agent.reason),
    }
}

/// What a screen shows of the model's output: the words above the line that times the turn, and its count of tokens.
fn conversation(lines: &[String]) -> String {
    let is_timer = |line: &String| line.contains("to interrupt") || line.contains("to cancel");
    let timer =
        lines.iter().rposition(|line| line.contains('…')).or_else(|| lines.iter().rposition(is_timer));
    let counts = lines.iter().filter_map(|line| line.split_once(" tokens")?.0.rsplit(' ').next());
    let letters = lines[..timer.unwrap_or(lines.len())]
        .iter()
        .flat_map(|line| line.chars())
        .filter(|c| c.is_alphabetic());
    letters.collect::<String>() + &counts.collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticking_timer_is_no_output_and_more_words_or_tokens_are() {
        let of = |screen: &str| conversation(&screen.lines().map(String::from).collect::<Vec<_>>());
        let before = of("● So far\n✽ Musing… (9s · ↓ 12 tokens)\n Tip: one");
        assert_eq!(before, of("● So far\n· Pondering… (1m 2s · ↓ 12 tokens)\n Tip: another"));
        assert_ne!(before, of("● So far\n✽ Musing… (9s · ↓ 1.2k tokens)"));
        assert_ne!(before, of("● So far so good\n✽ Musing… (9s · ↓ 12 tokens)"));
    }
}
