//! Which processes are an agent's, which serve others too, and which are only suspected.

pub mod descendants;
pub mod occupancy;
pub mod origin;
pub mod sparing;
pub mod suspects;
