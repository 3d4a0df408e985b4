//! Clients that are described by a file each: ours in `shipped/`, and the user's beside the configuration.
//!
//! Such a client has no teams and no forms, so its file can make us neither close a pane nor answer a dialog.

mod client;
mod description;
mod folder;
mod hooks;
mod pattern;
mod resume;
mod screen;
mod session;

pub use folder::{all, errors, folder, may_run, named, names, unknown};
