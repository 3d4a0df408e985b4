//! Acting on panes. The server checks each pane's identity again inside the request that acts.

use std::collections::BTreeMap;
use std::path::Path;

use super::request::Error;
use super::{Pane, PaneId};
use crate::sys::text::{quote, random};

/// The program in a pane's foreground, in characters that mean nothing to tmux.
pub(super) const LIVE_PROGRAM: &str = "#{?pane_dead,-,#{s/[^A-Za-z0-9]/_/:pane_current_command}}";

pub enum PaneCommand {
    /// Ctrl-C twice, if the program that `Capture::Program` gave is still in the foreground.
    Interrupt {
        program: String,
    },
    /// Clears the line and types `exit`, if this shell is still in the foreground.
    Exit {
        shell: String,
    },
    Close,
    /// Puts a program in the place of this shell, if that is still in the foreground.
    Replace {
        shell: String,

        start_words: String,
    },
    /// Puts a program in the place of whatever runs there, unless the pane is in a mode. The pane stays if that fails.
    Succeed {
        start_words: String,
    },
    /// Puts a program there whatever the pane's mode, and has the pane take no keys.
    StartMuted {
        start_words: String,
    },
    Unmute,
    /// Undoes `RemainOnFailure`.
    CloseOnFailure,
    /// Makes it the active pane, and brings this terminal to it.
    Show {
        viewer: Option<String>,
    },
    /// Sets a pane option, or with `None` removes it.
    Set {
        option: &'static str,
        value: Option<String>,
    },
    /// Has the pane stay open if its program fails, unless the user has such panes stay anyway.
    RemainOnFailure,
    /// Has its window pass for one that nobody has named.
    UnnameWindow,
    /// Sends the pane's output to a shell command, unless it already goes somewhere.
    Pipe {
        command: String,
    },
}

impl PaneCommand {
    /// What else must hold, as a format and its value, and the commands to run then.
    fn parts(&self, pane: &Pane) -> (&'static str, String, String) {
        let id = pane.at.id;
        // Keys would otherwise be eaten by copy mode.
        let keys = |hex: &str| format!("copy-mode -q -t {id} ; {}", send_keys(id, hex));
        let plain = |name: &str| name.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
        match self {
            Self::Interrupt { program } => (LIVE_PROGRAM, program.clone(), keys("03 03")),
            Self::Exit { shell } => ("#{pane_current_command}", plain(shell), keys("05 15 65 78 69 74 0d")),
            Self::Replace { shell, start_words } => (
                "#{pane_current_command}#{pane_in_mode}",
                plain(shell) + "0",
                format!("respawn-pane -k -t {id} {start_words}"),
            ),
            Self::Close => ("", String::new(), format!("kill-pane -t {id}")),
            Self::Succeed { start_words } => {
                let remain = format!(
                    "if -F -t {id} '#{{==:#{{remain-on-exit}},off}}' 'set -p -t {id} remain-on-exit failed'"
                );
                ("#{pane_in_mode}", "0".into(), format!("{remain} ; respawn-pane -k -t {id} {start_words}"))
            }
            Self::StartMuted { start_words } => {
                ("", String::new(), format!("select-pane -d -t {id} ; respawn-pane -k -t {id} {start_words}"))
            }
            Self::Unmute => ("", String::new(), format!("select-pane -e -t {id}")),
            Self::CloseOnFailure => {
                ("#{remain-on-exit}", "failed".into(), format!("set -pu -t {id} remain-on-exit"))
            }
            Self::Show { viewer } => {
                let switch = viewer.iter().map(|name| format!("switch-client -c {} -t {id} ; ", quote(name)));
                (
                    "",
                    String::new(),
                    switch.collect::<String>() + &format!("select-window -t {id} ; select-pane -t {id}"),
                )
            }
            Self::Set { option, value: None } => ("", String::new(), format!("set -pu -t {id} {option}")),
            Self::Set { option, value: Some(value) } => {
                ("", String::new(), format!("set -p -t {id} -- {option} {}", quote(value)))
            }
            Self::RemainOnFailure => {
                ("#{remain-on-exit}", "off".into(), format!("set -p -t {id} remain-on-exit failed"))
            }
            Self::UnnameWindow => ("", String::new(), format!("set -wu -t {id} automatic-rename")),
            Self::Pipe { command } => {
                let command = quote(&command.replace('#', "##").replace('%', "%%"));
                ("#{pane_dead}#{pane_pipe}", "00".into(), format!("pipe-pane -t {id} {command}"))
            }
        }
    }
}

