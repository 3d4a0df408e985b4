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

    /// The variables that set its limits. It needs each that it had, and gets none that it did not have.
    fn limit_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// False if its conversations share a database. It must then refuse to start on an id that is not there.
    fn has_transcripts(&self) -> bool {
        true
    }

    /// The file that holds this conversation, if there is one.
    fn transcript(&self, session: &Session, home: &Path) -> Option<PathBuf>;

    /// Whether a transcript has been begun, and holds nothing yet that the client would resume.
    fn has_only_header(&self, _transcript: &Path) -> bool {
        false
    }

    /// How to start it. It fails if the agent would come back with fewer limits than it had.
    fn command(&self, request: &Request) -> Result<Command>;

    /// Whether it takes prompts before it has loaded its conversation, and then forgets them. Its first hook comes after.
    fn loads_late(&self) -> bool {
        false
    }

    /// Where `command` gives it less than it may have had, in words for the user.
    fn notes(&self, _request: &Request) -> Vec<String> {
        Vec::new()
    }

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

impl Request<'_> {
    /// The permission mode that it last had, if that was seen.
    pub(super) fn mode(&self) -> Option<&str> {
        self.session?.permission_mode.as_deref()
    }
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

/// Calls `test` with a request for the session `S`, whose config folder and working folder are both `folder`.
#[cfg(test)]
pub(super) fn with_request<T>(
    line: &str,
    mode: Option<&str>,
    has_conversation: bool,
    folder: &Path,
    test: impl FnOnce(&Request) -> T,
) -> T {
    let session = Session { id: "S".into(), permission_mode: mode.map(String::from), ..Session::default() };
    let arguments = &shlex::split(line).unwrap();
    test(&Request {
        arguments,
        folder,
        home: folder,
        session: Some(&session),
        has_conversation,
        rejoins: false,
    })
}
