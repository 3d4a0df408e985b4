//! Every action and every question, once. A face sends a request to a `Host`, and prints the reply.
//!
//! `host` has the protocol, and `local` is this machine's side of it. `hosts` reaches other machines.
//! Each other file carries out one kind of request, with its authority check and its dry run.

mod adopt;
mod agent;
mod answer;
mod ask;
pub mod audit;
mod cleanup;
mod context;
mod doctor;
mod drain;
mod explain;
mod find;
mod history;
mod host;
pub mod hosts;
pub mod install;
mod interrupt;
mod join;
mod jump;
mod keep;
mod keys;
mod last;
mod launch;

mod log;
mod proposals;
mod queue;
mod reach;
mod rename;
mod requests;
mod resume;
mod screen;
mod secretary;
mod send;
mod sleep;
mod status;
mod stop;
mod wait;
pub mod watch;
pub mod web_address;
mod worktree;

pub use context::Options;
pub use find::check_selector;
pub use host::Host;
pub use launch::{client_names, default_client};

pub use self::jump::pin_terminal;
use host::local;
