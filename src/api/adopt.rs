//! Makes another host's reply fit to be shown here. Its agents are called `far/NAME`, which is also a target,
//! and it names no pane, socket or pid, which an old script would use on this machine.

use crate::model::history::HistoryEntry;
use crate::model::id::AgentId;
use crate::model::outcome::{
    Answered, CleanedUp, Interrupted, Launched, Progress, Renamed, Said, Sent, StopEntry, StopResult,
};
use crate::model::proposal::ProposalEntry;
use crate::model::recovery::{EndedEntry, ResumableAgent, ResumeEntry};
use crate::model::report::{AgentSummary, Explanation, ScreenEntry, SearchResults};
use crate::model::setup::Check;
use crate::model::sleep::SleepEntry;
use crate::model::status::{AgentEntry, AgentView, Overview, RequestView};
use crate::model::usage::{Quota, UsageReport};
use crate::model::worktree::{DiffView, Merged};
use crate::sys::text;

const MOST_AGENTS: usize = 1000;
const MOST_LINES: usize = 20;
const LONGEST_LINE: usize = 1000;

fn prefix(host: &str, name: &mut String) {
    *name = format!("{host}/{}", text::line(name, 200));
}

/// Something that the host has said, as it is to be read here.
pub fn sentence(host: &str, text: &str) -> String {
    format!("{host}: {text}")
}

pub fn progress(host: &str, mut progress: Progress) -> Progress {
    match &mut progress {
        Progress::Warning(text) | Progress::Resumed { entry: ResumeEntry { message: text, .. }, .. } => {
            *text = sentence(host, text)
        }
        _ => {}
    }
    progress
}

pub fn request(host: &str, request: &mut RequestView) {
    prefix(host, &mut request.asker);
}

pub fn proposal(host: &str, proposal: &mut ProposalEntry) {
    proposal.preview.insert_str(0, &format!("on {host}: "));
}

fn one_line(text: &mut String) {
    *text = text::line(text, LONGEST_LINE);
}

fn is_id(id: &str) -> bool {
    AgentId::parse(id).is_some()
}

/// For a reply that names no agent, pane or path of its host, or that no far host is asked for.
pub fn as_it_is<T>(_: &str, _: &mut T) {}

fn say(host: &str, text: &mut String) {
    *text = sentence(host, text);
}

fn summary(host: &str, agent: &mut AgentSummary) {
    prefix(host, &mut agent.name);
    prefix(host, &mut agent.label);
}

pub fn summaries(host: &str, agents: &mut [AgentSummary]) {
    agents.iter_mut().for_each(|agent| summary(host, agent));
}

pub fn explanation(host: &str, explanation: &mut Explanation) {
    entry(host, &mut explanation.agent);
    prefix(host, &mut explanation.label);
}

pub fn found(host: &str, found: &mut SearchResults) {
    for hit in &mut found.hits {
        (hit.entry.pane, hit.entry.socket, hit.entry.place) = (None, None, None);
        hit.entry.host = Some(host.into());
        hit.pane_label.iter_mut().chain(&mut hit.full_name).for_each(|name| prefix(host, name));
        one_line(&mut hit.short_cwd);
    }
}

pub fn history(host: &str, agents: &mut [HistoryEntry]) {
    for agent in agents {
        agent.host = Some(host.into());
        prefix(host, &mut agent.full_name);
    }
}

fn adopt_quotas(host: &str, quotas: &mut Vec<Quota>) {
    quotas.truncate(MOST_LINES);
    quotas.iter_mut().for_each(|quota| quota.host = Some(host.into()));
}

pub fn usage(host: &str, report: &mut UsageReport) {
    adopt_quotas(host, &mut report.quotas);
    for agent in &mut report.agents {
        agent.host = Some(host.into());
        one_line(&mut agent.client);
        agent.team_label.iter_mut().chain([&mut agent.full_name]).for_each(|name| prefix(host, name));
    }
}

pub fn resumable(host: &str, agents: &mut [ResumableAgent]) {
    agents.iter_mut().for_each(|agent| ended(host, &mut agent.entry));
}

pub fn stopped(host: &str, results: &mut [StopResult]) {
    results.iter_mut().for_each(|result| stop_result(host, result));
}

pub fn cleaned_up(host: &str, outcome: &mut CleanedUp) {
    stopped(host, &mut outcome.results);
    outcome.removed.iter_mut().for_each(|path| path.full.insert_str(0, &format!("{host}:")));
    outcome.suspects.iter_mut().for_each(|suspect| entry(host, &mut suspect.agent));
}

pub fn resumed(host: &str, entries: &mut [ResumeEntry]) {
    for entry in entries {
        (entry.pane, entry.socket) = (None, None);
        say(host, &mut entry.message);
    }
}

pub fn asleep(host: &str, entries: &mut [SleepEntry]) {
    entries.iter_mut().for_each(|entry| say(host, &mut entry.message));
}

