//! The rules, and the only writer of records.

pub mod alerts;
pub mod approvals;
pub mod channel;
pub mod config;
pub mod descendants;
pub mod expiry;
pub mod far_hosts;
pub mod fired;
pub mod formats;
pub mod history;
pub mod hook_records;
pub mod interrupt;
pub mod keep;
pub mod launch;
pub mod limits;
pub mod proposals;
pub mod queue;
pub mod recovery;
pub mod registry;

pub mod rename;
pub mod secretary;
pub mod stale_files;
pub mod stop;
pub mod stop_orders;
pub mod sync;
pub mod tap;
pub mod teams;
pub mod told;
pub mod typing;
pub mod until;
pub mod web_address;
pub mod worktrees;
