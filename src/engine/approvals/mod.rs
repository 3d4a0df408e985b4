//! Answering a permission request through the hook that waits on it, and never by keys.

pub mod authority;
mod outcome;
pub mod request;
mod rules;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::config::Config;
use crate::model::request::Decision;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::snapshot::Snapshot;
use crate::observe::target;
use crate::sys::store::log::log;
use crate::sys::{clock, text};
use request::{Answer, Request, Stage};

/// How long the hook gets to take an answer, and then the client to act on it.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(8);

/// The agent that waits on this request, and the request, if it can be answered from here.
pub fn find<'a>(snapshot: &'a Snapshot, id: &str, config: &Config) -> Result<(&'a Agent, Request)> {
    let id = &text::line(id, 100);
    let Some(agent) = snapshot.asking(id) else {
        match (Request::load(id).map(|request| request.stage), target::resolve_one(snapshot, id)) {
            (Some(Stage::Answered(answer) | Stage::Handed(answer)), _) => bail!(already(id, &answer)),
            (Some(_), _) => bail!("the dialog of request {id} has closed"),
            (None, Ok(agent)) if let Some(request) = agent.request_id() => {
                bail!("{id} is an agent; its request has the id {request}\nhint: {}", where_to_answer(agent))
            }
            (None, _) => bail!("no request {id:?} is open\nhint: `supervise status` shows those that are"),
        }
    };
    let refusal = |why: &str| anyhow!("{why}\nhint: {}", where_to_answer(agent));
    match &config.error {
        Some(error) => {
            return Err(refusal(&format!(
                "nothing is approved while the configuration is in error: {error}"
            )));
        }
        None if !config.approvals.enabled => {
            return Err(refusal("approvals are off; `supervise man approvals` turns them on"));
        }
        None => {}
    }
    // The dialog can be drawn a moment before its hook has begun to wait.
    let timeout = Duration::from_secs(1).saturating_sub(clock::since(agent.since));
    match clock::poll(timeout, || Request::load(id)) {
        Some(Request { stage: Stage::Answered(answer) | Stage::Handed(answer), .. }) => {
            bail!(already(id, &answer))
        }
        Some(request) if request.stage == Stage::Open && request.hook.is_alive() => Ok((agent, request)),
        _ => Err(refusal(&format!(
            "request {id} cannot be answered from here, since its client asked no hook of ours"
        ))),
    }
}

/// How the message begins that a denial sends to the model.
pub fn denial(id: &str) -> String {
    format!("Request {id} was denied by")
}

fn already(id: &str, answer: &Answer) -> String {
    format!("request {id} was already {} by {}", answer.decision.past(), answer.by)
}

pub fn where_to_answer(agent: &Agent) -> String {
    match agent.pane_to_visit() {
        Some(pane) => format!("a person can answer it in pane {}: supervise jump {}", pane.label(), agent.id),
        None => format!("a person can answer it in the terminal of {}", agent.full_name()),
    }
}

/// Answers, and says what was done once the client is seen to have acted on it.
pub fn answer(
    snapshot: &Snapshot,
    asker: &Asker,
    id: &str,
    decision: Decision,
    reason: &str,
    dry_run: bool,
    find_project: authority::FindProject,
) -> Result<String> {
    let by = asker.name();
    let outcome = (|| {
        let config = Config::load();
        let (agent, request) = find(snapshot, id, &config)?;
        authority::authorise(asker, agent, &request.permission, &config, find_project)
            .map_err(|why| anyhow!("{why:#}\nhint: {}", where_to_answer(agent)))?;
        let is_answerable = decision == Decision::Deny || !request.permission.is_question;
        ensure!(
            is_answerable,
            "a question takes an answer and not a yes; `deny --reason` can give one\nhint: {}",
            where_to_answer(agent)
        );
        let call = agent.asks.iter().find(|ask| ask.id == id).map(|ask| &ask.call);
        let what = call.map(|call| call.summary()).unwrap_or_default();
        if !dry_run {
            // A command may hold a key, so the log names only the tool and the file.
            let (team, file) =
                (agent.team_name().unwrap_or("-"), call.and_then(|call| call.file.as_deref()).unwrap_or("-"));
            let note = |event: &str| {
                log!(
                    INFO,
                    event,
                    team = team,
                    agent = agent.label(),
                    id = id,
                    by = by,
                    tool = request.permission.tool,
                    file = file
                )
            };
            let receipt = outcome::Receipt::of(agent, id);
            hand_over(id, Answer { decision, reason: text::line(reason, 4000), by: by.clone() })?;
            note("request.handed-over");
            receipt.see(decision)?;
            note(&format!("request.{}", decision.past()));
        }
        Ok(format!(
            "{}{} for {}: {what}",
            if dry_run { "would be " } else { "" },
            decision.past(),
            agent.label()
        ))
    })();
    if let Some(error) = outcome.as_ref().err().filter(|_| !dry_run) {
        log!(
            WARN,
            "request.refused",
            id = id,
            by = by,
            reason = error.to_string().lines().next().unwrap_or_default()
        );
    }
    outcome
}

fn hand_over(id: &str, answer: Answer) -> Result<()> {
    match Request::advance(id, |stage| (*stage == Stage::Open).then(|| Stage::Answered(answer.clone())))? {
        Stage::Open => {}
        Stage::Answered(first) | Stage::Handed(first) => bail!(already(id, &first)),
        Stage::Closed => bail!("the dialog of request {id} has closed"),
    }
    let is_pending =
        |request: &Request| matches!(request.stage, Stage::Answered(_)) && request.hook.is_alive();
    clock::poll(HANDOVER_TIMEOUT, || Request::load(id).filter(|request| !is_pending(request)));
    // An answer that was not taken in time is withdrawn, so that it cannot take effect unannounced.
    Request::close(id)?
        .map(drop)
        .context("the dialog closed, or its hook ended, before the answer reached it")
}