/// The keys are bytes in hex, because a named key changes with `extended-keys`.
pub(super) fn send_keys(id: PaneId, hex: &str) -> String {
    send_to_one_pane(id, &format!("-H {hex}"))
}

pub(super) fn send_to_one_pane(id: PaneId, keys: &str) -> String {
    format!(
        "set -p -t {id} synchronize-panes off ; send-keys -t {id} {keys} ; set -pu -t {id} synchronize-panes"
    )
}

/// True in tmux only while `pane` is the one that was listed, and `format` expands to `value`.
pub(super) fn condition(pane: &Pane, format: &str, value: &str) -> String {
    let (occupant, identity) = &pane.guard;
    format!("#{{==:#{{pid}}/#{{start_time}}/#{{pane_id}}/{occupant}/{format},{identity}/{value}}}")
}

/// A pane, the condition under which to act on it, and the commands.
pub(super) type Job<'a> = (&'a Pane, String, String);

/// Sets off each job's output. It is random, so that no screen can pass for the start of another.
pub(super) struct Mark(String);

impl Mark {
    pub fn new() -> Self {
        Self(format!("m{}:", random(8)))
    }

    pub fn line(&self, n: usize, (pane, condition, commands): &Job) -> String {
        let then = quote(&format!("{} ; {commands}", self.print(n)));
        format!("if -F -t {} {} {then}\n", pane.at.id, quote(condition))
    }

    /// A command that prints the mark. Unlike `display -p`, it fires no hook, which could print too.
    pub fn print(&self, n: usize) -> String {
        format!("list-commands -F {}{n} list-commands", self.0)
    }

    pub fn before<'a>(&self, output: &'a str) -> &'a str {
        output.split(&self.0).next().unwrap_or(output)
    }

    /// What each job that was not refused has printed.
    pub fn outputs<'a>(&self, output: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
        output
            .split(&self.0)
            .skip(1)
            .filter_map(|part| part.split_once('\n').and_then(|(n, text)| Some((n.parse().ok()?, text))))
    }
}

/// Runs guarded commands, one call per server. For each, what it printed, or `None` if it was refused.
pub(super) fn guarded(jobs: Vec<Job>) -> Vec<Result<Option<String>, Error>> {
    let (mark, mut scripts) = (Mark::new(), BTreeMap::<&Path, String>::new());
    for (n, job) in jobs.iter().enumerate() {
        *scripts.entry(&job.0.at.socket).or_default() += &mark.line(n, job);
    }
    let outputs: BTreeMap<_, _> =
        scripts.into_iter().map(|(socket, lines)| (socket, super::request::script(socket, &lines))).collect();
    let printed: BTreeMap<usize, &str> =
        outputs.values().flatten().flat_map(|output| mark.outputs(output)).collect();
    let answer = |(n, (pane, ..)): (usize, &Job)| match &outputs[pane.at.socket.as_path()] {
        Ok(_) => Ok(printed.get(&n).map(|text| (*text).to_owned())),
        Err(error) => Err(error.clone()),
    };
    jobs.iter().enumerate().map(answer).collect()
}

