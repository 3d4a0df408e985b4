//! What the page can ask for. Agents are named by id, so a tile never acts on a pane's next agent.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Site;
use crate::api::Options;
use crate::model::action::{self, Actor, NewWorktree, Target, Voice};
use crate::model::outcome::{Jumped, Launched, StopResult};
use crate::model::request::Decision;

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

impl Action {
    /// Returns the message that the page shows.
    pub fn run(self, site: &Site) -> Result<String> {
        let (host, options) = (site.host, Options { actor: Some(site.actor), dry_run: false });
        match self {
            Self::Jump { id } => {
                let jump = action::Jump { target: Some(Target::Id { id }), announce: false };
                Ok(match host.request_with(jump, options)? {
                    Jumped::Shown => "tmux shows it now".into(),
                    Jumped::Advice(advice) | Jumped::Announced(advice) => advice,
                })
            }
            Self::Send { id, text } => {
                let send = action::Send {
                    to: vec![Target::Id { id: id.clone() }],
                    text,
                    voice: Voice::UserIfAllowed,
                };
                let sent = host.request_with(send, options)?;
                let message = sent.first_id().unwrap_or_default();
                site.feed.follow(id, message.into());
                Ok([vec![format!("queued as {message}")], sent.notes].concat().join("; "))
            }
            Self::Stop { id } => {
                let stop = action::Stop::one(Target::Id { id }, "asked for on the page");
                Ok(StopResult::summarize(&host.request_with(stop, options)?)?)
            }
            Self::Cleanup { ids } => {
                let targets = Some(ids.into_iter().map(|id| Target::Id { id }).collect());
                let results = host.request_with(action::Cleanup { targets }, options)?.results;
                ensure!(!results.is_empty(), "none of those orphans is left, or they are kept");
                Ok(StopResult::summarize(&results)?)
            }
            Self::Answer { id, decision, reason } => {
                ensure!(
                    site.actor == Actor::Person,
                    "this page was not started by a person, so it cannot answer"
                );
                let answer = action::Answer::new(id, decision, reason.unwrap_or_default());
                Ok(host.request_with(answer, options)?.message)
            }
            Self::New { client, folder, name, worktree, branch, prompt } => {
                let worktree = worktree.then_some(NewWorktree { branch, ..NewWorktree::default() });
                let launch = action::Launch {
                    client,
                    folder: folder.into(),
                    name,
                    worktree,
                    prompt,
                    flags: Vec::new(),
                };
                let Launched { entry, headline, notes } = host.request_with(launch, options)?;
                if let Some((agent, message)) = entry.id.zip(entry.message_id) {
                    site.feed.follow(agent, message);
                }
                Ok([vec![headline], notes].concat().join("; "))
            }
        }
    }
}
