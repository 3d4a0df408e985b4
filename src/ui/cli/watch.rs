use anyhow::Result;

use super::common::Exit;
use super::out::say;
use crate::api::watch::{self, Watched};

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
    if let Watched::AlreadyRunning { pid } = watch::run(args.stay, args.detach)? {
        say!("A watcher is already running{}.", pid.map_or(String::new(), |pid| format!(" (pid {pid})")));
    }
    Ok(Exit::Done)
}
