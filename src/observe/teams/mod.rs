//! Which panes belong to which team.

pub mod evidence;
pub mod file;
pub mod membership;
mod rules;
pub mod spawns;
pub mod untracked;
