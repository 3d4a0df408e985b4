//! Whether a dialog is open, for the hook that waits on its request.

use jiff::Timestamp;

use super::hook_record::HookRecord;
use super::index::Index;
use super::states::verdict::is_answered;
use crate::clients::{self, Instance};
use crate::model::activity::Activity;
use crate::model::state::State;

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
