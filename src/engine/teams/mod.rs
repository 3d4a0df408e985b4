//! Keeps the teams on record, and decides when a teammate is stopped without being asked.

pub mod hooks;
pub mod policy;
pub mod records;
