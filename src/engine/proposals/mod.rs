//! Stored actions that wait for approval. The proposer never approves, and an action runs once.
//!
//! Each proposal is one synced file. `Running` is stored before the action begins, so a crash can leave
//! it half done and say so, but never have it done twice.

pub mod rules;

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::action::{Proposable, Target};
use crate::model::id::AgentId;
use crate::model::proposal::{ProposalEntry, ProposalState};
use crate::sys::process::ProcessId;
use crate::sys::refusal::{Code, Refusal};
use crate::sys::store::log::log;
use crate::sys::store::{self, DAY, Format, Place, Writing};
use crate::sys::{clock, text};

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ProposalStage {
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
    pub action: Proposable,
    /// What would happen, for the person who decides.
    pub preview: String,
    /// The same without the parts of another agent's request that only a person may see.
    #[serde(default)]
    pub brief: Option<String>,
    /// The id of the agent that made it.
    #[serde(default)]
    pub proposer: Option<AgentId>,
    pub stage: ProposalStage,
}

pub const PROPOSALS: Format<Proposal, str> =
    Format::json("proposal", Place::Shared("proposals/*.json"), Writing::Synced)
        .kept_for(DAY.saturating_mul(7));

pub fn is_id(word: &str) -> bool {
    word.len() == 9
        && word.strip_prefix('p').is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Oldest first.
pub fn all() -> Vec<Proposal> {
    let mut all = PROPOSALS.all();
    all.sort_by_key(|proposal| proposal.created);
    all
}

/// Those that wait for a person, oldest first.
pub fn pending() -> Vec<Proposal> {
    all().into_iter().filter(|proposal| proposal.state() == ProposalState::Pending).collect()
}

impl Proposal {
    pub fn new(
        by: String,
        action: Proposable,
        preview: String,
        stage: ProposalStage,
        lifetime: Duration,
    ) -> Self {
        let (id, created) = (format!("p{}", text::random(4)), clock::now());
        Self {
            id,
            by,
            created,
            expires: created + lifetime,
            action,
            preview,
            brief: None,
            proposer: None,
            stage,
        }
    }

    pub fn load(id: &str) -> Result<Self> {
        let proposal = is_id(id).then(|| PROPOSALS.at(id).load());
        let missing =
            || Refusal::new(Code::NotFound, format!("there is no proposal {:?}", text::line(id, 100)));
        Ok(proposal.flatten().ok_or_else(missing)?)
    }

    /// Loads it if it is in the state `wanted`, and otherwise says why it is not.
    pub fn load_in(id: &str, wanted: ProposalState) -> Result<Self> {
        let proposal = Self::load(id)?;
        let (code, why) = match proposal.state() {
            state if state == wanted => return Ok(proposal),
            ProposalState::Pending => {
                (Code::NotApproved, format!("waits for a person to run `supervise approve {id}`"))
            }
            ProposalState::Expired => (Code::Expired, "has expired".into()),
            ProposalState::Denied => {
                (Code::Denied, format!("was denied: {}", proposal.detail().unwrap_or_default()))
            }
            ProposalState::Approved => (Code::AlreadyApproved, "is already approved".into()),
            state => (Code::AlreadyExecuted, format!("runs only once, and is {}", state.name())),
        };
        bail!(Refusal::new(code, format!("proposal {id} {why}")))
    }

    pub fn save(&self) -> Result<()> {
        PROPOSALS.at(&self.id).save(self)?;
        let by = match &self.stage {
            ProposalStage::Approved { person } => person.as_deref().unwrap_or("a rule"),
            ProposalStage::Denied { by, .. } => by,
            _ => &self.by,
        };
        let event = format!("proposal.{}", self.state().name());
        log!(INFO, &event, id = self.id, by = by, action = describe(&self.action));
        Ok(())
    }

    /// Moves it to the stage that `next` gives, if it is in the state `from`. Returns it as it was before.
    pub fn advance(
        id: &str,
        from: ProposalState,
        next: impl FnOnce(&Self) -> Result<ProposalStage>,
    ) -> Result<Self> {
        store::locked("proposals", || {
            let before = Self::load_in(id, from)?;
            before.at(next(&before)?).save()?;
            Ok(before)
        })
    }

    /// The same proposal at another stage.
    pub fn at(&self, stage: ProposalStage) -> Self {
        Self { stage, ..self.clone() }
    }

    pub fn state(&self) -> ProposalState {
        let is_current = (self.created..self.expires).contains(&clock::now());
        match &self.stage {
            ProposalStage::Pending | ProposalStage::Approved { .. } if !is_current => ProposalState::Expired,
            ProposalStage::Pending => ProposalState::Pending,
            ProposalStage::Approved { .. } => ProposalState::Approved,
            ProposalStage::Denied { .. } => ProposalState::Denied,
            ProposalStage::Running { process: Some(process) } if process.is_gone() => {
                ProposalState::Interrupted
            }
            ProposalStage::Running { .. } => ProposalState::Running,
            ProposalStage::Done { .. } => ProposalState::Done,
            ProposalStage::Failed { .. } => ProposalState::Failed,
        }
    }

    /// Who decided, or how it came out.
    fn detail(&self) -> Option<&str> {
        match &self.stage {
            ProposalStage::Approved { person } => Some(person.as_deref().unwrap_or("a rule")),
            ProposalStage::Denied { by, reason } => Some(if reason.is_empty() { by } else { reason }),
            ProposalStage::Done { outcome } | ProposalStage::Failed { outcome } => Some(outcome),
            ProposalStage::Pending | ProposalStage::Running { .. } => None,
        }
    }

    pub fn entry(&self, is_for_person: bool) -> ProposalEntry {
        // Format 1 has no brief form, and puts the request after the first line.
        let first_line = || {
            self.preview
                .lines()
                .next()
                .filter(|_| matches!(self.action, Proposable::Answer(_)))
                .map(str::to_owned)
        };
        let brief = self.brief.clone().or_else(first_line).filter(|_| !is_for_person);
        ProposalEntry {
            id: self.id.clone(),
            state: self.state(),
            by: self.by.clone(),
            created: self.created,
            expires: self.expires,
            preview: brief.unwrap_or_else(|| self.preview.clone()),
            detail: self.detail().map(str::to_owned),
        }
    }
}

/// For the log, which gets neither the preview nor the outcome: they may quote a command that holds a key.
fn describe(action: &Proposable) -> String {
    let labels = |targets: &[Target]| targets.iter().map(Target::label).collect::<Vec<_>>().join(", ");
    match action {
        Proposable::Merge(merge) => format!("merge the worktree {}", text::line(&merge.name, 200)),
        Proposable::Send(send) => format!("send to {}", labels(&send.to)),
        Proposable::Stop(stop) => format!("stop {}", labels(&stop.targets)),
        Proposable::Cleanup(cleanup) => {
            format!("clean up {}", labels(cleanup.targets.as_deref().unwrap_or_default()))
        }
        Proposable::Answer(answer) => format!("have {} {}", answer.id, answer.decision.past()),
        Proposable::Resume(resume) => {
            format!("resume {}", labels(resume.targets.as_deref().unwrap_or_default()))
        }
    }
}