pub fn launched(host: &str, launched: &mut Launched) {
    (launched.entry.pane, launched.entry.socket) = (None, None);
    launched.notes.iter_mut().chain([&mut launched.headline]).for_each(|text| say(host, text));
}

pub fn sent(host: &str, sent: &mut Sent) {
    sent.messages.iter_mut().for_each(|message| prefix(host, &mut message.to));
    sent.notes.iter_mut().for_each(|note| say(host, note));
}

pub fn screen(_: &str, screen: &mut ScreenEntry) {
    screen.pane = None;
}

pub fn renamed(host: &str, renamed: &mut Renamed) {
    summary(host, &mut renamed.before);
}

pub fn interrupted(host: &str, interrupted: &mut Interrupted) {
    say(host, &mut interrupted.message);
}

pub fn answered(host: &str, answered: &mut Answered) {
    say(host, &mut answered.message);
}

pub fn said(host: &str, said: &mut Said) {
    prefix(host, &mut said.name);
}

pub fn proposals(host: &str, all: &mut [ProposalEntry]) {
    all.iter_mut().for_each(|entry| proposal(host, entry));
}

pub fn checks(host: &str, checks: &mut [Check]) {
    checks
        .iter_mut()
        .flat_map(|check| &mut check.fix)
        .for_each(|fix| fix.insert_str(0, &format!("on {host}: ")));
}

fn stop_result(host: &str, result: &mut StopResult) {
    // `details` still names the processes in words.
    let StopEntry { pane, socket, running, spared, suspected, scrollback, message, .. } = &mut result.entry;
    (*pane, *socket) = (None, None);
    [running, spared, suspected].into_iter().for_each(Vec::clear);
    *message = sentence(host, message);
    let paths = scrollback.iter_mut().chain(result.scrollback.as_mut().map(|path| &mut path.short));
    paths.for_each(|path| path.insert_str(0, &format!("{host}:")));
}

fn entry(host: &str, agent: &mut AgentEntry) {
    (agent.pane, agent.socket, agent.pid, agent.place, agent.answer_in) = (None, None, None, None, None);
    agent.host = Some(host.into());
    let optional = [
        &mut agent.team,
        &mut agent.branch,
        &mut agent.last_prompt,
        &mut agent.last_reply,
        &mut agent.activity,
        &mut agent.task,
    ];
    agent.concerns.truncate(MOST_LINES);
    agent.concerns.iter_mut().for_each(|concern| one_line(&mut concern.text));
    [&mut agent.name, &mut agent.client, &mut agent.reason]
        .into_iter()
        .chain(optional.into_iter().flatten())
        .for_each(one_line);
}

fn ended(host: &str, agent: &mut EndedEntry) {
    agent.host = Some(host.into());
    prefix(host, &mut agent.full_name);
}

fn view(host: &str, agent: &mut AgentView) {
    entry(host, &mut agent.entry);
    agent.place_to_visit = None;
    agent.marks.truncate(MOST_LINES);
    agent.short_marks.truncate(MOST_LINES);
    [&mut agent.headline, &mut agent.whereabouts, &mut agent.holds]
        .into_iter()
        .chain(&mut agent.team_tasks)
        .chain(&mut agent.marks)
        .chain(&mut agent.short_marks)
        .for_each(one_line);
    agent.team_label.iter_mut().chain([&mut agent.full_name]).for_each(|name| prefix(host, name));
    agent.request.take_if(|request| !is_id(&request.id));
    agent.request.iter_mut().for_each(|asked| request(host, asked));
}

pub fn overview(host: &str, overview: &mut Overview) {
    let Overview { agents, lost, proposals, notices, problems, quotas, messages, .. } = overview;
    agents.retain(|agent| is_id(agent.entry.id.as_str()));
    agents.truncate(MOST_AGENTS);
    agents.iter_mut().for_each(|agent| view(host, agent));
    lost.retain(|agent| is_id(agent.id.as_str()));
    lost.truncate(MOST_AGENTS);
    lost.iter_mut().for_each(|agent| ended(host, agent));
    proposals.retain(|proposal| is_id(&proposal.id));
    proposals.truncate(MOST_AGENTS);
    proposals.iter_mut().for_each(|entry| proposal(host, entry));
    messages.iter_mut().flatten().for_each(|message| prefix(host, &mut message.to));
    notices.truncate(MOST_LINES);
    problems.truncate(MOST_LINES);
    adopt_quotas(host, quotas);
    for line in notices.iter_mut().map(|notice| &mut notice.text).chain(problems) {
        *line = sentence(host, &text::line(line, LONGEST_LINE));
    }
}

pub fn merged(host: &str, merged: &mut Merged) {
    say(host, &mut merged.message);
}

pub fn diff(host: &str, diff: &mut DiffView) {
    diff.host = Some(host.into());
    for file in &mut diff.files {
        one_line(&mut file.path);
        file.patch = file.patch.as_deref().map(text::without_controls);
    }
}
