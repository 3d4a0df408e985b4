use anyhow::Result;

use super::common::Exit;
use super::out::{self, say};
use crate::api::Host;
use crate::model::action::Target;
use crate::model::outcome::Said;
use crate::model::question::Last;
use crate::sys::text;

#[derive(clap::Args)]
pub struct Args {
    /// An agent that runs or has ended
    target: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    print(&host.request(Last { target: Target::Word(args.target.clone()) })?, args.json);
    Ok(Exit::Done)
}

pub(super) fn print(said: &Said, json: bool) {
    if !said.is_whole {
        out::warn("its transcript cannot be read, so this is only the beginning of the reply");
    }
    if json { out::json(said) } else { say!("{}", text::without_controls(&said.reply)) }
}
