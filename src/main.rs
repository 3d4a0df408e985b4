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
    let mut args = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned());
    if args.next().as_deref() == Some("hook") {
        let args: Vec<String> = args.collect();
        if !hook::wants_help(&args) {
            hook::run(&args);
            return std::process::ExitCode::SUCCESS;
        }
    }
    commands::run()
}
