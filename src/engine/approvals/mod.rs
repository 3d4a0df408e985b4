//! Answering a request: through the hook that waits on it, or where none does, by a person's keys.

pub mod authority;
mod keys;
mod outcome;
pub mod request;
mod rules;
mod shown;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::config::Config;
use super::queue::receipts::Manner;
use super::queue::{self, Receiver};
use super::sync;
use crate::model::action;
use crate::model::choice::{self, Picked, Question};
use crate::model::reason::Dialog;
use crate::model::request::{Decision, Permission, Response};
use crate::model::status::RequestView;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::snapshot::{Query, Snapshot};
use crate::observe::target;
use crate::sys::store::log::log;
use crate::sys::{clock, text};
use request::{Answer, Request, Stage};

/// How long the hook gets to take an answer, and then the client to act on it.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(8);
/// An agent is seen to wait up to this long before its hook waits, or its dialog is drawn.
const READY_WITHIN: Duration = Duration::from_millis(1500);
const LONGEST_TEXT: usize = 32 << 10;

/// The agent that waits on this request, and the request if a hook holds it. It fails while approvals are off.
pub fn find<'a>(snapshot: &'a Snapshot, id: &str, config: &Config) -> Result<(&'a Agent, Option<Request>)> {
    let id = &text::line(id, 100);
    let Some(agent) = snapshot.asking(id) else {
        match (Request::load(id).map(|request| request.stage), target::resolve_one(snapshot, id)) {
            (Some(Stage::Answered(answer) | Stage::Handed(answer)), _) => bail!(already(id, &answer)),
            (Some(_), _) => bail!("the dialog of request {id} has closed"),
            (None, Ok(agent)) if let Some(request) = agent.request_id() => {
                bail!("{id} is an agent; its request has the id {request}\nhint: {}", where_to_answer(agent))
            }
            (None, _) => {
                bail!("no request {id:?} is open\nhint: `supervise status --wide` shows those that are")
            }
        }
    };
    if let Some(why) = why_off(config) {
        bail!("{why}\nhint: {}", where_to_answer(agent));
    }
    let may_come = agent.client.answers().is_some() && agent.answer_in.is_none();
    let timeout =
        if may_come { READY_WITHIN.saturating_sub(clock::since(agent.since)) } else { Duration::ZERO };
    match clock::poll(timeout, || Request::load(id)) {
        Some(Request { stage: Stage::Answered(answer) | Stage::Handed(answer), .. }) => {
            bail!(already(id, &answer))
        }
        Some(Request { stage: Stage::Keyed, .. }) => {
            bail!(
                "a key has already been sent for request {id}, and no second one will be\nhint: {}",
                where_to_answer(agent)
            )
        }
        request => {
            Ok((agent, request.filter(|request| request.stage == Stage::Open && request.hook.is_alive())))
        }
    }
}

fn why_off(config: &Config) -> Option<String> {
    match &config.error {
        Some(error) => Some(format!("nothing is approved while the configuration is in error: {error}")),
        None => (!config.approvals.enabled)
            .then(|| "approvals are off; `supervise man approvals` turns them on".into()),
    }
}

/// What a denial tells the model. The id lets us see in the transcript that it was our answer that counted.
pub fn denial(id: &str, answer: &Answer) -> String {
    let who = if answer.is_by_agent { "The user's secretary" } else { "The user" };
    let reason = &answer.response.reason;
    format!("{who} said no (request {id}){}{reason}", if reason.is_empty() { "." } else { ": " })
}

fn already(id: &str, answer: &Answer) -> String {
    format!("request {id} was already {} by {}", verb(&answer.response), answer.by)
}

fn verb(response: &Response) -> &'static str {
    if response.picked.is_empty() { response.decision.past() } else { "answered" }
}

pub fn where_to_answer(agent: &Agent) -> String {
    match agent.pane_to_visit() {
        Some(pane) => {
            let whose = if agent.answer_in.is_some() { "its lead's pane" } else { "its pane" };
            format!(
                "answer it in {whose}, {}: supervise jump {}",
                pane.label(),
                text::word(&agent.full_name())
            )
        }
        None => format!("answer it in the terminal of {}", agent.full_name()),
    }
}

