//! The process that keeps a sleeping agent's pane. It shows the last screen, and swallows every key.
//!
//! It may outlast several upgrades, so the waking is left to a child, which runs the binary that is there by then.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, OptionalActions, QueueSelector};
use signal_hook::consts::SIGWINCH;
use signal_hook::low_level::pipe;

use crate::engine::recovery::{self, Terms};
use crate::model::id::AgentId;
use crate::observe::sleep::{LAST_SCREEN, SLEEPS, WAKE_UP};
use crate::sys::process::{self, Env};
use crate::sys::text;

/// The first argument of that child, which is no command of the user's.
pub const WAKER: &str = "wake-sleeper";
/// The status by which it says that the agent needs its sleeper no longer.
const DISMISSED: u8 = 3;
/// A person who pauses for less than this is still typing. The end of a sentence must not reach the client alone.
const BETWEEN_KEYS: Duration = Duration::from_millis(700);
/// The same after several characters and no Enter, where a person may be looking for the next word.
const BETWEEN_WORDS: Duration = Duration::from_secs(4);

pub fn run(id: &AgentId) -> Result<()> {
    let ((mut calls, call), (mut redraws, redraw)) = (UnixStream::pair()?, UnixStream::pair()?);
    pipe::register(WAKE_UP.as_raw(), call)?;
    pipe::register(SIGWINCH, redraw)?;
    let terminal = std::io::stdin();
    let before = termios::tcgetattr(&terminal)?;
    let mut raw = before.clone();
    raw.make_raw();
    termios::tcsetattr(&terminal, OptionalActions::Now, &raw)?;
    let me = process::own_id()?;
    // A failure to wake may have gone with the last pane, as when its server ended in the midst of that.
    SLEEPS
        .at(id)
        .edit(|sleep| (sleep.sleeper, sleep.is_told, sleep.failure) = (Some(me.clone()), false, None))?;
    // After a restart, only its last words are left.
    let last_words = || {
        let excerpts = SLEEPS.at(id).load().map_or(Vec::new(), |sleep| sleep.excerpts);
        excerpts
            .iter()
            .map(|said| text::wrap(&text::line(&said.text, 1000), 76).join("\n") + "\n\n")
            .collect()
    };
    let screen: String =
        std::env::var(LAST_SCREEN).ok().filter(|screen| !screen.is_empty()).unwrap_or_else(last_words);

    loop {
        match SLEEPS.at(id).load().and_then(|sleep| sleep.failure) {
            Some(why) => {
                draw(&screen, &format!("It cannot wake: {why}. Nothing is lost; a key tries again."))?
            }
            None => draw(&screen, "Asleep. Any key wakes it.")?,
        }
        let mut sources = [
            PollFd::new(&terminal, PollFlags::IN),
            PollFd::new(&calls, PollFlags::IN),
            PollFd::new(&redraws, PollFlags::IN),
        ];
        // A signal that interrupts it has written to one of the pipes.
        let _ = poll(&mut sources, None);
        let [has_key, is_called, must_redraw] = sources.map(|source| !source.revents().is_empty());
        if must_redraw {
            _ = redraws.read(&mut [0; 256])?;
        }
        if is_called {
            _ = calls.read(&mut [0; 256])?;
        }
        // A command and the watcher may both call for one message. A new call clears the failure of the last.
        let has_failed = SLEEPS.at(id).load().is_some_and(|sleep| sleep.failure.is_some());
        if has_key || is_called && !has_failed {
            draw(&screen, "Waking… What is typed before this line goes is not kept.")?;
            swallow_keys()?;
            let mut waker = Command::new(process::own_binary()?);
            let status = waker
                .args([WAKER, id.as_str(), &me.pid.to_string()])
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status();
            termios::tcflush(&terminal, QueueSelector::IFlush)?;
            match status {
                Ok(status) if status.code() == Some(DISMISSED.into()) => break,
                Ok(_) => {}
                Err(error) => SLEEPS
                    .at(id)
                    .change(|sleep| sleep.failure = Some(format!("supervise cannot be run: {error}")))?,
            }
        }
    }
    termios::tcsetattr(&terminal, OptionalActions::Flush, &before)?;
    Ok(writeln!(std::io::stdout(), "\x1b[H\x1b[J\x1b[?7h\x1b[?25hThis agent has been resumed elsewhere.")?)
}

/// Returns once the person has stopped typing. It fails if the pane has gone.
fn swallow_keys() -> Result<()> {
    let (terminal, mut keys, mut patience, mut typed) = (std::io::stdin(), [0; 4096], Duration::ZERO, 0);
    while poll(&mut [PollFd::new(&terminal, PollFlags::IN)], Some(&Timespec::try_from(patience)?)) != Ok(0) {
        match rustix::io::read(&terminal, &mut keys)? {
            0 => anyhow::bail!("its pane has closed"),
            1 if patience.is_zero() && keys[0].is_ascii_whitespace() => {}
            n => {
                typed += n;
                let is_amid_words = typed > 1 && keys[0] != 0x1b && !keys[n - 1].is_ascii_control();
                patience = if is_amid_words { BETWEEN_WORDS } else { BETWEEN_KEYS };
            }
        }
    }
    Ok(())
}

/// The end of the last screen, with `words` below it.
fn draw(screen: &str, words: &str) -> Result<()> {
    let size = termios::tcgetwinsize(std::io::stdout())?;
    let (columns, rows) = (usize::from(size.ws_col), usize::from(size.ws_row));
    let mut notice = text::wrap(&text::line(words, 600), columns);
    notice.truncate(rows);

    let lines: Vec<&str> = screen.trim_end().lines().collect();
    let shown = &lines[lines.len().saturating_sub(rows - notice.len())..];
    let notice: Vec<String> = notice.iter().map(|row| text::fit(row, columns)).collect();
    // Rows are cleared one by one, since tmux keeps a screen that is cleared whole in its history.
    let blank: String = (1..=rows).map(|row| format!("\x1b[{row}H\x1b[K")).collect();
    let (screen, first_row, notice) = (shown.join("\r\n"), rows - notice.len() + 1, notice.join("\r\n"));
    let mut out = std::io::stdout().lock();
    write!(out, "\x1b[?25l\x1b[?7l\x1b[0m{blank}\x1b[H{screen}\x1b[{first_row}H\x1b[0;7m{notice}\x1b[0m")?;
    Ok(out.flush()?)
}

/// Runs as the child of the sleeper with this pid. It outlives that, since the client takes its place.
pub fn wake(id: &AgentId, sleeper: u32) -> ExitCode {
    process::leave_session();
    let is_needed =
        || SLEEPS.at(id).load().is_some_and(|sleep| sleep.sleeper.is_some_and(|own| own.pid == sleeper));
    if is_needed() {
        recovery::run(std::slice::from_ref(id), Terms::by_name(&Env::own()), &mut |_| {});
    }
    if is_needed() { ExitCode::SUCCESS } else { DISMISSED.into() }
}
