//! Keys, a count and window marks for a running tmux server. It only adds to what the user has, and only once.

use std::path::Path;

use anyhow::Result;

use crate::model::setup::TmuxChange;
use crate::model::state::State;
use crate::sys::text::quote;
use crate::sys::tmux::options;

/// The formats name these options, so that a second run replaces the values and leaves the formats alone.
const COUNT: &str = "@supervise_count";
const MARK: &str = "@supervise_mark";
/// The length that we gave to the right part of the status line.
const LENGTH: &str = "@supervise_status_length";
const ROOM_FOR_COUNT: u32 = 60;
const THEME_HOOK: &str = "after-set-option[771]";

/// For a window, the sign of whichever of its panes most needs a person.
fn mark() -> String {
    let signed = |state: State| (state.name(), state.sign());
    let signs = [
        signed(State::Waiting),
        signed(State::Error),
        ("!", "!"),
        signed(State::Done),
        signed(State::Working),
    ];
    let of_panes = "#{P:#{@supervise_state}#{?@supervise_concern,!,}#{?@supervise_unread,done,}}";
    signs.into_iter().rfold(String::new(), |otherwise, (state, sign)| {
        format!("#{{?#{{m:*{state}*,{of_panes}}},{sign},{otherwise}}}")
    })
}

/// Puts the mark after the window's name, or else at the end.
fn with_mark(format: &str) -> String {
    let after = |name: &str| Some(format.rfind(name)? + name.len());
    let is_outside_formats =
        |&end: &usize| format[..end].matches("#{").count() <= format[..end].matches('}').count();
    let end = ["#W", "#{window_name}"]
        .into_iter()
        .filter_map(after)
        .find(is_outside_formats)
        .unwrap_or(format.len());
    format!("{}#{{E:{MARK}}}{}", &format[..end], &format[end..])
}

pub fn run(socket: &Path, binary: &Path, dry_run: bool) -> Result<Vec<TmuxChange>> {
    let set =
        |name: &str, value: &str| if dry_run { Ok(()) } else { options::set_global(socket, name, value) };
    let program = quote(&binary.to_string_lossy());
    let in_format = program.replace('#', "##");
    let mut changes = Vec::new();
    let keys = [
        (
            "a",
            "jump",
            "go to the next agent that needs you",
            format!("run-shell {}", quote(&format!("{in_format} jump"))),
        ),
        (
            "A",
            "top",
            "show all agents in a popup",
            format!("display-popup -E -w 90% -h 90% {}", quote(&format!("{program} top"))),
        ),
    ];
    for (key, word, purpose, command) in keys {
        let is_ours = |bound: &String| {
            bound.contains("supervise") && bound.trim_end_matches(['"', '\'']).ends_with(word)
        };
        let left_because = options::binding(socket, key)?.filter(|bound| !is_ours(bound)).map(|_| {
            format!(
                "you use that key; `supervise man states` shows how to bind another to `supervise {word}`"
            )
        });
        if left_because.is_none() && !dry_run {
            options::bind(socket, key, &format!("supervise: {purpose}"), &command)?;
        }
        changes.push(TmuxChange { what: format!("prefix {key}"), purpose: purpose.into(), left_because });
    }

    set(COUNT, &format!("#({in_format} status --tmux --columns #{{client_width}})"))?;
    let (left, right) = (options::global(socket, "status-left")?, options::global(socket, "status-right")?);
    let has_own = [&left, &right].iter().any(|part| part.contains("supervise") && part.contains("--tmux"));
    if !has_own && !right.contains(COUNT) {
        set("status-right", &format!("#{{E:{COUNT}}} {right}"))?;
    }
    let length = options::global(socket, "status-right-length")?;
    if !has_own && options::global(socket, LENGTH)? != length {
        let length = (length.parse().unwrap_or(0) + ROOM_FOR_COUNT).to_string();
        set("status-right-length", &length)?;
        set(LENGTH, &length)?;
    }
    let left_because = has_own.then(|| "you have such a count already".into());
    changes.push(TmuxChange {
        what: "status line".into(),
        purpose: "count the agents by state".into(),
        left_because,
    });

    set(MARK, &mark())?;
    for name in ["window-status-format", "window-status-current-format"] {
        let format = options::global(socket, name)?;
        if !format.contains(MARK) {
            set(name, &with_mark(&format))?;
        }
    }
    if !dry_run {
        // A theme that loads in the background replaces the formats after this has run.
        let is_ours = "#{m/r:^(status-right|window-status-.*format),#{hook_argument_0}}";
        let again =
            format!("run-shell -b -d 1 {}", quote(&format!("{in_format} tmux-setup >/dev/null 2>&1 || :")));
        options::set_hook(socket, THEME_HOOK, &format!("if-shell -F {} {}", quote(is_ours), quote(&again)))?;
    }
    let purpose = "mark them ? waiting, ✗ failed, ! of concern, ✓ done or … working".into();
    changes.push(TmuxChange { what: "window names".into(), purpose, left_because: None });
    Ok(changes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mark_follows_the_name_and_never_lands_inside_a_condition() {
        assert_eq!(
            with_mark("#I:#W#{?window_flags,#{window_flags}, }"),
            "#I:#W#{E:@supervise_mark}#{?window_flags,#{window_flags}, }"
        );
        assert_eq!(with_mark("#{?a,#W,#T}"), "#{?a,#W,#T}#{E:@supervise_mark}");
    }
}
