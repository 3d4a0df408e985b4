use anyhow::Result;
use clap::CommandFactory;

use super::{Cli, Exit, out};

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will load it
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "supervise", &mut script);
    out::print(&String::from_utf8_lossy(&script));
    Ok(Exit::Done)
}