/// The request that an agent waits on, as a person sees it before they answer.
pub fn view(snapshot: &Snapshot, agent: &Agent, config: &Config) -> Option<RequestView> {
    let id = agent.request_id()?;
    let mut view = RequestView {
        asker: agent.label(),
        text: None,
        is_question: false,
        questions: Vec::new(),
        always: None,
        is_plan: agent.dialog == Some(Dialog::Plan),
        hint: where_to_answer(agent),
        id,
    };
    match (Request::waiting(&view.id), why_off(config), keys::form(snapshot, agent)) {
        (Some(Request { permission, .. }), ..) => {
            view.questions = agent.asked_call().map_or(Vec::new(), |call| call.questions.clone());
            view.text = Some(permission.shown());
            view.is_question = permission.is_question;
            view.always = permission.always;
        }
        (None, None, Ok(form)) => {
            view.questions = keys::questions(agent, form);
            view.is_question = !view.questions.is_empty();
            view.text =
                Some(if view.is_question { choice::shown(&view.questions) } else { form.text.clone() });
        }
        (None, Some(why), _) => view.hint = format!("{why}; {}", view.hint),
        (None, None, Err(why)) => view.hint = format!("{why}; {}", view.hint),
    }
    Some(view)
}

/// Waits for an agent that has only just begun to wait, until its request can be answered or plainly cannot.
pub fn settled(
    first: Snapshot,
    id: impl Fn(&Snapshot) -> Option<&Agent>,
    look: impl Fn() -> Snapshot,
) -> Snapshot {
    let (config, mut snapshot) = (Config::load(), first);
    let is_early = |snapshot: &Snapshot| {
        id(snapshot).is_some_and(|agent| {
            let is_new = !clock::has_passed(READY_WITHIN, agent.since, clock::now());
            is_new
                && config.approvals.enabled
                && view(snapshot, agent, &config).is_some_and(|view| view.text.is_none())
        })
    };
    while is_early(&snapshot) {
        std::thread::sleep(Duration::from_millis(100));
        snapshot = look();
    }
    snapshot
}

/// What the client is to be told. A dialog with no questions takes Yes, No, or words that go with a no.
fn response(answer: &action::Answer, view: &RequestView, summary: &str) -> Result<Response> {
    let mut response = Response {
        decision: answer.decision,
        reason: answer.reason.clone(),
        picked: Vec::new(),
        is_always: answer.always.is_some(),
    };
    let pick = |questions: &[Question]| choice::pick(questions, &answer.choices).map_err(anyhow::Error::msg);
    match view.is_question {
        true if answer.decision == Decision::Deny && answer.choices.is_empty() => {}
        true if answer.choices.is_empty() => bail!(
            "a question takes an answer and not a yes:\n{}\nhint: supervise answer {} CHOICE",
            choice::shown(&view.questions),
            view.id
        ),
        true => {
            response = Response { decision: Decision::Approve, picked: pick(&view.questions)?, ..response }
        }
        false if answer.choices.is_empty() => {}
        false => match pick(&[Question::yes_or_no(summary)])?.pop() {
            Some(Picked::Options(chosen)) if chosen == [0] => response.decision = Decision::Approve,
            Some(Picked::Text(reason)) => {
                response = Response { decision: Decision::Deny, reason, ..response }
            }
            _ => response.decision = Decision::Deny,
        },
    }
    let texts = response
        .picked
        .iter()
        .filter_map(|picked| if let Picked::Text(text) = picked { Some(text) } else { None });
    ensure!(
        texts.chain([&response.reason]).all(|text| text.len() <= LONGEST_TEXT),
        "the answer is over the limit of 32 KiB"
    );
    response.reason = text::without_controls(response.reason.trim());
    Ok(response)
}

