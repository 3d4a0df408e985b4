//! An agent that is known by its id, with what each of its sources says.

use std::ops::Deref;

use super::found::FoundAgent;
use super::merge::{Sources, Weighed};
use crate::clients::{self, Instance};
use crate::model::activity::Activity;
use crate::model::event::Excerpt;
use crate::model::id::AgentId;
use crate::model::mod_report::ModReport;
use crate::model::profile::Profile;
use crate::model::record::AgentRecord;
use crate::model::request::NamedRequest;
use crate::model::screen::Screen;
use crate::sys::tmux::ansi::Row;

/// Who a found agent is.
#[derive(Clone)]
pub struct Identity {
    pub id: AgentId,
    /// Its record as it ended, in the first snapshot that sees it run again.
    pub resumed_from: Option<Box<AgentRecord>>,
}

/// Why an agent's sources were not read.
#[derive(Clone, Debug, PartialEq)]
pub enum Absence {
    Exited,
    Asleep,
    Unseen(String),
}

#[derive(Clone)]
pub struct Sighting {
    pub found: FoundAgent,
    pub id: AgentId,
    pub resumed_from: Option<Box<AgentRecord>>,
    pub absence: Option<Absence>,
    pub sources: Sources,
    /// The one of those to go by, as far as they alone can say.
    pub weighed: Option<Weighed>,
    pub screen: Option<Screen>,
    /// The second in which that was captured.
    pub screen_read: Option<i64>,
    /// Its last prompts and replies, from its client's own record.
    pub excerpts: Vec<Excerpt>,
    /// The name that its pane's option or its client gives it now.
    pub given_name: Option<String>,
    /// What our mod in it says, while that answers.
    pub by_mod: Option<Box<ModReport>>,
    /// The calls that its client's own record shows no result of.
    pub unanswered: Vec<NamedRequest>,
}

impl Deref for Sighting {
    type Target = FoundAgent;

    fn deref(&self) -> &FoundAgent {
        &self.found
    }
}

impl Sighting {
    /// Its profile as it was last stored: in its record if it has just been resumed, and else in the index.
    pub fn earlier_profile<'a>(&'a self, in_index: Option<&'a Profile>) -> Option<&'a Profile> {
        self.resumed_from.as_ref().map(|record| &record.profile).or(in_index)
    }

    pub fn is_running(&self) -> bool {
        !matches!(self.absence, Some(Absence::Exited | Absence::Asleep))
    }

    /// The request whose dialog its mod last saw on top in its pane, whoever asks.
    pub fn on_top(&self) -> Option<&NamedRequest> {
        self.by_mod.as_ref()?.on_top.as_ref()
    }

    /// True if its present process has had a prompt.
    pub fn has_been_prompted(&self) -> bool {
        self.hooks().is_some_and(|hooks| hooks.prompted.is_some()) || !self.excerpts.is_empty()
    }

    /// Its last prompts and replies, oldest first.
    pub fn excerpts(&self) -> &[Excerpt] {
        self.hooks().map(|hooks| &hooks.excerpts).filter(|told| !told.is_empty()).unwrap_or(&self.excerpts)
    }

    pub fn instance(&self) -> Option<Instance<'_>> {
        let title = self.pane.as_ref().map_or("", |pane| pane.title.trim());
        let (session, osc) = (self.session_id(), self.sources.osc.as_ref());
        Some(Instance {
            process: self.process.as_ref()?,
            home: &self.home,
            cwd: &self.cwd,
            title,
            session,
            osc,
        })
    }

    pub fn read_screen(&self, rows: &[Row]) -> Screen {
        clients::read_screen(self.client, self.instance().as_ref(), rows)
    }

    /// Whether only our hook tells of the end of its turns. That runs beside the user's, which may hold a turn open.
    pub fn ends_turns_by_hook(&self) -> bool {
        let Sources { status, osc, record, hooks, leads, .. } = &self.sources;
        hooks.is_some() && osc.is_none() && record.is_none() && (status.is_none() || *leads)
    }

    /// Whether its pane shows a turn, whatever that hook has said.
    pub fn shows_turn(&self) -> bool {
        self.ends_turns_by_hook() && self.sources.screen == Some(Activity::Working)
    }
}
