//! Answering a request: through the hook that waits on it, or where none does, by a person's keys.

pub mod authority;
mod keyless;
mod keys;
mod named;
mod outcome;
pub mod request;
mod response;
mod rules;
mod shown;
mod terms;
mod view;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use terms::why_off;
pub use view::{opened, settled, view};

use super::config::Config;
use crate::engine::channel;
use crate::model::action::{self, Target};
use crate::model::id::AgentId;
use crate::model::request::{Decision, Response};
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::snapshot::Snapshot;
use crate::observe::{preview, target};
use crate::sys::refusal::{Code, Refusal, refusal};
use crate::sys::store::log::log;
use crate::sys::{clock, text};
use request::{GivenAnswer, HeldRequest, Stage};
use terms::{HANDOVER_TIMEOUT, READY_WITHIN, where_to_answer};

/// The agent that waits on this request, and the request if a hook holds it. It fails while approvals are off.
pub fn find<'a>(
    snapshot: &'a Snapshot,
    id: &str,
    config: &Config,
) -> Result<(&'a Agent, Option<HeldRequest>)> {
    let id = &text::line(id, 100);
    let Some(agent) = snapshot.asking(id) else {
        match (
            HeldRequest::load(id).map(|request| request.stage),
            target::find_one(snapshot, &Target::Word(id.clone())),
        ) {
            (Some(Stage::Answered(answer) | Stage::Handed(answer)), _) => bail!(already(id, &answer)),
            (Some(_), _) => bail!("the dialog of request {id} has closed"),
            (None, Ok(agent)) if let Some(request) = agent.request_id() => {
                bail!(
                    refusal!("{id} is an agent; its request has the id {request}")
                        .hint("give that id in its place")
                )
            }
            (None, _) => {
                bail!(
                    refusal!("no request {id:?} is open")
                        .shell_hint("`supervise status --wide` shows those that are")
                )
            }
        }
    };
    if let Some(why) = why_off(config) {
        bail!(elsewhere(refusal!("{why}"), agent));
    }
    let may_come = agent.client.answers().is_some() && agent.answer_in.is_none();
    let timeout =
        if may_come { READY_WITHIN.saturating_sub(clock::since(agent.since)) } else { Duration::ZERO };
    match clock::poll(timeout, || HeldRequest::load(id)) {
        Some(HeldRequest { stage: Stage::Answered(answer) | Stage::Handed(answer), .. }) => {
            bail!(already(id, &answer))
        }
        Some(HeldRequest { stage: Stage::Keyed, .. }) => {
            bail!(elsewhere(
                refusal!("a key has already been sent for request {id}, and no second one will be"),
                agent
            ))
        }
        request => {
            Ok((agent, request.filter(|request| request.stage == Stage::Open && request.hook.is_alive())))
        }
    }
}

/// What a denial tells the model. The id lets us see in the transcript that it was our answer that counted.
pub fn denial(id: &str, answer: &GivenAnswer) -> String {
    let who = if answer.is_by_agent { "The user's secretary" } else { "The user" };
    let reason = &answer.response.reason;
    format!("{who} said no (request {id}){}{reason}", if reason.is_empty() { "." } else { ": " })
}

fn already(id: &str, answer: &GivenAnswer) -> String {
    format!("request {id} was already {} by {}", verb(&answer.response), answer.by)
}

fn verb(response: &Response) -> &'static str {
    if response.picked.is_empty() { response.decision.past() } else { "answered" }
}

/// Adds to a refusal where the request can be answered instead.
fn elsewhere(refusal: Refusal, agent: &Agent) -> Refusal {
    match where_to_answer(agent) {
        (place, Some(command)) => refusal.shell_hint(format!("{place}: {command}")),
        (place, None) => refusal.shell_hint(place),
    }
}

pub struct Given {
    pub message: String,
    /// The whole request, in a dry run.
    pub text: Option<String>,
    /// An agent's id, and the reason for a denial that no key could carry to it.
    pub untold: Option<(AgentId, String)>,
}

/// Answers, and says what was done once the client is seen to have acted on it.
pub fn answer(
    snapshot: &Snapshot,
    asker: &Asker,
    answer: &action::Answer,
    dry_run: bool,
    find_project: authority::FindProject,
) -> Result<Given> {
    let outcome = check_and_answer(snapshot, asker, answer, dry_run, find_project);
    if let Some(error) = outcome.as_ref().err().filter(|_| !dry_run) {
        // A bad answer is refused with the words of the question or of the person, which stay out of the log.
        let refusal = Refusal::of(error);
        let reason = if refusal.code == Code::BadArguments {
            "the answer does not fit the request"
        } else {
            &refusal.what
        };
        log!(WARN, "request.refused", id = answer.id, by = asker.name(), reason = reason);
    }
    outcome
}

