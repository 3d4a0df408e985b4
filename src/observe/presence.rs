//! Whether a person is at a pane, which an automatic stop must wait for.

use std::time::Duration;

use crate::clients::Client;
use crate::model::screen::{Input, Screen};
use crate::sys::process::{self, Info, ProcessId, kind};
use crate::sys::store::{Format, Place, Plain, Writing};
use crate::sys::tmux::{Capture, Pane, PaneKey, Servers, ansi};

/// How long after its last input a terminal still has a person at it.
pub const RECENT: Duration = Duration::from_secs(60);
/// A person who has typed on the page may go on to press one of its buttons.
const MID_WORD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Presence {
    Typing,
    Draft,
    /// tmux did not show the pane, so a draft cannot be ruled out.
    Unknown,
}

impl Presence {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Typing => "its pane is in use",
            Self::Draft => "its pane holds a draft",
            Self::Unknown => "its pane cannot be read",
        }
    }
}

/// Looks for a person at `pane`, before any key of ours has reached it. `agent` runs or ran there.
pub fn find(
    servers: &Servers,
    pane: &Pane,
    client: &dyn Client,
    agent: Option<&ProcessId>,
) -> Option<Presence> {
    if is_at_terminal(servers, pane) || is_typed_in_control_mode(servers, pane) {
        return Some(Presence::Typing);
    }
    let first = pane.process.as_ref()?;
    let agent_is_in_front = agent.and_then(ProcessId::info).as_ref().is_some_and(Info::holds_foreground);
    let by_protocol = || client.protocol()?.has_draft(agent?);
    let has_draft = if !agent_is_in_front && first.holds_foreground() && is_shell(first) {
        pane.at_cursor().map(|cursor| holds_command(&cursor.left))
    } else {
        pane.capture(Capture::Screen).map(|text| match client.screen(&ansi::parse(&text)) {
            // A pane may be too small to show the box.
            Screen { input: Input::Absent, .. } if let Some(told) = by_protocol() => told,
            screen => screen.has_draft(),
        })
    };
    has_draft.map_or(Some(Presence::Unknown), |has_draft| has_draft.then_some(Presence::Draft))
}

/// A terminal in control mode, such as iTerm2, types with commands that tmux does not count as input.
fn is_typed_in_control_mode(servers: &Servers, pane: &Pane) -> bool {
    servers.is_active_in_control_mode(pane) && pane.input_age().is_some_and(|age| age < RECENT)
}

/// Whether a person may be typing in `pane`, other than one whose keys go to us in a popup above it.
pub fn is_in_use_by_another(servers: &Servers, pane: &Pane) -> bool {
    has_keys_from_another(servers, pane) || is_typed_in_control_mode(servers, pane)
}

/// The same once a key of ours has reached `pane`. Typing in control mode cannot be told from that key.
pub fn has_keys_from_another(servers: &Servers, pane: &Pane) -> bool {
    let lineage: Vec<Info> = process::own_lineage().collect();
    let is_in_pane = |info: &Info| {
        servers.panes().any(|pane| pane.process.as_ref().is_some_and(|first| first.id() == info.id()))
    };
    let is_in_popup =
        lineage.iter().any(|info| info.id() == pane.at.server) && !lineage.iter().any(is_in_pane);
    let now = crate::sys::clock::now().as_second();
    servers.inputs(pane, is_in_popup).any(|second| is_recent(second, now))
        || last_key_from_page(pane).is_some_and(|age| age < MID_WORD)
}

/// Whether `pane` has had input lately from the page, or from a terminal whose active pane it is.
pub fn is_at_terminal(servers: &Servers, pane: &Pane) -> bool {
    servers.inputs(pane, false).any(|second| is_recent(second, crate::sys::clock::now().as_second()))
        || is_typed_on_page(pane)
}

/// Marked at each key from the page, since tmux does not count those as input.
pub const TYPING: Format<Plain, PaneKey> =
    Format::plain("typing", Place::Shared("typing/*"), Writing::Replaced).kept_for(RECENT);

/// How long ago a person typed into `pane` from the page, unless they have switched typing off.
pub fn last_key_from_page(pane: &Pane) -> Option<Duration> {
    let written = TYPING.at(&pane.at.key()).path.metadata().ok()?.modified().ok()?;
    Some(written.elapsed().unwrap_or_else(|in_future| in_future.duration()))
}

pub fn is_typed_on_page(pane: &Pane) -> bool {
    last_key_from_page(pane).is_some_and(|age| age < RECENT)
}

/// A time far in the future means that the clock was set back, and must not hold a stop until then.
fn is_recent(second: i64, now: i64) -> bool {
    now.abs_diff(second) <= RECENT.as_secs()
}

fn is_shell(info: &Info) -> bool {
    kind::is_interactive_shell(&process::argv(info.pid))
}

/// Whether words follow the sign that ends a shell's prompt. A prompt without a sign ends in a space.
fn holds_command(line: &str) -> bool {
    let is_sign = |word: &str| word.ends_with(['$', '#', '%', '>', '❯']);
    let words: Vec<&str> = line.split_whitespace().collect();
    words.split_last().is_some_and(|(last, before)| {
        !is_sign(last) && (before.iter().any(|word| is_sign(word)) || !line.ends_with(' '))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn input_counts_for_a_minute_whichever_way_the_clock_has_gone() {
        assert_eq!(
            [1000, 940, 939, 1001, 9000].map(|at| is_recent(at, 1000)),
            [true, true, false, true, false]
        );
    }

    #[test]
    fn a_half_typed_command_is_told_from_a_bare_prompt() {
        let has_draft = |capture| holds_command(&crate::sys::tmux::AtCursor::read(capture).unwrap().left);
        assert!(has_draft("15 1\nold\nme@box:~$ git c\n") && has_draft("15 0\n➜  folder git c\n"));
        for bare in ["10 0\nme@box:~$\n", "2 0\n%         12:00\n", "5 0\n❯ a $ draft\n", "10 0\n➜  folder\n"]
        {
            assert!(!has_draft(bare), "{bare}");
        }
    }
}
