//! Every tmux server of this user, and what became of a recorded pane.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::request::Error;
use super::sockets::{Inherited, socket_folder};
use super::{Pane, PaneRef, Server};
use crate::sys::parallel::at_once;
use crate::sys::process::{Env, Life};
use crate::sys::store;

/// Whether `path` is a socket that nothing listens on. Far cheaper than starting tmux to ask.
pub fn is_stale(path: &Path) -> bool {
    is_socket(path) && super::silence::knock(path).err() == Some(rustix::io::Errno::CONNREFUSED)
}

fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.file_type().is_socket())
}

/// What became of a recorded pane.
pub enum Found<'a> {
    /// It is the one recorded, alive or dead.
    Same(&'a Pane),
    /// Its place holds another process now.
    Respawned,
    Gone,
    Unknown(String),
}

#[derive(Default)]
pub struct Servers(BTreeMap<PathBuf, Result<Server, Error>>);

impl Servers {
    /// Asks these servers, side by side, so that stopped ones cost one time-out in all.
    pub fn ask<'a>(sockets: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self::ask_showing(sockets.into_iter().collect(), &[])
    }

    fn ask_showing(sockets: BTreeSet<&PathBuf>, shown: &[Pane]) -> Self {
        let ask = |&socket: &&PathBuf| {
            let panes: Vec<&Pane> = shown.iter().filter(|pane| pane.at.socket == *socket).collect();
            (socket.clone(), super::list::list_showing(socket, &panes))
        };
        let sockets = Vec::from_iter(sockets);
        let Some((first, others)) = sockets.split_first() else { return Self::default() };
        let (others, first) = at_once(others, ask, || ask(first));
        Self(others.into_iter().chain([first]).collect())
    }

    /// Asks the `known` servers and the usual ones. The screens of the panes that are `shown` come with the answers.
    pub fn ask_all(known: BTreeSet<PathBuf>, shown: &[Pane]) -> Self {
        Self::ask_showing(Self::with_usual(known).iter().collect(), shown)
    }

    /// Adds the socket of the server that we run in, and every other one in the socket folder.
    pub fn with_usual(mut known: BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        known.extend(Inherited::from(&Env::own()).map(|inherited| inherited.socket));
        let others: Vec<PathBuf> =
            store::list(&socket_folder()).filter(|path| !known.contains(path)).collect();
        known.extend(others.into_iter().filter(|path| is_socket(path) && !is_stale(path)));
        known
    }

    pub fn sockets(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    /// Each server that answered, once, though two paths may lead to it.
    pub fn live(&self) -> impl Iterator<Item = &Server> {
        let mut seen = Vec::new();
        self.0.values().flatten().filter(move |server| {
            let is_new = !seen.contains(&&server.process);
            seen.push(&server.process);
            is_new
        })
    }

    pub fn get(&self, socket: &Path) -> Option<&Result<Server, Error>> {
        self.0.get(socket)
    }

    pub fn screen(&self, pane: &Pane) -> Option<&str> {
        self.get(&pane.at.socket)?.as_ref().ok()?.screens.get(&pane.at.id).map(String::as_str)
    }

    pub fn panes(&self) -> impl Iterator<Item = &Pane> {
        self.live().flat_map(|server| server.panes.values())
    }

    /// The servers that seem to be there, and did not answer.
    pub fn failures(&self) -> impl Iterator<Item = (&PathBuf, &Error)> {
        let errors = self.0.iter().filter_map(|(socket, answer)| Some((socket, answer.as_ref().err()?)));
        errors.filter(|(_, error)| **error != Error::NoServer)
    }

    pub fn find(&self, pane: &PaneRef) -> Found<'_> {
        let unknown = |why: &dyn std::fmt::Display| {
            Found::Unknown(format!("tmux at {} is unreachable: {why}", pane.socket.display()))
        };
        let server = self.0.get(&pane.socket);
        if let Some(Ok(server)) = server
            && server.process.as_ref().is_none_or(|process| *process == pane.server)
        {
            let running = || pane.process().is_some();
            return match server.panes.get(&pane.id) {
                Some(live) if live.at.is(pane) => Found::Same(live),
                _ if pane.pane_start >= Some(server.asked) && running() => {
                    unknown(&"the pane is newer than the listing")
                }
                None if server.unreadable.contains(&Some(pane.id))
                    || server.unreadable.contains(&None) && running() =>
                {
                    unknown(&"it lists the pane in a form that cannot be read")
                }
                None if server.process.is_none() && running() && pane.server.is_alive() => {
                    unknown(&"it lists no pane")
                }
                Some(_) => Found::Respawned,
                None => Found::Gone,
            };
        }
        // Only the end of the server's process shows that its panes have gone with it.
        match (pane.server.life(), server) {
            (Life::Gone, _) => Found::Gone,
            (Life::Unknown, _) => unknown(&"it runs on another host or in another pid namespace"),
            (Life::Alive, Some(Err(error))) => unknown(error),
            (Life::Alive, _) => unknown(&"another server has taken its socket"),
        }
    }
}
