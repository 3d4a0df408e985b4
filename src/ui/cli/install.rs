use std::io::IsTerminal;

use anyhow::{Result, anyhow};
use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};

use super::common::Exit;
use super::dialog;
use super::out::{self, say};
use crate::api::install::{self, Direction, InstallRequest};
use crate::api::{self, Host};
use crate::model::action::Actor;
use crate::model::question::{CheckTmux, WhoAmI};
use crate::model::setup::{ModEdit, SettingsEdit};

#[derive(clap::Args)]
pub struct Args {
    /// The clients; by default Claude Code, and every other that is found on this machine
    #[arg(value_name = "CLIENT", value_parser = PossibleValuesParser::new(api::client_names()))]
    clients: Vec<String>,
    /// Edit Claude Code's settings for the project in this folder, not the user's
    #[arg(long)]
    project: bool,
    /// Show which files would change, and change none
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct InstallArgs {
    #[command(flatten)]
    pub shared: Args,
    /// Leave out the mod for Claude Code, and take it away if it is there
    #[arg(long)]
    pub no_mod: bool,
}

pub fn run(host: &dyn Host, args: &Args, mode: Direction, no_mod: bool) -> Result<Exit> {
    let request = InstallRequest {
        mode,
        clients: args.clients.clone(),
        project: args.project,
        no_mod,
        dry_run: args.dry_run,
    };
    let edits = install::run(&request)?;
    edits.iter().for_each(|edit| print(edit, args, mode));
    if args.json {
        out::json(json!({"dry_run": args.dry_run, "results": edits.iter().map(to_json).collect::<Vec<_>>()}));
    }
    if mode == Direction::Install
        && let Err(refusal) = host.request(CheckTmux)
    {
        out::warn(&refusal.to_string());
    }
    let went_well = edits.iter().all(|edit| edit.result.is_ok());
    if went_well && !args.dry_run && !args.project && (mode == Direction::Install || args.clients.is_empty())
    {
        configure(host, args, mode).unwrap_or_else(|error| out::warn(&format!("{error:#}")));
    }
    if went_well && !args.json && !args.dry_run {
        say!("\n{}", if mode == Direction::Install { "What next:" } else { "What stays:" });
        install::afterword(mode).iter().for_each(|line| out::paragraph("  - ", line, Some(out::columns())));
    }
    Ok(Exit::done_if(went_well))
}

fn configure(host: &dyn Host, args: &Args, mode: Direction) -> Result<()> {
    if let Some(file) = install::first_config(mode)?.filter(|_| !args.json) {
        say!("a configuration file to start from is in {file}");
    }
    let can_ask =
        mode == Direction::Install && !args.json && dialog::is_possible() && std::io::stdout().is_terminal();
    let question = "\nWith approvals on, you can answer an agent's dialog from another pane, from top\nor from the page. Nothing is approved without you. Switch them on?";
    install::offer_approvals(|| {
        can_ask
            && host.request(WhoAmI).is_ok_and(|me| me == Actor::Person)
            && dialog::confirm(question).is_ok()
    })
}

/// Errors and warnings go to standard error, and so are printed with `--json` too.
fn print(edit: &SettingsEdit, args: &Args, mode: Direction) {
    let edited = match &edit.result {
        Ok(edited) => edited,
        Err(error) => return out::error(&anyhow!("{error}")),
    };
    if !args.json {
        let words = match (mode, edited.changed, args.dry_run) {
            (Direction::Install, true, false) => "hooks installed in",
            (Direction::Install, true, true) => "would install hooks in",
            (Direction::Install, false, _) => "hooks are already in",
            (Direction::Uninstall, true, false) => "hooks removed from",
            (Direction::Uninstall, true, true) => "would remove hooks from",
            (Direction::Uninstall, false, _) => "no hooks of ours in",
        };
        say!("{}: {words} {}", edit.client, edit.file.short);
        if let Some(ModEdit { folder, is_wanted, changed: Ok(true) }) = &edited.of_mod {
            let words = match (is_wanted, args.dry_run) {
                (true, false) => "mod installed in",
                (true, true) => "would install the mod in",
                (false, false) => "mod removed from",
                (false, true) => "would remove the mod from",
            };
            say!("{}: {words} {}", edit.client, folder.short);
        }
        edited.notes.iter().for_each(|note| out::paragraph("  note: ", note, out::terminal_columns()));
    }
    if let Some(ModEdit { changed: Err(why), .. }) = &edited.of_mod {
        out::warn(&format!("the mod is left as it was: {why}"));
    }
    edited.warning.iter().for_each(|warning| out::warn(warning));
}

fn to_json(edit: &SettingsEdit) -> Value {
    let (client, file) = (&edit.client, &edit.file.full);
    match &edit.result {
        Ok(edited) => {
            let of_mod = edited.of_mod.as_ref().map(|ModEdit { folder, changed, .. }| {
                json!({"folder": folder.full, "changed": changed == &Ok(true), "error": changed.as_ref().err()})
            });
            json!({"client": client, "file": file, "changed": edited.changed, "notes": edited.notes, "mod": of_mod})
        }
        Err(error) => json!({"client": client, "file": file, "error": error}),
    }
}
