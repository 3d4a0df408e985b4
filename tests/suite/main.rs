//! The binary, driven against real private tmux servers with a scripted fake agent.

mod support;

mod alerts;
mod automatic;
mod bad_input;
mod cleanup;
mod delivery;
mod install;
mod log;
mod seeing;
mod states;
mod stopping;
mod tracking;
