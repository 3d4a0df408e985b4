//! `supervise`: a supervisor for coding agents in tmux. `man/supervise-internals.7` maps the code.

// Imports point down this list.
mod ui;

mod api;

mod hook;
mod setup;
mod watcher;

mod engine;

mod observe;

mod clients;

mod model;

mod sys;

fn main() -> std::process::ExitCode {
    // The hook comes before the argument parser, whose usage errors exit 2: to an agent, "block this".
    let args: Vec<String> =
        std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    match &args[..] {
        [command, rest @ ..] if command == "hook" && !hook::wants_help(rest) => hook::run(rest),
        // Only tmux runs these two, so they are no commands of the user's.
        [command, pane_key, pid]
            if command == "tap"
                && let Ok(pid) = pid.parse() =>
        {
            sys::store::log::failure(
                "tap.failed",
                engine::tap::listen(&sys::tmux::PaneKey::new(pane_key), pid),
            );
        }
        [command, stay @ ..] if command == watcher::sentinel::SUBCOMMAND => {
            sys::store::log::failure("watch.failed", watcher::sentinel::run(!stay.is_empty()));
        }
        [command] if command == hook::relay::SUBCOMMAND => {
            sys::store::log::failure("relay.failed", hook::relay::run());
        }
        // Only supervise runs these two: the near and the far end of a connection to another host.
        [command, host, detach @ ..] if command == "link" => {
            sys::store::log::failure("link.failed", api::hosts::link::run(host, !detach.is_empty()));
        }
        [command] if command == api::hosts::remote::SUBCOMMAND => api::hosts::remote::run(),
        [command] if command == sys::process::shell::SUBCOMMAND => sys::process::shell::print_environment(),
        [command, id] if command == observe::sleep::SLEEPER => {
            let ended = engine::sleep::sleeper::run(&model::id::AgentId::new(id));
            return if ended.is_ok() {
                std::process::ExitCode::SUCCESS
            } else {
                std::process::ExitCode::FAILURE
            };
        }
        [command, id, pid]
            if command == engine::sleep::sleeper::WAKER
                && let Ok(pid) = pid.parse() =>
        {
            let status = engine::sleep::sleeper::wake(&model::id::AgentId::new(id), pid);
            // A client without hooks starts no watcher.
            sys::store::log::failure("watch.failed", watcher::ensure());
            return status;
        }
        [command, claim, token] if command == engine::launch::claim::SUBCOMMAND => {
            if let Err(error) = engine::launch::claim::take(claim.as_ref(), token) {
                eprintln!("supervise: {error:#}");
                return std::process::ExitCode::FAILURE;
            }
        }
        _ => return ui::cli::run(),
    }
    std::process::ExitCode::SUCCESS
}
