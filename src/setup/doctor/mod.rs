//! `supervise doctor`: looks at every part, and says how to mend what is wrong. It mends nothing itself.

mod setup;
mod work;

use crate::clients;
use crate::engine::config::Config;
use crate::engine::sync;
use crate::model::setup::Check;
use crate::observe::snapshot::Query;
use crate::sys::parallel;

pub fn examine(test_alerts: bool) -> Vec<Check> {
    // Some clients take seconds to print their version, so all are asked at once, beside the other work.
    let found = setup::clients_to_check();
    let (versions, (state, snapshot)) = parallel::at_once(
        &found,
        |&client| (client, clients::version(client)),
        // The refresh would set a damaged file aside, so it comes second.
        || (setup::state_files(), sync::refresh(Query { all_servers: true, ..Query::default() })),
    );
    let config = Config::load();
    let here = std::env::current_dir().unwrap_or_default();
    let parts = [
        setup::tmux(&snapshot),
        setup::clients(versions, &snapshot, &here),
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
