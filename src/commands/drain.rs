use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::Exit;
use super::out::{self, say};
use crate::agents::{self, caller};
use crate::config::Config;
use crate::queue::{self, Drainer, Spool};
use crate::{alerts, clock, text};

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
    loop {
        let (view, config) = (agents::survey(), Config::load());
        let next = drainer.pass(&view, &config);
        let notices = std::mem::take(&mut drainer.notices);
        notices.iter().for_each(|notice| {
            out::warn(notice);
            alerts::notices::add(notice);
        });
        let sending = alerts::send(
            notices.into_iter().map(alerts::Alert::notice).collect(),
            &config.alerts,
            view.servers.live().cloned().collect(),
        );
        sending.into_iter().for_each(|channel| drop(channel.join()));
        if Spool::all().iter().all(Spool::is_empty) {
            say!("The queue is empty.");
            return Ok(Exit::Done);
        }
        if args.timeout.is_some_and(|limit| began.elapsed() >= limit) {
            let why = queue::list(&view)
                .first()
                .map_or(String::new(), |first| format!("; the first waits for {}", first.waits_for));
            bail!("{} still queued{why}", text::count(queue::depth(), "message"));
        }
        std::thread::sleep(next.unwrap_or(Duration::MAX).min(Duration::from_millis(100)));
    }
}
