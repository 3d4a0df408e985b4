use std::time::Duration;

use anyhow::Result;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::action::Drain;
use crate::sys::clock;

#[derive(clap::Args)]
pub struct Args {
    /// Give up after this long, such as 90 or 5m; what is left stays queued
    #[arg(long, value_name = "TIME", value_parser = clock::parse_span)]
    timeout: Option<Duration>,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    host.follow(Drain { timeout: args.timeout }, Options::default(), &mut out::warnings)?;
    say!("The queue is empty.");
    Ok(Exit::Done)
}
