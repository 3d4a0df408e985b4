use std::io::IsTerminal;

use anyhow::Result;
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::install;
use crate::model::setup::TmuxChange;

#[derive(clap::Args)]
pub struct Args {
    /// Show what would be added, and add nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let changes = install::tmux_setup(args.dry_run)?;
    if args.json {
        out::json(json!({"dry_run": args.dry_run, "changes": changes}));
    // Under run-shell, tmux would cover a pane with anything that is printed.
    } else if args.dry_run || std::io::stdout().is_terminal() {
        for TmuxChange { what, purpose, left_because } in &changes {
            let words = left_because.as_ref().map_or(purpose.clone(), |why| format!("left as it is: {why}"));
            out::paragraph(&format!("{what:<14}"), &words, Some(out::columns()));
        }
        say!(
            "{}",
            if args.dry_run {
                "Nothing was changed."
            } else {
                "This lasts until tmux ends, unless your tmux.conf runs it."
            }
        );
    }
    Ok(Exit::Done)
}
