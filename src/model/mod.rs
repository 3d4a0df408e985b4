//! Plain data, which every floor above may use and store.

pub mod action;
pub mod activity;
pub mod aliases;
pub mod choice;
pub mod deed;
pub mod environment;
pub mod event;
pub mod form;
pub mod health;
pub mod history;
pub mod host;
pub mod hosting;
pub mod id;
pub mod limit;
pub mod message;
pub mod mod_report;
pub mod outcome;
pub mod process;
pub mod profile;
pub mod proposal;
pub mod question;
pub mod reason;
pub mod record;
pub mod recovery;
pub mod usage;

pub mod report;
pub mod request;
pub mod screen;
pub mod setup;
pub mod setup_files;
pub mod sleep;
pub mod state;
pub mod status;
pub mod team;
pub mod worktree;
