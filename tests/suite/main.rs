//! The binary, driven against real private tmux servers with a scripted fake agent.

mod support;

mod alerts;
mod approvals;
mod audit;
mod automatic;
mod bad_input;
mod chaos;
mod cleanup;
mod daemon;
mod delivery;
mod delivery_once;
mod doctor;
mod dry_runs;
mod find;
mod formats;
mod hooks;
mod install;
mod launch;
mod layers;
mod leftovers;
mod log;
mod mcp;
mod presence;
mod registry;
mod repositories;
mod seeing;
mod states;
mod stopping;
mod tracking;
mod watcher;
mod web;
