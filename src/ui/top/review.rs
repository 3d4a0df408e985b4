//! An agent's diff in `top`, and the merge that may follow it.

use ratatui::crossterm::event::KeyCode;

use super::mode::TopMode;
use super::state::{Top, TopUpdate};
use crate::api::hosts;
use crate::model::action::{MergeWorktree, Target};
use crate::model::id::AgentId;
use crate::model::question::Diff;
use crate::model::worktree::{DiffFile, DiffView};
use crate::sys::refusal::Refusal;

const MOST_BYTES: usize = 512 << 10;
const PAGE: u16 = 15;

impl Top {
    pub(super) fn fetch_diff(&mut self, id: AgentId) {
        let (host, updates) = (self.host, self.updates.clone());
        let fetch =
            move || match host.request(Diff { target: Target::Id { id }, most_bytes: Some(MOST_BYTES) }) {
                Ok(diff) => TopUpdate::Diff(diff.into()),
                Err(refusal) => TopUpdate::Message(refusal.to_string()),
            };
        std::thread::spawn(move || drop(updates.send(fetch())));
    }

    pub(super) fn show_diff(&mut self, diff: Box<DiffView>) {
        if matches!(self.mode, TopMode::Browsing) {
            let text = diff.files.iter().map(DiffFile::shown).collect::<String>().replace('\t', "    ");
            self.mode = TopMode::Reviewing { diff, text, scroll: 0, squash: None };
        }
    }

    pub(super) fn review(
        &mut self,
        diff: Box<DiffView>,
        text: String,
        scroll: u16,
        squash: Option<bool>,
        key: KeyCode,
    ) {
        let (scroll, squash) = match (key, squash) {
            (KeyCode::Char('y'), Some(squash)) => return self.merge(*diff, squash),
            (_, Some(_)) => (scroll, None),
            (KeyCode::Char(key @ ('m' | 's')), _) if diff.target.is_some() => (scroll, Some(key == 's')),
            (KeyCode::Down | KeyCode::Char('j'), _) => (scroll.saturating_add(1), None),
            (KeyCode::Up | KeyCode::Char('k'), _) => (scroll.saturating_sub(1), None),
            (KeyCode::PageDown | KeyCode::Char(' '), _) => (scroll.saturating_add(PAGE), None),
            (KeyCode::PageUp | KeyCode::Char('b'), _) => (scroll.saturating_sub(PAGE), None),
            _ => return,
        };
        self.mode = TopMode::Reviewing { diff, text, scroll, squash };
    }

    fn merge(&mut self, DiffView { path, host: far, commit, .. }: DiffView, squash: bool) {
        self.in_background("merging…".into(), move |host| {
            let far = far.as_deref().map(hosts::named).transpose().map_err(|error| Refusal::of(&error))?;
            let merge = MergeWorktree { folder: path.clone().into(), name: path, squash, commit };
            Ok(far.as_deref().unwrap_or(host).request(merge)?.message)
        });
    }
}
