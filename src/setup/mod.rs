//! Installing the hooks, and checking the set-up.

pub mod audit;
pub mod doctor;
pub mod first_config;
pub mod install;
pub mod tmux;
