//! `supervise`: a supervisor for coding agents in tmux. `man/supervise-internals.7` maps the code.

// Faces: arguments, output, time.
mod commands;
mod doctor;
mod hook;
mod mcp;
mod top;
mod watcher;
mod web;

// Jobs: the rules.
mod agents;
mod alerts;
mod approvals;
mod audit;
mod install;
mod launch;
mod preview;
mod proposals;
mod queue;
mod teams;

// What each vendor does its own way.
mod clients;

// Ground.
mod clock;
mod config;
mod git;
mod process;
mod store;
mod text;
mod tmux;

fn main() -> std::process::ExitCode {
    // The hook comes before the argument parser, whose usage errors exit 2: to an agent, "block this".
    let args: Vec<String> =
        std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    match &args[..] {
        [command, rest @ ..] if command == "hook" && !hook::wants_help(rest) => hook::run(rest),
        // Only tmux runs this, so it is no command of the user's.
        [command, pane_key, pid]
            if command == "tap"
                && let Ok(pid) = pid.parse() =>
        {
            store::log::failure("tap.failed", agents::tap::listen(pane_key, pid));
        }
        _ => return commands::run(),
    }
    std::process::ExitCode::SUCCESS
}
