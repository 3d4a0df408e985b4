//! Makes another host's reply fit to be shown here. Its agents are called `far/NAME`, which is also a target,
//! and it names no pane, socket or pid, which an old script would use on this machine.

use crate::api::host::Reply;
use crate::model::outcome::{StopEntry, StopResult};
use crate::model::recovery::EndedEntry;
use crate::model::report::AgentSummary;
use crate::model::status::{AgentEntry, AgentView, Overview};
use crate::sys::text;

const MOST_AGENTS: usize = 1000;
const MOST_LINES: usize = 20;
const LONGEST_LINE: usize = 1000;

fn prefix(host: &str, name: &mut String) {
    *name = format!("{host}/{}", text::line(name, 200));
}

fn one_line(text: &mut String) {
    *text = text::line(text, LONGEST_LINE);
}

fn is_id(id: &str) -> bool {
    (1..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

pub fn reply(host: &str, mut reply: Reply) -> Reply {
    let summary = |agent: &mut AgentSummary| prefix(host, &mut agent.label);
    match &mut reply {
        Reply::Status(theirs) => overview(host, theirs),
        Reply::Explain(explanation) => {
            entry(host, &mut explanation.agent);
            prefix(host, &mut explanation.label);
        }
        Reply::Find(found) => {
            for hit in &mut found.hits {
                (hit.entry.pane, hit.entry.socket, hit.entry.place) = (None, None, None);
                hit.entry.host = Some(host.into());
                hit.pane_label.iter_mut().chain(&mut hit.full_name).for_each(|name| prefix(host, name));
                one_line(&mut hit.short_cwd);
            }
        }
        Reply::History(agents) => {
            for agent in agents {
                agent.host = Some(host.into());
                prefix(host, &mut agent.full_name);
            }
        }
        Reply::Resumable(agents) => agents.iter_mut().for_each(|agent| ended(host, &mut agent.entry)),
        Reply::Stop(results) => results.iter_mut().for_each(|result| stopped(host, result)),
        Reply::Cleanup(outcome) => {
            outcome.results.iter_mut().for_each(|result| stopped(host, result));
            outcome.removed.iter_mut().for_each(|path| path.full.insert_str(0, &format!("{host}:")));
            for suspect in &mut outcome.suspects {
                entry(host, &mut suspect.agent);
                suspect.command = suspect.command.replacen("stop ", &format!("stop {host}/"), 1);
            }
        }
        Reply::Resume(entries) | Reply::Forget(entries) => {
            for entry in entries {
                (entry.pane, entry.socket) = (None, None);
                entry.message.insert_str(0, &format!("{host}: "));
            }
        }
        Reply::Launch(launched) => {
            (launched.entry.pane, launched.entry.socket) = (None, None);
            launched.headline.insert_str(0, &format!("{host}: "));
        }
        Reply::Send(sent) => sent.messages.iter_mut().for_each(|message| prefix(host, &mut message.to)),
        Reply::Screen(screen) => screen.pane = None,
        Reply::Keep(agents) | Reply::Wait(agents) => agents.iter_mut().for_each(summary),
        Reply::Rename(renamed) => summary(&mut renamed.before),
        Reply::Interrupt(interrupted) => interrupted.message.insert_str(0, &format!("{host}: ")),
        Reply::Answer(answered) => answered.message.insert_str(0, &format!("{host}: ")),
        Reply::OpenRequest(request) => prefix(host, &mut request.asker),
        _ => {}
    }
    reply
}

fn stopped(host: &str, result: &mut StopResult) {
    // `details` still names the processes in words.
    let StopEntry { pane, socket, running, spared, suspected, scrollback, message, .. } = &mut result.entry;
    (*pane, *socket) = (None, None);
    [running, spared, suspected].into_iter().for_each(Vec::clear);
    message.insert_str(0, &format!("{host}: "));
    let paths = scrollback.iter_mut().chain(result.scrollback.as_mut().map(|path| &mut path.short));
    paths.for_each(|path| path.insert_str(0, &format!("{host}:")));
}

fn entry(host: &str, agent: &mut AgentEntry) {
    (agent.pane, agent.socket, agent.pid, agent.place, agent.answer_in) = (None, None, None, None, None);
    agent.host = Some(host.into());
    let optional = [&mut agent.team, &mut agent.branch, &mut agent.last_prompt, &mut agent.last_reply];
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
    [&mut agent.headline, &mut agent.whereabouts].into_iter().chain(&mut agent.marks).for_each(one_line);
    agent.team_label.iter_mut().chain([&mut agent.full_name]).for_each(|name| prefix(host, name));
    agent.request.take_if(|request| !is_id(&request.id));
    if let Some(request) = &mut agent.request {
        prefix(host, &mut request.asker);
        request.hint = request.hint.replacen("supervise jump ", &format!("supervise jump {host}/"), 1);
    }
}

pub fn overview(host: &str, overview: &mut Overview) {
    let Overview { agents, lost, proposals, notices, problems, shared_trees, messages, .. } = overview;
    agents.retain(|agent| is_id(&agent.entry.id));
    agents.truncate(MOST_AGENTS);
    agents.iter_mut().for_each(|agent| view(host, agent));
    lost.retain(|agent| is_id(&agent.id));
    lost.truncate(MOST_AGENTS);
    lost.iter_mut().for_each(|agent| ended(host, agent));
    proposals.retain(|proposal| is_id(&proposal.id));
    proposals.truncate(MOST_AGENTS);
    proposals
        .iter_mut()
        .for_each(|proposal| proposal.by = format!("{} on {host}", text::line(&proposal.by, 200)));
    messages.iter_mut().flatten().for_each(|message| prefix(host, &mut message.to));
    notices.truncate(MOST_LINES);
    problems.truncate(MOST_LINES);
    shared_trees.truncate(MOST_LINES);
    for line in notices.iter_mut().map(|notice| &mut notice.text).chain(problems).chain(shared_trees) {
        *line = format!("{host}: {}", text::line(line, LONGEST_LINE));
    }
}
