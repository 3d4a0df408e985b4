//! The command line: a file per subcommand, holding its arguments and its output.

pub mod answer;
mod audit;
mod cleanup;
mod completions;
mod doctor;
mod drain;
mod explain;
mod find;
mod install;
pub mod jump;
mod keep;
mod log;
mod man;
pub mod new;
pub mod out;
mod queue;
mod secretary;
mod send;
pub mod status;
pub mod stop;
mod wait;
mod watch;
mod web;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::engine::sync;
use crate::model::request::Decision;
use crate::observe::snapshot::Query;
use crate::observe::snapshot::Snapshot;
use crate::sys::store;
use crate::watcher;

/// Supervises coding agents in tmux
///
/// It closes the panes of finished teams, shows who is waiting for a person, and delivers messages safely.
#[derive(Parser)]
#[command(name = "supervise", version, args_conflicts_with_subcommands = true)]
#[command(
    after_help = "A TARGET is an agent's id, a pane such as %3, a name, name@team or a team's name.\nThe manual: supervise man"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    status: status::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Show every agent and its state (the default)
    Status(status::Args),
    /// Watch the agents live, with keys to act on them
    Top,
    /// Serve a page that shows every agent, and print its address
    Web(web::Args),
    /// Go to the agent that has waited longest, else to the oldest done
    Jump(jump::Args),
    /// Show what each source says about an agent, and why one won
    Explain(explain::Args),
    /// Wait until an agent, or every teammate of a team, is in a given state
    Wait(wait::Args),
    /// Start an agent in a new tmux window, if asked in a git worktree of its own
    New(new::Args),
    /// Stop agents or teams, and see that their panes and processes are gone
    Stop(stop::Args),
    /// Exempt agents from every automatic stop
    Keep(keep::Args),
    /// Close proven orphans on every tmux server, and list the suspects
    Cleanup(cleanup::Args),
    /// Approve a permission request, or a proposal
    Approve(answer::Args),
    /// Deny a permission request, or a proposal
    Deny(answer::Denial),
    /// Search panes and agents
    Find(find::Args),
    /// Serve a secretary's tools over MCP, on standard input and output
    Mcp,
    /// Name the agent that is told when others are blocked, or say who it is
    Secretary(secretary::Args),
    /// Queue a message for the secretary or another agent, and print its id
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
    Install(install::Args),
    /// Take the hooks out again
    Uninstall(install::Args),
    /// Record one event from a client, read on standard input
    Hook {
        /// The client that calls
        #[arg(default_value = crate::clients::DEFAULT.name())]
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

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done,
    /// It failed, or found a problem, and has said so.
    Problem,
}

impl Exit {
    pub fn done_if(all_is_well: bool) -> Self {
        if all_is_well { Self::Done } else { Self::Problem }
    }
}

pub fn run() -> ExitCode {
    // A limit on file size then fails a write like a full disk, where it would end us mid-way.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    let cli = Cli::parse();
    let result = match cli.command.unwrap_or(Command::Status(cli.status)) {
        Command::Status(args) => status::run(&args),
        Command::Top => super::top::run(),
        Command::Web(args) => web::run(&args),
        Command::New(args) => new::run(&args),
        Command::Jump(args) => jump::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Wait(args) => wait::run(&args),
        Command::Stop(args) => stop::run(&args),
        Command::Keep(args) => keep::run(&args),
        Command::Cleanup(args) => cleanup::run(&args),
        Command::Approve(args) => answer::run(&args, Decision::Approve, ""),
        Command::Deny(denial) => {
            answer::run(&denial.args, Decision::Deny, &denial.reason.unwrap_or_default())
        }
        Command::Find(args) => find::run(&args),
        Command::Mcp => super::mcp::run(),
        Command::Secretary(args) => secretary::run(&args),
        Command::Send(args) => send::run(&args),
        Command::Queue(args) => queue::run(&args),
        Command::Drain(args) => drain::run(&args),
        Command::Audit(args) => audit::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Log(args) => log::run(&args),
        Command::Install(args) => install::run(&args, install::Direction::In),
        Command::Uninstall(args) => install::run(&args, install::Direction::Out),
        Command::Hook { .. } => unreachable!("`main` runs the hook before any parsing"),
        Command::Watch(args) => watch::run(&args),
        Command::Completions(args) => completions::run(&args),
        Command::Man(args) => man::run(&args),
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

/// Looks at everything, and sees to it that a watcher runs if there is anything to watch.
pub fn look() -> Snapshot {
    let snapshot = sync::refresh(Query::default());
    see_to_watcher(&snapshot);
    snapshot
}

fn see_to_watcher(snapshot: &Snapshot) {
    if watcher::has_work(snapshot) {
        store::log::failure("watch.failed", watcher::ensure());
    }
}

/// For the commands that must not act on half a picture.
fn ready_to_act(snapshot: Snapshot, dry_run: bool) -> Result<Snapshot> {
    if !dry_run {
        see_to_watcher(&snapshot);
    }
    snapshot.obstacle().cloned().map_or(Ok(snapshot), |fault| Err(anyhow::Error::msg(fault)))
}
