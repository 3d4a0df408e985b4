//! What the page can ask for. Agents are named by id, so a tile never acts on a pane's next agent.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::facts;
use super::site::Site;
use crate::api::{Options, hosts};
use crate::model::action::{self, Actor, NewWorktree, Target, Voice};
use crate::model::choice::Choice;
use crate::model::id::AgentId;
use crate::model::outcome::{Jumped, Launched, StopResult};
use crate::model::question;
use crate::model::recovery::ResumeEntry;
use crate::model::request::Decision;
use crate::model::sleep::SleepOutcome;
use crate::sys::text;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum PageRequest {
    Jump {
        id: AgentId,
    },
    Send {
        id: AgentId,
        text: String,
        #[serde(default)]
        now: bool,
    },
    Stop {
        id: AgentId,
    },
    /// The teammates that the person was shown, and then perhaps their lead.
    StopTeam {
        ids: Vec<AgentId>,
        lead: Option<AgentId>,
    },
    /// The orphans that the person was shown.
    Cleanup {
        ids: Vec<AgentId>,
    },
    /// `id` is a request's or a proposal's.
    Answer {
        id: String,
        decision: Decision,
        reason: Option<String>,
        #[serde(default)]
        choices: Vec<Choice>,
        always: Option<String>,
        option: Option<String>,
    },
    New {
        host: Option<String>,
        client: String,
        folder: String,
        name: Option<String>,
        worktree: bool,
        branch: Option<String>,
        base: Option<String>,
        #[serde(default)]
        reopen: bool,
        prompt: Option<String>,
    },
    Interrupt {
        id: AgentId,
    },
    Rename {
        id: AgentId,
        name: Option<String>,
    },
    Resume {
        ids: Vec<AgentId>,
    },
    Forget {
        ids: Vec<AgentId>,
    },
    /// `id` is a message's.
    Retry {
        id: String,
    },
    Drop {
        id: String,
    },
    Resumable,
    Diff {
        id: AgentId,
    },
    /// `commit` is the last one of the diff that the person was shown.
    Merge {
        host: Option<String>,
        path: String,
        commit: String,
        squash: bool,
    },
    Scrollback {
        id: AgentId,
    },
    Reply {
        id: AgentId,
    },
    OpenRequest {
        id: String,
    },
    Remains {
        id: AgentId,
    },
    Sleep {
        id: AgentId,
    },
}

fn targets(ids: Vec<AgentId>) -> Vec<Target> {
    ids.into_iter().map(|id| Target::Id { id }).collect()
}

const MOST_DIFF_BYTES: usize = 1 << 20;
const STOP_REASON: &str = "asked for on the page";

