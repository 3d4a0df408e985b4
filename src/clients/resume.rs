//! A client that can go on with a conversation in a new process.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Client;
use crate::model::record::Session;
use crate::sys::process::Env;

pub trait Resume: Client {
    /// The variable that names its config folder, and the value that makes that `home`.
    fn config_variable(&self, home: &Path) -> (&'static str, PathBuf);

    /// The names of those variables in `env` that choose its provider and its account.
    fn provider_variables(&self, env: &Env, home: &Path, folder: &Path) -> Vec<String>;

    /// The file that holds this conversation, if there is one.
    fn transcript(&self, session: &Session, home: &Path) -> Option<PathBuf>;

    /// How to start it. It fails if the agent would come back with fewer limits than it had.
    fn command(&self, request: &Request) -> Result<Command>;

    /// Whether a teammate that was started with these arguments can rejoin its lead.
    fn can_rejoin(&self, _arguments: &[String]) -> bool {
        false
    }
}

pub struct Request<'a> {
    /// What followed the program on its command line. It is empty if that could not be read.
    pub arguments: &'a [String],
    pub folder: &'a Path,
    pub home: &'a Path,
    pub session: Option<&'a Session>,
    /// False if it never had a prompt, and so starts afresh.
    pub has_conversation: bool,
    /// It is a teammate, and its lead still runs.
    pub rejoins: bool,
}

/// It has no `Debug`, because an argument may hold a key.
#[derive(Default)]
pub struct Command {
    pub arguments: Vec<String>,
    /// What to set, or with `None` remove, in the caller's environment.
    pub variables: Vec<(String, Option<String>)>,
}

/// The variables in `env` whose names begin with one of `prefixes`.
pub(super) fn starting_with(env: &Env, prefixes: &[&str]) -> Vec<String> {
    env.names()
        .filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        .map(String::from)
        .collect()
}
