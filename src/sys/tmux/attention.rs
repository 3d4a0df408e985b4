//! What tmux knows of a person's attention to a pane.

use std::time::Duration;

use super::list::Viewer;
use super::{Capture, Pane, Servers};

impl Servers {
    /// The terminals whose keys go to `pane`.
    fn viewers_of<'a>(&'a self, pane: &'a Pane) -> impl Iterator<Item = &'a Viewer> {
        let server = self.get(&pane.at.socket).and_then(|answer| answer.as_ref().ok());
        let viewers = server.into_iter().flat_map(|server| &server.viewers);
        viewers.filter(|viewer| pane.active_in.contains(&viewer.session_id))
    }

    /// The last input of each terminal whose active pane this is, in seconds of wall time.
    /// `without_own` leaves out the terminal that was used last, which is the one that runs this command.
    pub fn inputs<'a>(&'a self, pane: &'a Pane, without_own: bool) -> impl Iterator<Item = i64> {
        let own = self.last_used(pane).filter(|_| without_own).map(|viewer| &viewer.name);
        self.viewers_of(pane).filter(move |viewer| Some(&viewer.name) != own).map(|viewer| viewer.activity)
    }

    fn last_used(&self, pane: &Pane) -> Option<&Viewer> {
        self.get(&pane.at.socket)?.as_ref().ok()?.viewers.iter().max_by_key(|viewer| viewer.activity)
    }

    /// Whether it is the active pane of the terminal that was used last.
    pub fn is_current(&self, pane: &Pane) -> bool {
        self.last_used(pane).is_some_and(|viewer| pane.active_in.contains(&viewer.session_id))
    }

    /// For each pane, whether somebody has named its window.
    pub fn have_named_windows(&self, panes: &[&Pane]) -> Vec<bool> {
        // Naming a window switches its automatic name off. Where that is off for all, each has to be asked.
        let must_ask =
            |pane: &Pane| matches!(self.get(&pane.at.socket), Some(Ok(server)) if !server.renames_windows);
        let asked: Vec<&Pane> = panes.iter().copied().filter(|pane| must_ask(pane)).collect();
        let mut answers = super::capture(&asked, Capture::WindowOption("automatic-rename")).into_iter();
        let mut is_named = |pane: &Pane| match must_ask(pane) {
            true => answers.next().flatten().is_some_and(|value| value == "off"),
            false => !pane.is_renamed_automatically,
        };
        panes.iter().map(|pane| is_named(pane)).collect()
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
