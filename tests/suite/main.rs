//! The binary, driven against real private tmux servers with a scripted fake agent.

mod support;

mod alerts;
mod audit;
mod automatic;
mod bad_input;
mod cleanup;
mod delivery;
mod doctor;
mod install;
mod log;
mod repositories;
mod seeing;
mod states;
mod stopping;
mod tracking;
