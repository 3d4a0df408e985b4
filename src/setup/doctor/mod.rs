//! `supervise doctor`: looks at every part, and says how to mend what is wrong. It mends nothing itself.

mod setup;
mod work;

use crate::engine::config::Config;
use crate::engine::sync;
use crate::model::setup::Check;
use crate::observe::snapshot::Query;

pub fn examine(test_alerts: bool) -> Vec<Check> {
    // This comes before the refresh, which would set a damaged file aside.
    let state = setup::state_files();
    let (snapshot, config) = (sync::refresh(Query { all_servers: true, ..Query::default() }), Config::load());
    let here = std::env::current_dir().unwrap_or_default();
    let parts = [
        setup::tmux(&snapshot),
        setup::clients(&snapshot, &here),
        setup::sandbox(),
        work::watcher(&snapshot),
        state,
        setup::configuration(&config),
        work::queue(&snapshot, &config),
        setup::alerts(&snapshot, &config, test_alerts),
        work::orphans(&snapshot),
        work::audit(&snapshot, &config, &here),
        work::shared_trees(&snapshot),
    ];
    parts.into_iter().flatten().collect()
}