/// For each action, whether the server agreed to it. After an error it may or may not have happened.
pub fn perform(actions: &[(&Pane, PaneCommand)]) -> Vec<Result<bool, Error>> {
    let jobs = actions.iter().map(|(pane, action)| {
        let (format, value, commands) = action.parts(pane);
        (*pane, condition(pane, format, &value), commands)
    });
    guarded(jobs.collect()).into_iter().map(|answer| answer.map(|printed| printed.is_some())).collect()
}

#[derive(Clone, Copy)]
pub enum Capture {
    /// What is visible, with its colours and attributes.
    Screen,
    /// What is visible, as plain text with wrapped lines joined.
    Lines,
    /// The same, down to this row.
    LinesTo(u16),
    /// All of the history, as plain text with wrapped lines joined.
    Scrollback,
    /// A line with the cursor's column and row, then what is visible as plain text.
    Cursor,
    /// The name of the program in the foreground.
    Program,
    /// The value of one of the pane's own options.
    Option(&'static str),
    /// The value of one of its window's own options.
    WindowOption(&'static str),
}

impl Capture {
    pub(super) fn job(self, pane: &Pane) -> Job<'_> {
        let id = pane.at.id;
        let command = match self {
            Self::Screen => "capture-pane -p -e".into(),
            Self::Lines => "capture-pane -p -J".into(),
            Self::LinesTo(row) => format!("capture-pane -p -J -E {row}"),
            Self::Scrollback => "capture-pane -p -J -S -".into(),
            Self::Cursor => format!("display -p -t {id} '#{{cursor_x}} #{{cursor_y}}' ; capture-pane -p"),
            Self::Program => {
                return (pane, condition(pane, "", ""), format!("display -p -t {id} '{LIVE_PROGRAM}'"));
            }
            Self::Option(name) => {
                return (pane, condition(pane, "", ""), format!("show -pqv -t {id} {name}"));
            }
            Self::WindowOption(name) => {
                return (pane, condition(pane, "", ""), format!("show -wqv -t {id} {name}"));
            }
        };
        (pane, condition(pane, "", ""), format!("{command} -t {id}"))
    }

    /// The capture, without what a user's `after-capture-pane` hook has printed below the screen.
    pub(super) fn trim(self, pane: &Pane, output: &str) -> String {
        match self {
            Self::Screen => output.split_inclusive('\n').take(pane.height.into()).collect(),
            Self::Program | Self::Option(_) | Self::WindowOption(_) => {
                output.lines().next().unwrap_or_default().into()
            }
            Self::Lines | Self::LinesTo(_) | Self::Scrollback | Self::Cursor => output.into(),
        }
    }
}

/// What `Capture::Cursor` gives.
pub struct AtCursor {
    pub row: u16,
    /// Its row up to the cursor, with the blanks that tmux leaves out.
    pub left: String,
    pub right: String,
    pub is_blank_below: bool,
}

impl AtCursor {
    pub fn read(capture: &str) -> Option<Self> {
        let mut lines = capture.lines();
        let (column, row) = lines.next()?.split_once(' ')?;
        let (column, row): (usize, u16) = (column.parse().ok()?, row.parse().ok()?);
        let line = lines.nth(row.into()).unwrap_or_default();
        Some(Self {
            row,
            left: line.chars().chain(std::iter::repeat(' ')).take(column).collect(),
            right: line.chars().skip(column).collect(),
            is_blank_below: lines.all(|line| line.trim().is_empty()),
        })
    }
}

impl Pane {
    pub fn capture(&self, what: Capture) -> Option<String> {
        capture(&[self], what).pop()?
    }

    pub fn at_cursor(&self) -> Option<AtCursor> {
        AtCursor::read(&self.capture(Capture::Cursor)?)
    }
}

/// Captures many panes in one call per server.
pub fn capture(panes: &[&Pane], what: Capture) -> Vec<Option<String>> {
    let answers = guarded(panes.iter().map(|pane| what.job(pane)).collect());
    panes.iter().zip(answers).map(|(pane, answer)| Some(what.trim(pane, &answer.ok()??))).collect()
}
