//! Teams and their members.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::process::NamedProcess;
use crate::sys::process::{Life, ProcessId, Tick};
use crate::sys::text;
use crate::sys::tmux::PaneRef;

/// The longest that a teammate takes to start in the pane made for it.
pub const STARTUP: Duration = Duration::from_secs(60);

/// A team belongs to its lead's process: names and session ids outlive it, or change under it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Team {
    pub name: String,
    /// Empty in format 1.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub client: String,
    pub lead: Lead,
    /// How many teams of this name the lead had deleted before this one.
    pub generation: usize,
    pub deleted: bool,
    pub members: Vec<Member>,
}

impl Team {
    pub fn lead_status(&self) -> LeadStatus {
        let pid = self.lead.process.pid;
        match self.lead.life() {
            Life::Gone => LeadStatus::Orphan(format!("its lead (pid {pid}) is gone")),
            _ if self.deleted => LeadStatus::Orphan("its team was deleted".into()),
            Life::Alive => LeadStatus::Led(pid),
            Life::Unknown if self.lead.identified => {
                LeadStatus::Suspect("its lead cannot be seen from here".into())
            }
            Life::Unknown => LeadStatus::Suspect("its lead could not be identified".into()),
        }
    }
}

/// How things stand with a teammate's lead.
#[derive(Clone, Debug, PartialEq)]
pub enum LeadStatus {
    /// The lead with this pid runs.
    Led(u32),
    /// The lead's process was seen to be gone, or it deleted the team.
    Orphan(String),
    /// It looks abandoned, and nothing proves it.
    Suspect(String),
}

/// Two leads may each have a team called `demo`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TeamId {
    pub name: String,
    pub lead_pid: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lead {
    #[serde(flatten)]
    pub process: ProcessId,
    /// False if the process is only our best guess, whose end proves nothing.
    pub identified: bool,
}

impl Lead {
    pub fn life(&self) -> Life {
        if self.identified { self.process.life() } else { Life::Unknown }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    #[serde(flatten)]
    pub pane: PaneRef,
    /// The teammate's own process, once seen. It is never replaced: a later one is a person's.
    pub agent: Option<ProcessId>,
    pub joined: Tick,
    /// The pane was there before the teammate, so what else runs in its shell is a person's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guest: bool,
    /// The pane's first process was a shell for people, so anything else under that pid is their doing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub under_shell: bool,
    /// A shutdown request that nothing has cancelled yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shutdown: Option<Timestamp>,
    /// The requests already dealt with, so that a repeated or late hook does not revive one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<TeammateExit>,
    /// The pane has gone or passed to a person, and only processes are left to stop.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub released: bool,
    /// The programs between the pane and the teammate. `None` until the teammate has been seen to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launchers: Option<Vec<NamedProcess>>,
}

/// How a teammate's process was found to have ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TeammateExit {
    /// When, if it was watched at the time. What started later is not the teammate's.
    pub witnessed: Option<Tick>,
    /// When it was found to have just left by a clean exit, with nobody in its pane.
    pub clean: Option<Timestamp>,
}

impl Member {
    pub fn new(name: &str, pane: PaneRef, agent: Option<ProcessId>, joined: Tick) -> Self {
        let name = text::line(name, 1000);
        Self {
            name,
            pane,
            agent,
            joined,
            guest: false,
            under_shell: false,
            shutdown: None,
            requests: Vec::new(),
            exit: None,
            released: false,
            launchers: None,
        }
    }
}
