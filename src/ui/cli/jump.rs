use anyhow::Result;

use super::common::Exit;
use super::out::say;
use crate::api::Host;
use crate::model::action::{Jump, Target};
use crate::model::outcome::Jumped;

#[derive(clap::Args)]
pub struct Args {
    /// The agent to go to, or a team for the teammate that most needs a person
    target: Option<String>,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let jump = Jump { target: args.target.clone().map(Target::Word), announce: true };
    // Nothing else is printed: from a key binding, tmux would cover the pane with it.
    if let Jumped::Advice(advice) = host.request(jump)? {
        say!("{advice}");
    }
    Ok(Exit::Done)
}
