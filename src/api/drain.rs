//! Delivering in the foreground, until every queue is empty.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::context::Context;
use crate::engine::alerts;
use crate::engine::config::Config;
use crate::engine::queue::{self, Drainer, Spool};
use crate::engine::told;
use crate::model::action::Drain;
use crate::model::outcome::{Drained, Progress};
use crate::observe::caller;
use crate::observe::snapshot::{Query, Snapshot};
use crate::sys::process::suspension::Unsuspendable;
use crate::sys::refusal::refusal;
use crate::sys::text;
use crate::watcher;

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub fn run(cx: &mut Context, drain: &Drain) -> Result<Drained> {
    ensure!(
        !caller::is_sandboxed(),
        refusal!("messages cannot be delivered from inside an agent's sandbox")
            .hint("run this from your own shell")
    );
    if cx.dry_run {
        return Ok(Drained { left: queue::depth() });
    }
    let (began, mut drainer) = (Instant::now(), Drainer::default());
    loop {
        // Ctrl-Z takes effect between passes, when the lock is free.
        let pass = Unsuspendable::begin();
        let (snapshot, config) = (cx.snapshot(Query::default()), Config::load());
        // Where a watcher does the work, we take no lock that we could be suspended with.
        let is_watched = watcher::running().is_some() && watcher::stall().is_none();
        let next = if is_watched { None } else { drainer.pass(&snapshot, &config, &[]) };
        drop(pass);
        announce(cx, std::mem::take(&mut drainer.notices), &snapshot, &config);
        if Spool::all().iter().all(Spool::is_empty) {
            return Ok(Drained { left: 0 });
        }
        if drain.timeout.is_some_and(|limit| began.elapsed() >= limit) {
            let why = queue::list(&snapshot)
                .first()
                .map_or(String::new(), |first| format!("; the first waits for {}", first.waits_for));
            bail!("{} still queued{why}", text::count(queue::depth(), "message"));
        }
        std::thread::sleep(next.map_or(LONGEST_PAUSE, |next| next.min(LONGEST_PAUSE)));
    }
}

/// Waits for the alerts to go out, since this process may be about to end.
fn announce(cx: &mut Context, notices: Vec<String>, snapshot: &Snapshot, config: &Config) {
    for notice in &notices {
        cx.report(Progress::Warning(notice.clone()));
        told::add_notice(notice);
    }
    let alerts = notices.into_iter().map(alerts::Alert::notice).collect();
    for channel in alerts::send(alerts, &config.alerts, snapshot.servers.live().cloned().collect()) {
        let _ = channel.join();
    }
}
