//! Plain data, which every floor above may use and store.

pub mod activity;
pub mod process;
pub mod request;
pub mod screen;
pub mod state;
pub mod team;
