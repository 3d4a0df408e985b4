//! The faces: arguments in, text or JSON out.

pub mod cli;
pub mod mcp;
pub mod top;
pub mod web;
