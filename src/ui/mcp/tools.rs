//! The tools. Their arguments' doc comments are what a model reads about them.

use rmcp::handler::server::common::schema_for_type;
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::engine::config::Config;
use crate::engine::proposals::{self, Action, Proposal, Refusal};
use crate::engine::{alerts, queue};
use crate::model::request::Decision;
use crate::observe::search::{Screens, Selector};
use crate::observe::snapshot::Snapshot;
use crate::observe::{preview, target};
use crate::sys::store::log;
use crate::sys::text;
use crate::sys::tmux::{self, ansi};
use crate::ui::cli::{self, status};
use crate::watcher;

const MOST_LINES: usize = 200;
const MOST_COLUMNS: usize = 300;

type Outcome = Result<Value, Refusal>;

pub struct Tool {
    pub description: rmcp::model::Tool,
    pub call: Box<dyn FnOnce(Value) -> Outcome + Send>,
}

fn tool<A: DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    about: &'static str,
    call: fn(A) -> Outcome,
) -> Tool {
    let is_execute = name == "execute";
    let hints = ToolAnnotations::new()
        .read_only(!is_execute && !name.starts_with("propose_"))
        .destructive(is_execute);
    let arguments =
        |value| serde_path_to_error::deserialize(value).map_err(|error| Refusal::new("bad_arguments", error));
    Tool {
        description: rmcp::model::Tool::new(name, about, schema_for_type::<A>())
            .with_annotations(hints.open_world(false)),
        call: Box::new(move |value| call(arguments(value)?)),
    }
}

pub fn all() -> Vec<Tool> {
    vec![
        tool("status", "Every agent, with its state and the request that it waits on.", |NoArguments {}| {
            Ok(status::report(&look()?, &Config::load()))
        }),
        tool("find", "Searches panes and agents.", find),
        tool("screen", "The last lines that an agent's pane shows.", screen),
        tool("queue", "The undelivered messages, and what each waits for.", |NoArguments {}| {
            let messages = queue::list(&look()?);
            Ok(json!({"count": messages.len(), "messages": messages[..messages.len().min(MOST_LINES)]}))
        }),
        tool("log", "The last entries of the log.", |Log { lines, team }| {
            let lines = log::last(lines.unwrap_or(50).min(MOST_LINES), team.as_deref()).map_err(failed)?.0;
            Ok(json!({"entries": lines.iter().filter_map(|line| log::parse(line)).collect::<Vec<_>>()}))
        }),
        tool(
            "proposals",
            "The recent proposals with their states and outcomes, or one of them.",
            |Proposals { id }| {
                let found =
                    id.map_or_else(|| Ok(proposals::all()), |id| Proposal::load(&id).map(|one| vec![one]))?;
                Ok(
                    json!({"proposals": found.iter().rev().take(50).map(Proposal::to_json).collect::<Vec<_>>()}),
                )
            },
        ),
        tool(
            "propose_send",
            "Proposes to queue a message for an agent. Nothing is sent yet.",
            |Message { target, text }| {
                queue::check(&text).map_err(|error| Refusal::new("bad_arguments", error))?;
                propose(|snapshot| Action::send(snapshot, &target, &text))
            },
        ),
        tool(
            "propose_stop",
            "Proposes to stop an agent, or a team's teammates. Nothing is stopped yet.",
            |Stop { target }| propose(|snapshot| Action::stop(snapshot, &target)),
        ),
        tool(
            "propose_cleanup",
            "Proposes to close the proven orphans. Nothing is closed yet.",
            |NoArguments {}| propose(Action::cleanup),
        ),
        tool(
            "propose_answer",
            "Proposes to approve or deny a permission request. Nothing is answered yet.",
            answer,
        ),
        tool(
            "execute",
            "Carries out an approved proposal, once, if its targets are still the same.",
            |Execute { id }| {
                let done = proposals::execute(&look()?, &id)?;
                log::failure("watch.failed", watcher::ensure());
                Ok(done.to_json())
            },
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("properties" = {}))]
struct NoArguments {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Find {
    /// KIND:VALUE terms joined by ';'. The kinds are name, team, state, client, title, cwd and text. max_results=N sets the limit.
    selector: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Screen {
    /// An agent's id, its pane such as %3, its name, or name@team.
    target: String,
    /// 50 unless given, and 200 at most.
    lines: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Log {
    /// 50 unless given, and 200 at most.
    lines: Option<usize>,
    /// Only the entries about this team.
    team: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Proposals {
    /// Only this proposal.
    id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Message {
    /// An agent's id, its pane such as %3, its name, or name@team.
    target: String,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Stop {
    /// An agent's id, its pane such as %3, its name, name@team, or a team's name.
    target: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Answer {
    /// The request's id, from status or from the message that told of it.
    request: String,
    #[schemars(with = "String", extend("enum" = ["approve", "deny"]))]
    decision: Decision,
    /// What the agent is told with a denial.
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Execute {
    /// The proposal's id.
    id: String,
}

fn failed(error: anyhow::Error) -> Refusal {
    Refusal::new("failed", error)
}

fn not_found(error: anyhow::Error) -> Refusal {
    Refusal::new("not_found", error)
}

fn look() -> Result<Snapshot, Refusal> {
    tmux::require().map_err(|error| Refusal::new("no_tmux", error))?;
    Ok(cli::look())
}

fn find(Find { selector }: Find) -> Outcome {
    let selector: Selector = selector.parse().map_err(|why| Refusal::new("bad_arguments", why))?;
    Ok(selector.report(&selector.search(&look()?, Screens::AgentsOnly)))
}

fn screen(Screen { target, lines }: Screen) -> Outcome {
    let snapshot = look()?;
    let agent = target::resolve_one(&snapshot, &target).map_err(not_found)?;
    let pane = preview::pane(agent)
        .ok_or_else(|| Refusal::new("refused", format!("{} is not at the front of a pane", agent.label())))?;
    let capture = preview::capture(agent);
    let rows = ansi::parse(&capture.ok_or_else(|| Refusal::new("failed", "tmux did not give the screen"))?);
    let skipped = rows.len().saturating_sub(lines.unwrap_or(50).min(MOST_LINES));
    let line = |row: &ansi::Row| text::fit(&row.text(), MOST_COLUMNS).trim_end().to_owned();
    let screen = rows[skipped..].iter().map(line).collect::<Vec<_>>().join("\n");
    Ok(
        json!({"id": agent.id, "pane": pane.at.id, "state": agent.state, "truncated": skipped > 0, "screen": screen}),
    )
}

fn answer(Answer { request, decision, reason }: Answer) -> Outcome {
    propose(|snapshot| {
        let is_known = snapshot.asking(&request).is_some()
            || crate::engine::approvals::request::Request::load(&request).is_some();
        anyhow::ensure!(is_known, "no request {:?} is open", text::line(&request, 100));
        Ok(Action::Answer { request, decision, reason: reason.unwrap_or_default() })
    })
}

fn propose(action: impl FnOnce(&Snapshot) -> anyhow::Result<Action>) -> Outcome {
    let snapshot = look()?;
    let proposal = proposals::propose(&snapshot, action(&snapshot).map_err(not_found)?)?;
    if proposal.is_pending() {
        let alert = alerts::Alert::notice(format!(
            "a proposal waits for you: supervise approve {} --dry-run shows it",
            proposal.id
        ));
        alerts::send(vec![alert], &Config::load().alerts, snapshot.servers.live().cloned().collect());
    }
    Ok(proposal.to_json())
}