fn check_and_answer(
    snapshot: &Snapshot,
    asker: &Asker,
    answer: &action::Answer,
    dry_run: bool,
    find_project: authority::FindProject,
) -> Result<Given> {
    let (config, id, is_person) = (Config::load(), answer.id.as_str(), matches!(asker, Asker::Person));
    let (agent, held) = find(snapshot, id, &config)?;
    let refusal = |why: anyhow::Error| anyhow!(elsewhere(Refusal::of(&why), agent));
    match &held {
        Some(request) => {
            authority::authorise(asker, agent, &request.permission, &config, find_project).map_err(refusal)?
        }
        None if !is_person => {
            return Err(refusal(anyhow!("only a person can answer this request, since that takes a key")));
        }
        None if agent.request_id().as_deref() != Some(id) => {
            return Err(refusal(anyhow!("another request of its comes first")));
        }
        None => {}
    }
    let named = if held.is_none() { keyless::meant(snapshot, agent, dry_run)? } else { None };
    let told = agent.asks.iter().find(|ask| ask.id == id).map(|ask| &ask.call).or(agent.asked_call());
    let call = named.as_ref().map(|named| &named.call).or(told);
    let what = call.map_or(agent.reason.clone(), |call| call.summary());
    let mut view = view(snapshot, agent, &config).context("its dialog has closed")?;
    if let Some(HeldRequest { permission, .. }) = &held {
        view::show_whole(&mut view, call, permission.clone());
        view.id = id.into();
    }
    let form = held.is_none().then(|| keys::form(snapshot, agent, named.as_ref()));
    // A protocol has a yes and a no, and none of the dialog's other options.
    let is_plain = |label: &String| form.iter().flatten().any(|form| keys::is_yes_or_no(form, label));
    let keyless = named
        .as_ref()
        .filter(|_| answer.option.as_ref().is_none_or(is_plain) && channel::needs_no_keys(agent));
    if let Some(named) = keyless {
        view::show_whole(&mut view, call, named.permission.clone());
    }
    let form = match form {
        Some(Err(why)) if keyless.is_none() => return Err(refusal(anyhow!(why))),
        form => form.and_then(Result::ok),
    };
    let form = form.as_ref();
    let mut response =
        response::of(answer, &view).map_err(|error| Refusal::of(&error).code(Code::BadArguments))?;
    let option = answer.option.as_deref();
    if let Some(label) = option {
        let (_, decision) =
            form.and_then(|form| keys::option(form, label)).context("its dialog has no such option")?;
        ensure!(decision == Decision::Deny || !label.ends_with('…'), "that option is cut off on the screen");
        response.decision = decision;
    }
    let check_keys = |form| {
        keys::check_response(form, &view.questions, &response)
            .and(keys::check_unattended(snapshot, agent, form))
    };
    form.filter(|_| keyless.is_none()).map(check_keys).transpose().map_err(refusal)?;
    if response.is_always {
        ensure!(is_person, "only a person can tell the client not to ask again");
        ensure!(
            answer.always == view.always && response.decision == Decision::Approve,
            "that is not what its client offers to allow"
        );
    }
    let picked = view
        .questions
        .iter()
        .zip(&response.picked)
        .map(|(question, picked)| format!("{} {}", question.text, question.describe(picked)));
    let what = if response.picked.is_empty() { what } else { picked.collect::<Vec<_>>().join("; ") };
    let mut message = format!(
        "{}{} for {}: {what}",
        if dry_run { "would be " } else { "" },
        verb(&response),
        agent.label()
    );
    message.extend(answer.always.iter().map(|always| format!("; also allowed from now on: {always}")));
    message.extend(option.map(|label| format!("; the option was {label:?}")));
    if dry_run {
        return Ok(Given { message, text: view.text, untold: None });
    }
    // A command may hold a key, so the log names only the tool and the file.
    let note = |event: &str, way: &str| {
        let (tool, file) =
            (call.map_or("-", |call| &call.tool), call.and_then(|call| call.file.as_deref()).unwrap_or("-"));
        let team = agent.team_name().unwrap_or("-");
        log!(
            INFO,
            event,
            team = team,
            agent = agent.label(),
            id = id,
            by = asker.name(),
            tool = tool,
            file = file,
            way = way,
            agent_id = agent.id
        )
    };
    let way = match keyless {
        _ if held.is_some() => {
            let outcome = outcome::AwaitedOutcome::of(agent, id);
            hand_over(
                id,
                GivenAnswer { response: response.clone(), by: asker.name(), is_by_agent: !is_person },
            )?;
            note("request.handed-over", "hook");
            outcome.see(response.decision).map(|()| "hook")?
        }
        Some(named) => {
            keyless::answer(snapshot, agent, id, named, &response)?;
            "protocol"
        }
        None => {
            keys::answer(preview::dialog_owner(snapshot, agent), id, &response, option).map_err(refusal)?;
            "keys"
        }
    };
    note(&format!("request.{}", verb(&response)), way);
    let is_untold = held.is_none() && response.decision == Decision::Deny && !response.reason.is_empty();
    Ok(Given { message, text: None, untold: is_untold.then(|| (agent.id.clone(), response.reason)) })
}

fn hand_over(id: &str, answer: GivenAnswer) -> Result<()> {
    match HeldRequest::advance(id, |stage| stage.answered(&answer))? {
        Stage::Open => {}
        Stage::Answered(first) | Stage::Handed(first) => bail!(already(id, &first)),
        Stage::Keyed | Stage::Closed => bail!("the dialog of request {id} has closed"),
    }
    let is_pending =
        |request: &HeldRequest| matches!(request.stage, Stage::Answered(_)) && request.hook.is_alive();
    clock::poll(HANDOVER_TIMEOUT, || HeldRequest::load(id).filter(|request| !is_pending(request)));
    // An answer that was not taken in time is withdrawn, so that it cannot take effect unannounced.
    HeldRequest::close(id)?
        .map(drop)
        .context("the dialog closed, or its hook ended, before the answer reached it")
}
