//! What the page can ask for. Agents are named by id, so a tile never acts on a pane's next agent.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::Site;
use crate::engine::launch::LaunchRequest;
use crate::engine::queue;
use crate::engine::stop::plan;
use crate::model::request::Decision;
use crate::observe::agent::Agent;
use crate::observe::caller::Asker;
use crate::observe::snapshot::Snapshot;
use crate::sys::store;
use crate::ui::cli::{self, answer, jump, new, stop};
use crate::{clients, watcher};

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    Jump {
        id: String,
    },
    Send {
        id: String,
        text: String,
    },
    Stop {
        id: String,
    },
    /// The orphans that the person was shown.
    Cleanup {
        ids: Vec<String>,
    },
    /// `id` is a request's or a proposal's.
    Answer {
        id: String,
        decision: Decision,
        reason: Option<String>,
    },
    New {
        client: String,
        folder: String,
        name: Option<String>,
        worktree: bool,
        branch: Option<String>,
        prompt: Option<String>,
    },
}

fn agent<'a>(snapshot: &'a Snapshot, id: &str) -> Result<&'a Agent> {
    snapshot.by_id(id).context("that agent is gone")
}

impl Action {
    pub fn run(self, site: &Site) -> Result<String> {
        let snapshot = cli::look();
        match self {
            Self::Jump { id } => {
                Ok(jump::go(&snapshot, agent(&snapshot, &id)?)?.unwrap_or("tmux shows it now".into()))
            }
            Self::Send { id, text } => {
                let message = queue::send(Some(agent(&snapshot, &id)?), &text)?;
                store::log::failure("watch.failed", watcher::ensure());
                site.feed.follow(id, message.clone());
                Ok(format!("queued as {message}"))
            }
            Self::Stop { id } => stop::one(&agent(&snapshot, &id)?.id, "asked for on the page"),
            Self::Cleanup { ids } => {
                let plans: Vec<_> = plan::orphans(&snapshot)
                    .into_iter()
                    .filter(|(agent, _)| ids.contains(&agent.id))
                    .map(|(_, plan)| plan)
                    .collect();
                ensure!(!plans.is_empty(), "none of those orphans is left, or they are kept");
                plan::account(plans, false)
            }
            Self::Answer { id, decision, reason } => {
                ensure!(site.is_persons, "this page was not started by a person, so it cannot answer");
                answer::give(&snapshot, &Asker::Person, &id, decision, &reason.unwrap_or_default(), false)
            }
            Self::New { client, folder, name, worktree, branch, prompt } => {
                let launched = new::start(&LaunchRequest {
                    client: clients::named(&client).context("there is no such client")?,
                    name: name.as_deref(),
                    worktree: worktree.then_some(branch.as_deref()),
                    prompt: prompt.as_deref(),
                    folder: &std::path::absolute(store::expand_home(&folder))
                        .context("the folder is empty")?,
                })?;
                launched
                    .agent
                    .iter()
                    .zip(&launched.message)
                    .for_each(|(agent, id)| site.feed.follow(agent.id.clone(), id.clone()));
                Ok(new::headline(&launched))
            }
        }
    }
}
