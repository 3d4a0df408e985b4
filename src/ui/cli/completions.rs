use anyhow::Result;

use super::common::Exit;
use super::out;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will load it
    shell: clap_complete::Shell,
}

pub fn run(args: &Args, mut command: clap::Command) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "supervise", &mut script);
    out::print(&String::from_utf8_lossy(&script));
    Ok(Exit::Done)
}
