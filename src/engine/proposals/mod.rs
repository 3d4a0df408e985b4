//! Propose, approve, execute. Proposing does nothing, the proposer never approves, and an action runs once.
//!
//! Each proposal is one synced file. `Running` is stored before the action begins, so a crash can leave
//! it half done and say so, but never have it done twice.

mod action;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use action::Action;

use super::config::Config;
use crate::model::request::Decision;
use crate::observe::caller::Asker;
use crate::observe::snapshot::Snapshot;
use crate::sys::process::{self, ProcessId};
use crate::sys::store::log::log;
use crate::sys::store::{self, Durability};
use crate::sys::{clock, text};

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const MOST_PENDING: usize = 50;

/// Why a step was not taken, with a word for programs to go by.
#[derive(Debug)]
pub struct Refusal {
    pub code: &'static str,
    message: String,
}

impl Refusal {
    pub fn new(code: &'static str, message: impl std::fmt::Display) -> Self {
        Self { code, message: format!("{message:#}") }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Stage {
    Pending,
    /// `None` for a rule, which must still hold when the action runs.
    Approved {
        person: Option<String>,
    },
    Denied {
        by: String,
        reason: String,
    },
    Running {
        process: Option<ProcessId>,
    },
    Done {
        outcome: String,
    },
    Failed {
        outcome: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Proposal {
    pub id: String,
    pub by: String,
    created: Timestamp,
    expires: Timestamp,
    action: Action,
    /// What would happen, as the person who approves reads it.
    pub preview: String,
    stage: Stage,
}

impl store::Format for Proposal {}

fn folder() -> PathBuf {
    store::private("proposals")
}

pub fn is_id(word: &str) -> bool {
    word.len() == 9
        && word.strip_prefix('p').is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Oldest first.
pub fn all() -> Vec<Proposal> {
    let mut all: Vec<Proposal> = store::list(&folder()).filter_map(|path| store::load_own(&path)).collect();
    all.sort_by_key(|proposal| proposal.created);
    all
}

/// Those that wait for a person, oldest first.
pub fn pending() -> Vec<Proposal> {
    all().into_iter().filter(Proposal::is_pending).collect()
}

impl Proposal {
    pub fn load(id: &str) -> Result<Self, Refusal> {
        let proposal: Option<Self> =
            is_id(id).then(|| store::load_own(&folder().join(format!("{id}.json")))).flatten();
        proposal.ok_or_else(|| {
            Refusal::new("not_found", format!("there is no proposal {:?}", text::line(id, 100)))
        })
    }

    fn save(&self) -> Result<()> {
        store::save_own(&folder().join(format!("{}.json", self.id)), self, Durability::Synced)?;
        // A preview or an outcome may quote a command, and so a key.
        let by = match &self.stage {
            Stage::Approved { person } => person.as_deref().unwrap_or("a rule"),
            Stage::Denied { by, .. } => by,
            _ => &self.by,
        };
        log!(
            INFO,
            &format!("proposal.{}", self.state()),
            id = self.id,
            by = by,
            action = self.action.label()
        );
        Ok(())
    }

    /// Moves it to the stage that `next` gives, if it is in the state `from`.
    fn advance(
        id: &str,
        from: &str,
        next: impl FnOnce(&Self) -> Result<Stage, Refusal>,
    ) -> Result<Self, Refusal> {
        let moved = store::locked("proposals", || {
            let before = Self::load(id)?;
            before.expect(from)?;
            Self { stage: next(&before)?, ..before.clone() }.save().map(|()| before)
        });
        moved.map_err(|error| error.downcast().unwrap_or_else(|error| Refusal::new("failed", error)))
    }

    fn expect(&self, wanted: &str) -> Result<(), Refusal> {
        let id = &self.id;
        match self.state() {
            state if state == wanted => Ok(()),
            "pending" => Err(Refusal::new(
                "not_approved",
                format!("proposal {id} waits for a person to run `supervise approve {id}`"),
            )),
            "expired" => Err(Refusal::new("expired", format!("proposal {id} has expired"))),
            "denied" => Err(Refusal::new(
                "denied",
                format!("proposal {id} was denied: {}", self.detail().unwrap_or_default()),
            )),
            "approved" => Err(Refusal::new("already_approved", format!("proposal {id} is already approved"))),
            state => {
                Err(Refusal::new("already_executed", format!("proposal {id} runs only once, and is {state}")))
            }
        }
    }

    fn state(&self) -> &'static str {
        match &self.stage {
            Stage::Pending | Stage::Approved { .. }
                if !(self.created..self.expires).contains(&clock::now()) =>
            {
                "expired"
            }
            Stage::Pending => "pending",
            Stage::Approved { .. } => "approved",
            Stage::Denied { .. } => "denied",
            Stage::Running { process } if process.as_ref().is_some_and(ProcessId::is_gone) => "interrupted",
            Stage::Running { .. } => "running",
            Stage::Done { .. } => "done",
            Stage::Failed { .. } => "failed",
        }
    }

    pub fn is_pending(&self) -> bool {
        self.state() == "pending"
    }

    /// Who decided, or how it came out.
    fn detail(&self) -> Option<&str> {
        match &self.stage {
            Stage::Approved { person } => Some(person.as_deref().unwrap_or("a rule")),
            Stage::Denied { by, reason } => Some(if reason.is_empty() { by } else { reason }),
            Stage::Done { outcome } | Stage::Failed { outcome } => Some(outcome),
            Stage::Pending | Stage::Running { .. } => None,
        }
    }

    pub fn headline(&self) -> String {
        format!("{} proposes {}: {}", self.by, self.id, text::line(&self.preview, 200))
    }

    pub fn to_json(&self) -> Value {
        let Self { id, by, created, expires, preview, .. } = self;
        json!({"id": id, "state": self.state(), "by": by, "created": created, "expires": expires, "preview": preview, "detail": self.detail()})
    }
}

pub fn propose(snapshot: &Snapshot, action: Action) -> Result<Proposal, Refusal> {
    let (asker, config, created) = (Asker::of(snapshot), Config::load(), clock::now());
    let preview =
        action.run(snapshot, &Asker::Person, true).map_err(|error| Refusal::new("refused", error))?;
    if pending().len() >= MOST_PENDING {
        return Err(Refusal::new("refused", format!("{MOST_PENDING} proposals already wait for a person")));
    }
    let stage = if action.is_ruled(snapshot, &asker, &config) {
        Stage::Approved { person: None }
    } else {
        Stage::Pending
    };
    let by = if let Asker::Agent(agent) = asker { agent.label() } else { "an MCP client".into() };
    let (id, expires) = (format!("p{}", text::random(4)), created + config.approvals.proposal_expiry);
    let proposal = Proposal { id, by, created, expires, action, preview, stage };
    store::expire(&folder(), KEPT_FOR);
    proposal.save().map(|()| proposal).map_err(|error| Refusal::new("failed", error))
}

/// A person's yes or no. It executes nothing: that is the proposer's next step.
pub fn decide(
    asker: &Asker,
    id: &str,
    decision: Decision,
    reason: &str,
    dry_run: bool,
) -> Result<String, Refusal> {
    if !matches!(asker, Asker::Person) {
        log!(WARN, "proposal.refused", id = id, by = asker.name());
        return Err(Refusal::new(
            "refused",
            "only a person decides on a proposal\nhint: run this at a terminal of your own",
        ));
    }
    let stage = match decision {
        Decision::Approve => Stage::Approved { person: Some(asker.name()) },
        Decision::Deny => Stage::Denied { by: asker.name(), reason: text::line(reason, 4000) },
    };
    let proposal = match dry_run {
        true => Proposal::load(id).and_then(|proposal| proposal.expect("pending").map(|()| proposal))?,
        false => Proposal::advance(id, "pending", |_| Ok(stage))?,
    };
    let verb = if dry_run { "would be" } else { "is" };
    Ok(format!("proposal {id} of {} {verb} {}: {}", proposal.by, decision.past(), proposal.preview))
}

pub fn execute(snapshot: &Snapshot, id: &str) -> Result<Proposal, Refusal> {
    let asker = Asker::of(snapshot);
    let approved = Proposal::advance(id, "approved", |proposal| match proposal.stage {
        Stage::Approved { person: None } if !proposal.action.is_ruled(snapshot, &asker, &Config::load()) => {
            Err(Refusal::new(
                "not_approved",
                format!("no rule covers proposal {id} any more, or its target has changed"),
            ))
        }
        _ => Ok(Stage::Running { process: process::own_lineage().next().map(|me| me.id()) }),
    })?;
    let by = if let Stage::Approved { person: Some(_) } = approved.stage { Asker::Person } else { asker };
    let outcome = approved.action.run(snapshot, &by, false);
    let stage = match &outcome {
        Ok(outcome) => Stage::Done { outcome: outcome.clone() },
        Err(error) => Stage::Failed { outcome: format!("{error:#}") },
    };
    let ended = Proposal { stage, ..approved };
    store::log::failure("state.failed", ended.save());
    outcome.map(|_| ended).map_err(|error| Refusal::new("failed", error))
}
