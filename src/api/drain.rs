//! Delivering in the foreground, until every queue is empty.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};

use super::context::Context;
use crate::engine::config::Config;
use crate::engine::queue::{self, Drainer, Spool};
use crate::engine::{alerts, sync, told, until};
use crate::model::action::Drain;
use crate::model::outcome::{Drained, Progress};
use crate::model::status::Notice;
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
    let mut drainer = Drainer::default();
    // Ctrl-Z takes effect between looks and passes, when the locks are free.
    let look = || {
        let _look = Unsuspendable::begin();
        sync::refresh(Query::default())
    };
    let emptied = until::paced(drain.timeout.unwrap_or(until::NO_LIMIT), look, |snapshot| {
        let (config, pass) = (Config::load(), Unsuspendable::begin());
        // Where a watcher does the work, we take no lock that we could be suspended with.
        let is_watched = watcher::running().is_some() && watcher::stall().is_none();
        let next = if is_watched { None } else { drainer.pass(snapshot, &config, &[]) };
        drop(pass);
        announce(cx, std::mem::take(&mut drainer.notices), snapshot, &config);
        match Spool::all().iter().all(Spool::is_empty) {
            true => ControlFlow::Break(Drained { left: 0 }),
            false => ControlFlow::Continue(next.map_or(LONGEST_PAUSE, |next| next.min(LONGEST_PAUSE))),
        }
    });
    emptied.with_context(|| {
        let first = queue::list(&look()).into_iter().next();
        let why = first.map_or(String::new(), |first| format!("; the first waits for {}", first.waits_for));
        format!("{} still queued{why}", text::count(queue::depth(), "message"))
    })
}

/// Waits for the alerts to go out, since this process may be about to end.
fn announce(cx: &mut Context, notices: Vec<Notice>, snapshot: &Snapshot, config: &Config) {
    for notice in &notices {
        cx.report(Progress::Warning(notice.text.clone()));
        told::add_notice(notice);
    }
    let alerts = notices.into_iter().map(|notice| alerts::Alert::notice(notice.text)).collect();
    for channel in alerts::send(alerts, &config.alerts, snapshot.servers.live().cloned().collect()) {
        let _ = channel.join();
    }
}
