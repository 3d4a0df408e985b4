use anyhow::Result;

use super::Exit;
use super::out::say;
use crate::observe::caller;
use crate::watcher;

#[derive(clap::Args)]
pub struct Args {
    /// Keep running when there is nothing to watch, so that agents without hooks are found
    #[arg(long)]
    stay: bool,
    /// Run in the background
    #[arg(long)]
    detach: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    anyhow::ensure!(
        !caller::is_sandboxed(),
        "a watcher inside an agent's sandbox would not see the other agents\nhint: run this from your own shell"
    );
    if args.detach {
        watcher::detach(args.stay)?;
    } else if !watcher::run(args.stay)? {
        say!(
            "A watcher is already running{}.",
            watcher::running().map_or(String::new(), |pid| format!(" (pid {pid})"))
        );
    }
    Ok(Exit::Done)
}
