use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use super::common::Exit;
use super::{input, last, out};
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
    /// Add standard input to the prompt
    #[arg(value_name = "-", value_parser = ["-"], hide_possible_values = true)]
    input: Option<String>,
    /// Type it as it is, so that a command such as /review takes effect
    #[arg(long)]
    raw: bool,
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
        text: input::text(&args.text, args.input.is_some())?,
        raw: args.raw,
        timeout: args.timeout,
    };
    // The first Ctrl-C has the prompt withdrawn, and a second ends the command at once.
    let is_cancelled = Arc::new(AtomicBool::new(false));
    flag::register_conditional_default(SIGINT, is_cancelled.clone())?;
    flag::register(SIGINT, is_cancelled.clone())?;
    let mut listener = |progress| {
        out::warnings(progress)?;
        if is_cancelled.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    match host.follow(ask, Options::default(), &mut listener) {
        Err(refusal) if is_cancelled.load(Ordering::Relaxed) => {
            out::warn(&refusal.to_string());
            // A shell ends its own loop or script only for a command that the signal has ended.
            signal_hook::low_level::emulate_default_handler(SIGINT)?;
        }
        said => last::print(&said?, args.json),
    }
    Ok(Exit::Done)
}
