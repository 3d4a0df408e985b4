//! Completion. A shell's script hands the line back to us at each Tab, so that live names can be offered.

use std::collections::HashSet;
use std::ffi::OsString;

use anyhow::Result;
use clap::{Arg, Command};
use clap_complete::Shell;
use clap_complete::engine::{self, ArgValueCandidates, CompletionCandidate};

use super::common::Exit;
use super::out::{self, say};
use crate::api::{self, Host, Options};
use crate::model::question::{Queue, Resumable, Status, WorktreeNames};
use crate::model::status::{AgentView, Overview};
use crate::sys::text;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will load it
    shell: Shell,
    /// The line up to the cursor
    #[arg(last = true, hide = true)]
    words: Vec<OsString>,
}

/// A word, and what it stands for.
type Offer = (String, String);

/// A Tab records nothing, and starts no watcher.
const ONLY_LOOK: Options = Options { actor: None, dry_run: true };

pub fn run(args: &Args, mut cli: Command) -> Result<Exit> {
    match (args.words.len().checked_sub(1), args.shell) {
        (Some(last), _) => {
            let here = std::env::current_dir().ok();
            let found = engine::complete(&mut with_names(cli), args.words.clone(), last, here.as_deref());
            let found = found.unwrap_or_default();
            // Options are offered once a dash is typed, so that one fitting name completes at once.
            let is_wanted = |word: &str| !word.starts_with('-') || !args.words[last].is_empty();
            let mut offered = HashSet::new();
            for offer in found.iter().filter(|offer| {
                is_wanted(&offer.get_value().to_string_lossy()) && offered.insert(offer.get_value())
            }) {
                let help = offer.get_help().map(ToString::to_string).unwrap_or_default();
                say!("{}\t{}", text::line(&offer.get_value().to_string_lossy(), 4096), text::line(&help, 60));
            }
        }
        (None, Shell::Bash) => out::print(include_str!("completions/supervise.bash")),
        (None, Shell::Zsh) => out::print(include_str!("completions/supervise.zsh")),
        (None, Shell::Fish) => out::print(include_str!("completions/supervise.fish")),
        (None, other) => {
            let mut script = Vec::new();
            clap_complete::generate(other, &mut cli, "supervise", &mut script);
            out::print(&String::from_utf8_lossy(&script));
        }
    }
    Ok(Exit::Done)
}

fn with_names(command: Command) -> Command {
    let name = command.get_name().to_owned();
    let add = |arg: Arg| {
        let sources: &[fn() -> Vec<Offer>] = match (name.as_str(), arg.get_id().as_str()) {
            ("approve" | "deny", "id") => &[requests, askers],
            ("answer", "target") => &[askers],
            ("retry" | "drop", "id") => &[messages],
            ("merge" | "remove", "name" | "names") => &[worktrees],
            ("resume", "targets") => &[resumable],
            ("diff", "target") => &[agents, worktrees],
            ("last" | "history", "target") | (_, "agent") => &[agents_and_teams, resumable],
            (_, "target") => &[agents],
            (_, "targets" | "to" | "first") => &[agents_and_teams],
            (_, "team") => &[teams],
            (_, "host") => &[hosts],
            _ => return arg,
        };
        arg.add(ArgValueCandidates::new(move || {
            let offers = sources.iter().flat_map(|source| source());
            offers.map(|(word, help)| CompletionCandidate::new(word).help(Some(help.into()))).collect()
        }))
    };
    command.mut_args(add).mut_subcommands(with_names)
}

fn host() -> &'static dyn Host {
    api::hosts::all()
}

fn from_overview(offers: impl FnOnce(Overview) -> Vec<Offer>) -> Vec<Offer> {
    host().request_with(Status::default(), ONLY_LOOK).map(offers).unwrap_or_default()
}

fn by_name(agent: &AgentView) -> Offer {
    (agent.full_name.clone(), format!("{} {}", agent.state_word(), agent.headline))
}

fn by_team(agent: &AgentView) -> Option<Offer> {
    Some((agent.team_label.clone()?, "team".into()))
}

fn agents() -> Vec<Offer> {
    from_overview(|all| all.agents.iter().map(by_name).collect())
}

fn teams() -> Vec<Offer> {
    from_overview(|all| all.agents.iter().filter_map(by_team).collect())
}

fn agents_and_teams() -> Vec<Offer> {
    from_overview(|all| all.agents.iter().map(by_name).chain(all.agents.iter().filter_map(by_team)).collect())
}

fn askers() -> Vec<Offer> {
    from_overview(|all| all.agents.iter().filter(|agent| agent.request.is_some()).map(by_name).collect())
}

fn requests() -> Vec<Offer> {
    let asked = |agent: &AgentView| {
        Some((agent.request.as_ref()?.id.clone(), format!("{}: {}", agent.full_name, agent.headline)))
    };
    from_overview(|all| {
        let proposed = all.proposals.iter().map(|proposal| (proposal.id.clone(), proposal.preview.clone()));
        all.agents.iter().filter_map(asked).chain(proposed).collect()
    })
}

fn hosts() -> Vec<Offer> {
    from_overview(|all| all.hosts.into_iter().map(|host| (host.name, "host".into())).collect())
}

fn resumable() -> Vec<Offer> {
    let all = host().request_with(Resumable, ONLY_LOOK).unwrap_or_default();
    all.into_iter().map(|agent| (agent.entry.full_name, agent.entry.end.describe().into())).collect()
}

fn messages() -> Vec<Offer> {
    let all = host().request_with(Queue, ONLY_LOOK).unwrap_or_default();
    all.into_iter().map(|message| (message.id, format!("to {}: {}", message.to, message.text))).collect()
}

fn worktrees() -> Vec<Offer> {
    let question = WorktreeNames { folder: std::env::current_dir().unwrap_or_default() };
    let all = host().request_with(question, ONLY_LOOK).unwrap_or_default();
    all.into_iter().map(|name| (name, "worktree".into())).collect()
}
