use std::io::{IsTerminal, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::common::{Exit, OnHost};
use super::out::{self, say};
use crate::api::Host;
use crate::model::action::Target;
use crate::model::question::Diff;
use crate::model::worktree::DiffFile;
use crate::ui::colour;

/// The patches beyond this are named and left out.
const MOST_BYTES: usize = 64 << 20;
/// The same from another host, whose replies have a limit.
const MOST_FAR_BYTES: usize = 2 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// An agent that runs or has ended, or a worktree
    #[arg(value_name = "TARGET")]
    target: String,
    /// Only count the lines of each file
    #[arg(long)]
    stat: bool,
    #[command(flatten)]
    pub(super) on: OnHost,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let most_bytes = (!args.stat).then_some(if args.on.host.is_some() { MOST_FAR_BYTES } else { MOST_BYTES });
    let diff = host.request(Diff { target: Target::Word(args.target.clone()), most_bytes })?;
    if args.json {
        out::json(diff);
    } else if args.stat || diff.files.is_empty() {
        out::table(diff.files.iter().map(|file| [file.path.clone(), file.counts()]).collect(), " ");
        say!("{}", diff.summary());
    } else {
        page(&format!(
            "{}\n\n{}",
            diff.summary(),
            diff.files.iter().map(DiffFile::shown).collect::<String>()
        ))?;
    }
    Ok(Exit::Done)
}

fn page(patch: &str) -> Result<()> {
    if !std::io::stdout().is_terminal() {
        out::print(patch);
        return Ok(());
    }
    // Asked outside any repository, git names the user's own pager.
    let mut pager = Command::new("/bin/sh");
    pager
        .args(["-c", r#"p=$(git -C / var GIT_PAGER); command -v "${p%% *}" >/dev/null || p=cat; eval "$p""#]);
    pager.env("LESS", std::env::var_os("LESS").unwrap_or("FRX".into()));
    let mut pager = pager.stdin(Stdio::piped()).spawn().context("cannot start the pager")?;
    let paint = |line: &str| match colour::of_patch(line).filter(|_| colour::is_wanted()) {
        Some(colour) => format!("\x1b[3{colour}m{line}\x1b[m\n"),
        None => format!("{line}\n"),
    };
    // A person may leave the pager before the end.
    let _ = pager
        .stdin
        .take()
        .map(|mut input| input.write_all(patch.lines().map(paint).collect::<String>().as_bytes()));
    Ok(pager.wait().map(drop)?)
}
