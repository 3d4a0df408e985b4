//! Finds the agents, and weighs their sources into a snapshot.

pub mod agent;
pub mod caller;
pub mod dialog;
pub mod discover;
pub mod ended;
pub mod history;
pub mod hook_record;
pub mod hosts;
pub mod index;
pub mod kept;
pub mod launch;
pub mod leftovers;
mod limit;
pub mod merge;
pub mod presence;
pub mod preview;
pub mod processes;
pub mod resuming;
pub mod search;
pub mod secretary;
pub mod shared_worktrees;
pub mod snapshot;
pub mod states;
pub mod tap;
pub mod target;
pub mod teams;
