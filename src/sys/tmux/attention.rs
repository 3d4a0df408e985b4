//! What tmux knows of a person's attention to a pane.

use std::time::Duration;

use super::list::Viewer;
use super::{Pane, Servers};

impl Servers {
    /// The terminals whose keys go to `pane`.
    fn viewers_of<'a>(&'a self, pane: &'a Pane) -> impl Iterator<Item = &'a Viewer> {
        let server = self.get(&pane.at.socket).and_then(|answer| answer.as_ref().ok());
        let viewers = server.into_iter().flat_map(|server| &server.viewers);
        viewers.filter(|viewer| pane.active_in.contains(&viewer.session_id))
    }

    /// The last input of any terminal whose active pane this is, in seconds of wall time.
    pub fn last_input(&self, pane: &Pane) -> Option<i64> {
        self.viewers_of(pane).map(|viewer| viewer.activity).max()
    }

    pub fn is_active_in_control_mode(&self, pane: &Pane) -> bool {
        self.viewers_of(pane).any(|viewer| viewer.is_control)
    }
}

impl Pane {
    /// How long ago its program last read a key, from anyone. Linux updates this every eight seconds at most.
    pub fn input_age(&self) -> Option<Duration> {
        Some(self.tty.metadata().ok()?.accessed().ok()?.elapsed().unwrap_or_default())
    }
}
