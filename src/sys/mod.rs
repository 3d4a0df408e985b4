//! The only code that runs tmux, git or ssh, signals a process, or locks and replaces a file.

pub mod clock;
pub mod git;
pub mod key;
pub mod masking;
pub mod parallel;
pub mod paths;
pub mod process;
pub mod refusal;
pub mod secrets;
pub mod ssh;
pub mod store;
pub mod suggest;
pub mod text;
pub mod tmux;
