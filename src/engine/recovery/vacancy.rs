//! The bare shell that a tool such as tmux-resurrect has left in an agent's place, which `--in-place` takes over.

use std::path::Path;
use std::time::Duration;

use super::placement;
use super::plan::ResumePlan;
use crate::model::record::{AgentRecord, RECORDS, WindowPlace};
use crate::observe::presence;
use crate::sys::process::{self, Info, Table, kind};
use crate::sys::tmux::{AtCursor, Pane, PaneRef, Servers};
use crate::sys::{clock, paths};

/// A shell that has just been started runs its own files first, with children and without a prompt.
const SHELL_STARTS_WITHIN: Duration = Duration::from_secs(5);

/// The pane, and the name of its shell.
pub fn find(plan: &ResumePlan) -> Option<(Pane, String)> {
    let (old, place) = placement::former(plan)?;
    clock::poll(SHELL_STARTS_WITHIN, || {
        let servers = Servers::ask([&old.socket]);
        let mut shells: Vec<(&Pane, &Info)> = servers
            .panes()
            .filter_map(|pane| Some((pane, stand_in(pane, old, place, &plan.record)?)))
            .collect();
        // A shell at another number may be the user's own, which was there beside the agent.
        shells.retain(|(pane, _)| {
            place.pane_index.is_none() || WindowPlace::of(pane).pane_index == place.pane_index
        });
        let table = Table::default();
        let bare = shells.iter().find(|(pane, shell)| is_bare(pane, shell, &table, &servers));
        let may_be_starting = shells.iter().any(|(_, shell)| shell.start.elapsed() < SHELL_STARTS_WITHIN);
        let found =
            bare.map(|(pane, shell)| ((*pane).clone(), kind::program(&process::argv(shell.pid)).into()));
        (found.is_some() || !may_be_starting).then_some(found)
    })?
}

/// The pane's shell, if that was started after the agent's loss, in its old window and its folder.
fn stand_in<'a>(
    pane: &'a Pane,
    old: &PaneRef,
    place: &WindowPlace,
    record: &AgentRecord,
) -> Option<&'a Info> {
    let shell = pane.process.as_ref()?;
    let is_in_place = pane.sessions.contains(&place.session) && pane.window_index == place.index;
    // An end that nothing watched has the time at which the agent was last known to run. Its record is later.
    let is_later = match pane.at.server == old.server {
        true => shell.start.elapsed() < RECORDS.at(&record.id).age()?,
        false => old.server.is_gone() && shell.start.wall() > record.last_real_run()?.ended?,
    };
    let is_in_folder = |folder: &Path| paths::resolve(folder) == paths::resolve(&record.launch.folder);
    (is_in_place && is_later && is_in_folder(&process::cwd(shell.pid)?)).then_some(shell)
}

fn is_bare(pane: &Pane, shell: &Info, table: &Table, servers: &Servers) -> bool {
    let is_idle = kind::is_interactive_shell(&process::argv(shell.pid))
        && shell.holds_foreground()
        && table.children(shell.pid).is_empty()
        && !table.has_failed();
    let is_unused = !pane.in_mode
        && !pane.has_unread_input()
        && !presence::is_typed_on_page(pane)
        && !servers.is_active_in_control_mode(pane);
    let folder = process::cwd(shell.pid).unwrap_or_default();
    let folder = folder.file_name().unwrap_or_default().to_string_lossy();
    is_idle && is_unused && pane.at_cursor().is_some_and(|cursor| is_bare_prompt(&cursor, &folder))
}

/// A line that cannot be told from a draft counts as one.
fn is_bare_prompt(AtCursor { left, right, is_blank_below, .. }: &AtCursor, folder: &str) -> bool {
    // Some prompts have a part at the right edge.
    let is_clear_after = (right.is_empty() || right.starts_with("    ")) && *is_blank_below;
    let is_sign = |word: &&str| word.ends_with(['$', '#', '%', '>', '❯', '»', 'λ']);
    let words: Vec<&str> = left.split_whitespace().collect();
    let Some((last, before)) = words.split_last() else { return false };
    // A command that goes on over several lines shows `>`, or `quote>` and its like.
    let is_continued =
        words.iter().all(|word| word.trim_end_matches('>').chars().all(|c| c.is_ascii_lowercase()))
            && last.ends_with('>');
    let ends_prompt = match words.first() {
        Some(&"➜") => {
            before.len() <= 3
                && (words.len() == 2 && [folder, "~"].contains(last)
                    || last.starts_with("git:(")
                    || *last == "✗")
        }
        _ => is_sign(last) && !before.iter().any(is_sign),
    };
    ends_prompt && is_clear_after && !is_continued
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_prompt_with_nothing_on_either_side_of_the_cursor_is_bare() {
        for bare in [
            "10 1\nold\nme@box:~$\n",
            "2 0\n%         12:00\n",
            "2 1\n~/api\n❯\n\n",
            "7 0\n➜  api\n",
            "13 0\nme@box ~/api>",
        ] {
            assert!(is_bare_prompt(&AtCursor::read(bare).unwrap(), "api"), "{bare}");
        }
        for used in [
            "7 0\n$ git c\n",
            "2 0\n$ git c\n",
            "9 0\n$ echo >\n",
            "2 1\n$ for x in a\n>\n",
            "7 1\n% echo '\nquote>\n",
            "11 0\n➜  api git\n",
            "2 0\n$\nmore\n",
            "0 0\n\n",
            "",
        ] {
            assert!(!AtCursor::read(used).is_some_and(|cursor| is_bare_prompt(&cursor, "api")), "{used}");
        }
    }
}
