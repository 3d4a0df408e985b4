use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use signal_hook::consts::SIGTSTP;

use super::Exit;
use super::out::{self, say};
use crate::engine::alerts;
use crate::engine::config::Config;
use crate::engine::queue::{self, Drainer, Spool};
use crate::engine::sync;
use crate::observe::caller;
use crate::observe::snapshot::Query;
use crate::sys::{clock, text};
use crate::watcher;

#[derive(clap::Args)]
pub struct Args {
    /// Give up after this long, such as 90 or 5m; what is left stays queued
    #[arg(long, value_name = "TIME", value_parser = clock::parse_span)]
    timeout: Option<Duration>,
}

pub fn run(args: &Args) -> Result<Exit> {
    ensure!(
        !caller::is_sandboxed(),
        "messages cannot be delivered from inside an agent's sandbox\nhint: run this from your own shell"
    );
    let (began, mut drainer) = (Instant::now(), Drainer::default());
    // Ctrl-Z takes effect between passes, when the lock is free.
    let is_told_to_suspend = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGTSTP, Arc::clone(&is_told_to_suspend))?;
    loop {
        let (snapshot, config) = (sync::refresh(Query::default()), Config::load());
        // Where a watcher does the work, we take no lock that we could be suspended with.
        let is_watched = watcher::running().is_some() && watcher::stall().is_none();
        let next = if is_watched { None } else { drainer.pass(&snapshot, &config, &[]) };
        if is_told_to_suspend.swap(false, Ordering::Relaxed) {
            signal_hook::low_level::emulate_default_handler(SIGTSTP)?;
            continue;
        }
        let notices = std::mem::take(&mut drainer.notices);
        notices.iter().for_each(|notice| {
            out::warn(notice);
            alerts::notices::add(notice);
        });
        let sending = alerts::send(
            notices.into_iter().map(alerts::Alert::notice).collect(),
            &config.alerts,
            snapshot.servers.live().cloned().collect(),
        );
        sending.into_iter().for_each(|channel| drop(channel.join()));
        if Spool::all().iter().all(Spool::is_empty) {
            say!("The queue is empty.");
            return Ok(Exit::Done);
        }
        if args.timeout.is_some_and(|limit| began.elapsed() >= limit) {
            let why = queue::list(&snapshot)
                .first()
                .map_or(String::new(), |first| format!("; the first waits for {}", first.waits_for));
            bail!("{} still queued{why}", text::count(queue::depth(), "message"));
        }
        std::thread::sleep(next.unwrap_or(Duration::MAX).min(Duration::from_millis(100)));
    }
}
