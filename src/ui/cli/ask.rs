use std::time::Duration;

use anyhow::Result;

use super::{Exit, last, out, send};
use crate::api::{Host, Options};
use crate::model::action::{Ask, Target};
use crate::sys::clock;

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    target: String,
    /// The prompt, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Give up after this long, such as 90 or 5m; a prompt that has not gone in by then is withdrawn
    #[arg(long, value_name = "TIME", value_parser = clock::parse_span)]
    timeout: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let ask = Ask {
        target: Target::Word(args.target.clone()),
        text: send::text_or_input(&args.text)?,
        timeout: args.timeout,
    };
    last::print(&host.follow(ask, Options::default(), &mut out::warnings)?, args.json);
    Ok(Exit::Done)
}
