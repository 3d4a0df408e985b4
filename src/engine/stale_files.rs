//! Files that nothing uses any more. The client's team, task and worktree files are never among them.

use std::path::PathBuf;
use std::time::Duration;

use super::{formats, keep};
use crate::clients;
use crate::model::mod_report::{ORDERS, RELAYED};
use crate::observe::snapshot::Snapshot;
use crate::observe::tap;
use crate::sys::process::{self, Life};
use crate::sys::store::{self, Lifetime, Stored};
use crate::sys::{clock, tmux};

/// No write of ours takes this long, so what is unfinished by then was abandoned.
const ABANDONED: Duration = Duration::from_secs(3600);

/// `just_closed` says that servers in `snapshot` may be on their way out with their last panes.
pub fn find(snapshot: &Snapshot, just_closed: bool) -> Vec<PathBuf> {
    let is_dead_leads = |socket: &PathBuf| {
        let may_be_leaving = just_closed && snapshot.servers.get(socket).is_some();
        let timeout = if may_be_leaving { Duration::from_millis(300) } else { Duration::ZERO };
        clients::lead_of_server(socket)
            .is_some_and(|pid| process::pid_life(pid) == Life::Gone || store::age(socket) > Some(ABANDONED))
            && clock::poll(timeout, || tmux::is_stale(socket).then_some(())).is_some()
    };
    let mut stale_files: Vec<PathBuf> = store::list(&tmux::socket_folder()).filter(is_dead_leads).collect();
    if snapshot.unreachable().is_empty() && snapshot.fault.is_none() {
        stale_files.extend(keep::stale(&snapshot.agents));
    }
    let is_old = |path: &PathBuf| store::age(path) > Some(ABANDONED);
    for layout in formats::ALL.iter().filter(|layout| layout.lifetime == Lifetime::WithProcess) {
        let is_damaged = |path: &PathBuf| matches!(layout.reread(path), Some(Ok(Stored::Damaged)));
        stale_files.extend(store::list(&layout.folder()).filter(is_old).filter(is_damaged));
    }
    for relayed in RELAYED.all().iter().filter(|relayed| relayed.agent.is_gone()) {
        let key = relayed.agent.key();
        stale_files.extend([RELAYED.at(&key).path, ORDERS.at(&key).path].into_iter().filter(is_old));
    }
    let is_unheard =
        |path: &PathBuf| !snapshot.servers.panes().any(|pane| path.ends_with(pane.at.key().as_str()));
    let has_no_listener =
        |path: &PathBuf| tap::HEARD.open(path.clone()).load().is_none_or(|heard| heard.tap.is_gone());
    stale_files
        .extend(store::list(&tap::HEARD.folder()).filter(is_old).filter(is_unheard).filter(has_no_listener));
    stale_files
}