impl PageRequest {
    /// The reply has the `message` that the page shows, or what was asked for.
    pub fn run(self, site: &Site, dry_run: bool) -> Result<Value> {
        let (host, options) = (site.host, Options { actor: Some(site.actor), dry_run });
        let message = match self {
            Self::Resumable => {
                return Ok(json!({"agents": host.request_with(question::Resumable, options)?}));
            }
            Self::Scrollback { id } => {
                let question = question::Scrollback { target: Target::Id { id } };
                return Ok(json!({"text": host.request_with(question, options)?}));
            }
            Self::Reply { id } => {
                return Ok(
                    json!({"text": host.request_with(question::Last { target: Target::Id { id } }, options)?.reply}),
                );
            }
            Self::OpenRequest { id } => {
                let request =
                    host.request_with(question::OpenRequest { target: Target::Word(id) }, options)?;
                return Ok(json!({"request": facts::of_request(&request, site.actor == Actor::Person)}));
            }
            Self::Remains { id } => {
                return Ok(
                    json!({"remains": host.request_with(question::Remains { target: Target::Id { id } }, options)?}),
                );
            }
            Self::Sleep { id } => {
                let sleep = action::PutToSleep { targets: Some(targets(vec![id])), idle_for: None };
                let entry = host.request_with(sleep, options)?.pop().context("it is no longer there")?;
                ensure!(
                    !matches!(entry.outcome, SleepOutcome::LeftAwake | SleepOutcome::Failed),
                    entry.message
                );
                entry.message
            }
            Self::Diff { id } => {
                let diff = host.request_with(
                    question::Diff { target: Target::Id { id }, most_bytes: Some(MOST_DIFF_BYTES) },
                    options,
                )?;
                return Ok(json!({"message": diff.summary(), "diff": diff}));
            }
            Self::Merge { host: far, path, commit, squash } => {
                let merge = action::MergeWorktree {
                    folder: path.clone().into(),
                    name: path,
                    squash,
                    commit: Some(commit),
                };
                far.as_deref()
                    .map(hosts::named)
                    .transpose()?
                    .as_deref()
                    .unwrap_or(host)
                    .request_with(merge, options)?
                    .message
            }
            Self::Jump { id } => {
                let jump = action::Jump { target: Some(Target::Id { id }), announce: false };
                match host.request_with(jump, options)? {
                    Jumped::Shown => "tmux shows it now".into(),
                    Jumped::Advice(advice) | Jumped::Announced(advice) => advice,
                }
            }
            Self::Send { id, text, now } => {
                let send =
                    action::Send { to: targets(vec![id.clone()]), text, voice: Voice::UserIfAllowed, now };
                let sent = host.request_with(send, options)?;
                let message = sent.first_id().unwrap_or_default();
                site.feed.follow(id, message.into());
                [vec![format!("queued as {message}")], sent.notes].concat().join("; ")
            }
            Self::Stop { id } => {
                let stop = action::Stop::one(Target::Id { id }, STOP_REASON);
                StopResult::summarize(&host.request_with(stop, options)?)?
            }
            Self::StopTeam { ids, lead } => {
                let stop = |ids, is_lead: bool| {
                    let stop = action::Stop {
                        targets: targets(ids),
                        as_team: !is_lead,
                        force: is_lead,
                        reason: STOP_REASON.into(),
                    };
                    host.request_with(stop, options)
                };
                let mut results = stop(ids, false)?;
                results.extend(lead.map(|lead| stop(vec![lead], true)).transpose()?.into_iter().flatten());
                StopResult::summarize(&results)?
            }
            Self::Cleanup { ids } => {
                let results = host
                    .request_with(action::Cleanup { targets: Some(targets(ids)), processes: false }, options)?
                    .results;
                ensure!(!results.is_empty(), "none of those orphans is left, or they are kept");
                StopResult::summarize(&results)?
            }
            Self::Answer { id, decision, reason, choices, always, option } => {
                ensure!(
                    site.actor == Actor::Person,
                    "this page was not started by a person, so it cannot answer"
                );
                let reason = reason.unwrap_or_default();
                let answer = action::Answer { id, decision, reason, choices, always, option };
                // It ends with the request, which the person has just read.
                text::line(&host.request_with(answer, options)?.message, 120)
            }
            Self::New { host: far, client, folder, name, worktree, branch, base, reopen, prompt } => {
                let launch = action::Launch {
                    client,
                    folder: folder.into(),
                    name,
                    worktree: worktree.then_some(NewWorktree { branch, base, reopen }),
                    prompt,
                    raw: false,
                    flags: Vec::new(),
                };
                let far = far.as_deref().map(hosts::named).transpose()?;
                let Launched { entry, headline, notes } =
                    far.as_deref().unwrap_or(host).request_with(launch, options)?;
                if let Some((agent, message)) = entry.id.zip(entry.message_id) {
                    site.feed.follow(agent, message);
                }
                [vec![headline], notes].concat().join("; ")
            }
            Self::Interrupt { id } => {
                host.request_with(action::Interrupt { target: Target::Id { id } }, options)?.message
            }
            Self::Rename { id, name } => {
                let renamed =
                    host.request_with(action::Rename { target: Target::Id { id }, name }, options)?;
                format!("{} is now called {}", renamed.before.name, renamed.name.unwrap_or_default())
            }
            Self::Resume { ids } => {
                ResumeEntry::summarize(&host.request_with(action::Resume::of(Some(targets(ids))), options)?)?
            }
            Self::Forget { ids } => ResumeEntry::summarize(
                &host.request_with(action::Forget { targets: Some(targets(ids)) }, options)?,
            )?,
            Self::Retry { id } => {
                format!(
                    "queued again for {}",
                    host.request_with(action::RetryMessage { id, to: None }, options)?
                )
            }
            Self::Drop { id } => {
                host.request_with(action::DropMessage { id }, options)?;
                "the message is dropped".into()
            }
        };
        site.feed.refresh_now();
        Ok(json!({"message": message}))
    }
}
