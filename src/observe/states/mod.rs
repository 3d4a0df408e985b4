//! From what an agent's sources say to the one state that it is in.

pub mod requests;
mod screens;
pub mod sources;
pub mod teams;
pub mod verdict;