/// Answers, and says what was done once the client is seen to have acted on it.
pub fn answer(
    snapshot: &Snapshot,
    asker: &Asker,
    answer: &action::Answer,
    dry_run: bool,
    find_project: authority::FindProject,
) -> Result<(String, RequestView)> {
    let outcome = check_and_answer(snapshot, asker, answer, dry_run, find_project);
    if let Some(error) = outcome.as_ref().err().filter(|_| !dry_run) {
        // What follows a quotation mark may be an agent's words or a person's.
        let reason = error.to_string().split(['\n', '"']).next().unwrap_or_default().to_owned();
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
) -> Result<(String, RequestView)> {
    let (config, id, is_person) = (Config::load(), answer.id.as_str(), matches!(asker, Asker::Person));
    let (agent, held) = find(snapshot, id, &config)?;
    let refusal = |why: anyhow::Error| anyhow!("{why:#}\nhint: {}", where_to_answer(agent));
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
    let call = agent.asks.iter().find(|ask| ask.id == id).map(|ask| &ask.call).or(agent.asked_call());
    let what = call.map_or(agent.reason.clone(), |call| call.summary());
    let mut view = view(snapshot, agent, &config).context("its dialog has closed")?;
    if let Some(Request { permission, .. }) = &held {
        let questions = call.map_or(Vec::new(), |call| call.questions.clone());
        let Permission { is_question, always, .. } = permission.clone();
        view = RequestView {
            id: id.into(),
            text: Some(permission.shown()),
            is_question,
            always,
            questions,
            ..view
        };
    }
    let form = held
        .is_none()
        .then(|| keys::form(snapshot, agent))
        .transpose()
        .map_err(|why| refusal(anyhow!(why)))?;
    let response = response(answer, &view, &what)?;
    if let Some(form) = form {
        keys::check_response(form, &view.questions, &response)
            .and(keys::check_unattended(snapshot, agent, form))
            .map_err(refusal)?;
    }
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
    if dry_run {
        return Ok((message, view));
    }
    // A command may hold a key, so the log names only the tool and the file.
    let note = |event: &str| {
        let (tool, file) =
            (call.map_or("-", |call| &call.tool), call.and_then(|call| call.file.as_deref()).unwrap_or("-"));
        let (team, way) = (agent.team_name().unwrap_or("-"), if form.is_some() { "keys" } else { "hook" });
        log!(
            INFO,
            event,
            team = team,
            agent = agent.label(),
            id = id,
            by = asker.name(),
            tool = tool,
            file = file,
            way = way
        )
    };
    if form.is_some() {
        keys::answer(id, &response).map_err(refusal)?;
        message.extend(
            pass_on_reason(&agent.id, &response)?.map(|id| format!("; the reason follows as message {id}")),
        );
    } else {
        let receipt = outcome::Receipt::of(agent, id);
        hand_over(id, Answer { response: response.clone(), by: asker.name(), is_by_agent: !is_person })?;
        note("request.handed-over");
        receipt.see(response.decision)?;
    }
    note(&format!("request.{}", verb(&response)));
    Ok((message, view))
}

/// A key carries no words, so the reason for a denial follows as a message. Returns its id.
fn pass_on_reason(agent_id: &str, response: &Response) -> Result<Option<String>> {
    if response.decision == Decision::Approve || response.reason.is_empty() {
        return Ok(None);
    }
    let (snapshot, text) =
        (sync::refresh(Query::default()), format!("I said no to your last request: {}", response.reason));
    let agent =
        snapshot.running(agent_id).context("it was denied, and has exited before it could be told why")?;
    queue::send(Receiver::Running(agent), &text, Manner::AsUser { is_warned: false }).map(Some)
}

fn hand_over(id: &str, answer: Answer) -> Result<()> {
    match Request::advance(id, |stage| (*stage == Stage::Open).then(|| Stage::Answered(answer.clone())))? {
        Stage::Open => {}
        Stage::Answered(first) | Stage::Handed(first) => bail!(already(id, &first)),
        Stage::Keyed | Stage::Closed => bail!("the dialog of request {id} has closed"),
    }
    let is_pending =
        |request: &Request| matches!(request.stage, Stage::Answered(_)) && request.hook.is_alive();
    clock::poll(HANDOVER_TIMEOUT, || Request::load(id).filter(|request| !is_pending(request)));
    // An answer that was not taken in time is withdrawn, so that it cannot take effect unannounced.
    Request::close(id)?
        .map(drop)
        .context("the dialog closed, or its hook ended, before the answer reached it")
}
