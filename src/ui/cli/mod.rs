//! The command line: a file per subcommand, holding its arguments and its output.

mod answer;
mod approve;
mod ask;
mod audit;
mod cleanup;
mod common;
mod completions;
mod dialog;
mod diff;
mod doctor;
mod drain;
mod explain;
mod find;
mod help;
mod history;
mod input;
mod install;
mod interrupt;
mod jump;
mod keep;
mod last;
mod log;
mod man;
mod new;
mod out;
mod queue;
mod rename;
mod resume;
mod secretary;
mod send;
mod sleep;
mod status;
mod stop;
mod tmux_setup;
mod usage;
mod wait;
mod watch;
mod web;
mod worktree;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub use common::Exit;

use crate::api;

/// Supervises coding agents in tmux
#[derive(Parser)]
#[command(name = "supervise", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,
    #[command(flatten)]
    status: status::Args,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Show the agents and their states (the default)
    #[command(visible_aliases = ["ls", "list"])]
    Status(status::Filtered),
    /// Watch the agents live, with keys to act on them
    Top {
        /// Stay open after a jump
        #[arg(long)]
        stay: bool,
    },
    /// Serve a page that shows every agent, and print its address
    Web(web::Args),
    /// Go to an agent, or to the next one that needs you
    Jump(jump::Args),
    /// Show what each source says about an agent, and why one won
    Explain(explain::Args),
    /// Print an agent's last reply
    Last(last::Args),
    /// Give an agent a prompt, and print its reply
    Ask(ask::Args),
    /// End an agent's running turn
    Interrupt(interrupt::Args),
    /// Wait until agents are in a given state
    Wait(wait::Args),
    /// Start an agent in a new window, and perhaps in a git worktree
    New(new::Args),
    /// Show what an agent or a worktree has changed
    Diff(diff::Args),
    /// List the git worktrees, merge one, or remove some
    Worktree(worktree::Args),
    /// Stop agents or teams, and see their panes and processes gone
    Stop(stop::Args),
    /// Put idle agents to sleep in their panes, to free their memory
    Sleep(sleep::Args),
    /// Wake agents, bring back lost or ended ones, or list those
    Resume(resume::Args),
    /// Tell what each agent was asked, what it said and how it ended
    History(history::Args),
    /// Show the tokens and the cost of each agent and team, and how much of each quota is used
    Usage(usage::Args),
    /// Give an agent a name
    Rename(rename::Args),
    /// Exempt agents from every automatic stop
    Keep(keep::Args),
    /// Close proven orphans on every tmux server, and list the suspects
    Cleanup(cleanup::Args),
    /// Answer an agent's question, or any other dialog of its
    Answer(answer::Args),
    /// Approve a permission request, or a proposal
    Approve(approve::Approval),
    /// Deny a permission request, or a proposal
    Deny(approve::Denial),
    /// Search panes and agents
    Find(find::Args),
    /// Serve a secretary's tools over MCP, on standard input and output
    Mcp,
    /// Name the agent that is told when others are blocked, or say who it is
    Secretary(secretary::Args),
    /// Queue a message for agents or the secretary, and print its id
    Send(send::Args),
    /// List the undelivered messages, and what each waits for
    Queue(queue::Args),
    /// Deliver the queued messages in the foreground, until none is left
    Drain(drain::Args),
    /// Find hooks that never run, and what trips up agents in this repository
    Audit(audit::Args),
    /// Check the whole set-up, and say how to mend each problem
    Doctor(doctor::Args),
    /// Show the log
    Log(log::Args),
    /// Wire the hooks into the clients' settings
    Install(install::InstallArgs),
    /// Take the hooks out again
    Uninstall(install::Args),
    /// Add keys, a count and window marks to tmux; for run-shell in tmux.conf
    TmuxSetup(tmux_setup::Args),
    /// Record one event from a client, read on standard input
    Hook {
        /// The client that calls
        #[arg(default_value = api::default_client())]
        client: String,
        /// The event, for payloads that do not name it
        event: Option<String>,
    },
    /// Run the watcher, which hooks and commands otherwise start when it is needed
    Watch(watch::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Show or install the manual
    Man(man::Args),
}

