//! An agent's open dialog, by the id under which it is answered.

use jiff::Timestamp;

use super::agent::Agent;
use super::history::StateHistory;
use super::hook_record::{Ask, HookRecord};
use super::index::Index;
use crate::clients::{self, Instance};
use crate::model::activity::Activity;
use crate::model::form::Form;
use crate::model::request::Call;
use crate::model::screen::Screen;
use crate::model::state::State;
use crate::sys::text;

impl Agent {
    /// The id of the request that it waits on. A dialog that no hook told of has one too.
    pub fn request_id(&self) -> Option<String> {
        // One dialog may follow another with no other state in between, so what is asked is part of the id.
        let asked = || match (&self.answer_in, self.hooks()) {
            (Some(_), Some(hooks)) => {
                format!("{:?} {:?}", hooks.turn, hooks.tool.as_ref().map(|call| &call.fingerprint))
            }
            _ => self.form().map(Form::digest).unwrap_or_default(),
        };
        let unnamed = || format!("r{}", text::digest(format!("{} {} {}", self.id, self.since, asked())));
        (self.state == State::Waiting).then(|| self.asks.first().map_or_else(unnamed, |ask| ask.id.clone()))
    }

    /// The use of a tool that it waits on, if a hook has told of it. No hook tells of a teammate's request as such.
    pub fn asked_call(&self) -> Option<&Call> {
        let started = || self.hooks()?.tool.as_ref().filter(|_| self.answer_in.is_some());
        self.asks.first().map(|ask| &ask.call).or_else(started)
    }

    /// The dialog in its own pane.
    pub fn form(&self) -> Option<&Form> {
        self.screen.as_ref()?.form.as_deref()
    }
}

/// A client shows parallel requests one by one, and nothing but the screen says which. This puts that one first,
/// takes out those that were shown before it, and returns all that have shown so far.
pub fn follow_screen(
    asks: &mut Vec<Ask>,
    screen: Option<&Screen>,
    before: Option<&StateHistory>,
) -> Vec<String> {
    let mut shown = before.filter(|_| !asks.is_empty()).map_or(Vec::new(), |before| before.shown.clone());
    let sign = |ask: &Ask| -> String {
        let name = ask.call.file.as_ref().and_then(|file| file.rsplit('/').next());
        name.unwrap_or(ask.call.subject.trim_end_matches('…')).split_whitespace().collect()
    };
    let is_on_screen = |ask: &&Ask| {
        screen.is_some_and(|screen| !sign(ask).is_empty() && screen.dialog_text.contains(&sign(ask)))
    };
    let mut candidates: Vec<&Ask> =
        asks.iter().filter(|ask| !is_answered(&shown, &ask.id)).filter(is_on_screen).collect();
    candidates.sort_by_key(|ask| std::cmp::Reverse(sign(ask).len()));
    if let Some(front) = candidates.first().filter(|front| asks.len() > 1 && shown.last() != Some(&front.id))
    {
        shown.push(front.id.clone());
    }
    asks.retain(|ask| !is_answered(&shown, &ask.id));
    asks.sort_by_key(|ask| shown.last() != Some(&ask.id));
    shown
}

fn is_answered(shown: &[String], id: &str) -> bool {
    shown.iter().rev().skip(1).any(|earlier| earlier == id)
}

/// Since when the dialog for this request has been open, if it is. It asks tmux nothing, so a hook may poll it.
pub fn open_since(record: &HookRecord, id: &str) -> Option<Timestamp> {
    // What only the screen shows, the watcher has read.
    let watched = || Some(Index::load().ok()?.by_process(&record.process)?.1.history.clone());
    if record.state.asks.len() > 1 && watched().is_some_and(|history| is_answered(&history.shown, id)) {
        return None;
    }
    let client = clients::named(&record.client)?;
    let instance = Instance {
        process: &record.process,
        home: &record.home,
        cwd: &record.cwd,
        title: "",
        session: None,
        osc: None,
    };
    if let Some(status) = client.report(&instance).status {
        return matches!(&status.activity, Activity::Waiting(reason) if !reason.kind.is_menu())
            .then_some(status.at);
    }
    // A screen does not say since when, and may still be the last dialog's.
    watched().filter(|history| history.state == State::Waiting).map(|_| Timestamp::MIN)
}
