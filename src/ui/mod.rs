//! The faces: arguments in, text or JSON out. All that they do, they ask of `api`.

pub mod cli;
mod colour;
mod mcp;
mod top;
mod web;