pub fn run() -> ExitCode {
    // A limit on file size then fails a write like a full disk, where it would end us mid-way.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    let matches = help::added_to(Cli::command()).get_matches();
    let (cli, host) =
        (Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()), api::hosts::all());
    let result = match cli
        .command
        .unwrap_or(CliCommand::Status(status::Filtered { targets: Vec::new(), args: cli.status }))
    {
        CliCommand::Status(args) => status::run(host, &args),
        CliCommand::Top { stay } => super::top::run(host, stay).map(|()| Exit::Done),
        CliCommand::Web(args) => web::run(host, &args),
        CliCommand::New(args) => args.on.run(host, |host| new::run(host, &args)),
        CliCommand::Jump(args) => jump::run(host, &args),
        CliCommand::Explain(args) => explain::run(host, &args),
        CliCommand::Last(args) => last::run(host, &args),
        CliCommand::Ask(args) => ask::run(host, &args),
        CliCommand::Interrupt(args) => interrupt::run(host, &args),
        CliCommand::Wait(args) => wait::run(host, &args),
        CliCommand::Stop(args) => stop::run(host, &args),
        CliCommand::Resume(args) => args.on.run(host, |host| resume::run(host, &args)),
        CliCommand::Sleep(args) => args.on.run(host, |host| sleep::run(host, &args)),
        CliCommand::History(args) => history::run(host, &args),
        CliCommand::Usage(args) => usage::run(host, &args),
        CliCommand::Rename(args) => rename::run(host, &args),
        CliCommand::Keep(args) => keep::run(host, &args),
        CliCommand::Cleanup(args) => args.on.run(host, |host| cleanup::run(host, &args)),
        CliCommand::Approve(args) => approve::approve(host, &args),
        CliCommand::Answer(args) => answer::run(host, &args),
        CliCommand::Deny(denial) => approve::deny(host, &denial),
        CliCommand::Find(args) => find::run(host, &args),
        CliCommand::Mcp => super::mcp::run(host).map(|()| Exit::Done),
        CliCommand::Secretary(args) => secretary::run(host, &args),
        CliCommand::Send(args) => send::run(host, &args),
        CliCommand::Queue(args) => queue::run(host, &args),
        CliCommand::Drain(args) => drain::run(host, &args),
        CliCommand::Audit(args) => audit::run(&args),
        CliCommand::Doctor(args) => args.on.run(host, |host| doctor::run(host, &args)),
        CliCommand::Log(args) => args.on.run(host, |host| log::run(host, &args)),
        CliCommand::Install(args) => {
            install::run(host, &args.shared, api::install::Direction::Install, args.no_mod)
        }
        CliCommand::Uninstall(args) => install::run(host, &args, api::install::Direction::Uninstall, true),
        CliCommand::TmuxSetup(args) => tmux_setup::run(&args),
        CliCommand::Worktree(args) => args.on.run(host, |host| worktree::run(host, &args)),
        CliCommand::Diff(args) => args.on.run(host, |host| diff::run(host, &args)),
        CliCommand::Hook { .. } => unreachable!("`main` runs the hook before any parsing"),
        CliCommand::Watch(args) => watch::run(&args),
        CliCommand::Completions(args) => completions::run(&args, Cli::command()),
        CliCommand::Man(args) => man::run(&args),
    };
    match result.and_then(|exit| out::finish().map(|()| exit)) {
        Ok(Exit::Done) => ExitCode::SUCCESS,
        Ok(Exit::Problem) => ExitCode::FAILURE,
        Err(error) => {
            out::error(&error);
            ExitCode::FAILURE
        }
    }
}
