//! Typing a message or a key into a pane. It takes a look at the pane, and tmux refuses if that look is out of date.

use super::act::{LIVE_PROGRAM as PROGRAM, Mark, condition, guarded, send_keys, send_to_one_pane};
use super::request::Error;
use super::{Capture, Keystroke, Pane};
use crate::sys::process::{self, kind};
use crate::sys::text::{quote, random};

/// Typing, a dialog, Ctrl-Z and an exit each change the cursor or the program.
const CURSOR: &str = "#{cursor_x}/#{cursor_y}/#{cursor_flag}/#{alternate_on}";

/// A pane's screen and foreground, from one request.
pub struct Look<'a> {
    pub pane: &'a Pane,
    /// With its colours and attributes.
    pub screen: String,
    cursor: String,
    program: String,
}

pub fn look(pane: &Pane) -> Option<Look<'_>> {
    let ask = format!("display -p -t {} '{CURSOR}/{PROGRAM}'", pane.at.id);
    let jobs = vec![(pane, condition(pane, "", ""), ask), Capture::Screen.job(pane)];
    let mut outputs = guarded(jobs).into_iter().map(|answer| answer.ok().flatten());
    let (foreground, screen) = (outputs.next()??, Capture::Screen.trim(pane, &outputs.next()??));
    let (cursor, program) = foreground.lines().next()?.rsplit_once('/')?;
    Some(Look { pane, screen, cursor: cursor.into(), program: program.into() })
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    Escape,
    Enter,
    Right,
    Digit(u8),
}

impl Look<'_> {
    pub fn press(&self, key: Key) -> Result<(), Error> {
        let hex = match key {
            Key::Escape => "1b".into(),
            Key::Enter => "0d".into(),
            Key::Right => "1b 5b 43".into(),
            Key::Digit(digit) => format!("{:02x}", b'0' + digit.min(9)),
        };
        self.run(self.condition(), send_keys(self.pane.at.id, &hex))
    }

    fn run(&self, condition: String, commands: String) -> Result<(), Error> {
        let answer = guarded(vec![(self.pane, condition, commands)]).pop().unwrap_or(Ok(None))?;
        answer.map(drop).ok_or(Error::Refused)
    }

    /// Passes on a person's keystroke, if the same program is still in front. The person has an eye on the cursor.
    pub fn pass_on(&self, keystroke: &Keystroke) -> Result<(), Error> {
        let format = format!("#{{pane_dead}}#{{pane_input_off}}/{PROGRAM}");
        let (id, condition) =
            (self.pane.at.id, condition(self.pane, &format, &format!("00/{}", self.program)));
        let leave_mode = format!("copy-mode -q -t {id} ; ");
        // An escape in a paste could close its brackets, and make keys of the rest.
        let (text, flags) = match keystroke {
            Keystroke::Key(name) => {
                return self.run(condition, leave_mode + &send_to_one_pane(id, &quote(name.as_str())));
            }
            Keystroke::Text(text) => (text.replace(char::is_control, ""), ""),
            Keystroke::Paste(text) => {
                let lines = text.replace("\r\n", "\n").replace('\r', "\n");
                (lines.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), ""), "-p")
            }
        };
        if text.is_empty() { Ok(()) } else { self.feed(&condition, &leave_mode, &text, flags) }
    }

    /// A paste into a dead pane crashes some servers, and one in copy mode loses its brackets.
    fn condition(&self) -> String {
        let format = format!("#{{pane_dead}}#{{pane_in_mode}}#{{pane_input_off}}/{CURSOR}/{PROGRAM}");
        condition(self.pane, &format, &format!("000/{}/{}", self.cursor, self.program))
    }

    pub fn cursor_column(&self) -> Option<usize> {
        self.cursor_field(0)
    }

    /// The cursor's column and row, unless the program has hidden it.
    pub fn visible_cursor(&self) -> Option<(usize, usize)> {
        self.cursor_column().zip(self.cursor_field(1)).filter(|_| self.cursor_field(2) == Some(1))
    }

    /// Whether the program draws on the alternate screen, of which tmux keeps no history.
    pub fn is_alternate(&self) -> bool {
        self.cursor_field(3) == Some(1)
    }

    fn cursor_field(&self, n: usize) -> Option<usize> {
        self.cursor.split('/').nth(n)?.parse().ok()
    }

    /// Pastes `text`, in brackets if the program asked for them.
    pub fn paste(&self, text: &str) -> Result<(), Error> {
        // Loading nothing would leave the buffer as it was.
        if text.is_empty() { Err(Error::Refused) } else { self.feed(&self.condition(), "", text, "-p") }
    }

    /// Pastes a carriage return, because a sent key would also reach synchronised neighbours.
    pub fn press_enter(&self) -> Result<(), Error> {
        self.feed(&self.condition(), "", "\r", "")
    }

    fn has_plain_shell_behind(&self) -> bool {
        let front = self.pane.process.as_ref().and_then(|first| process::Info::of(first.foreground?));
        let in_pane = front
            .into_iter()
            .flat_map(process::Info::lineage)
            .take_while(|info| info.pid != self.pane.at.server.pid);
        in_pane.map(|info| process::argv(info.pid)).any(|argv| {
            kind::is_shell(&argv)
                && !["bash", "zsh", "fish"].iter().any(|name| kind::program(&argv).ends_with(name))
        })
    }

    fn feed(&self, condition: &str, first: &str, text: &str, flags: &str) -> Result<(), Error> {
        // Should the agent die before it has read a paste, a shell that knows no brackets would run each line.
        // It takes no carriage return for the end of one, and a terminal's own pastes have those too.
        let keeps_line_feeds = if text.contains('\n') && self.has_plain_shell_behind() { "" } else { "-r" };
        let (buffer, id, mark) =
            (format!("supervise-{}", random(8)), self.pane.at.id.to_string(), Mark::new());
        let then = format!(
            "{first}paste-buffer -d {keeps_line_feeds} {flags} -b {buffer} -t {id} ; {}",
            mark.print(1)
        );
        let otherwise = format!("delete-buffer -b {buffer} ; {}", mark.print(0));
        let args =
            ["load-buffer", "-b", &buffer, "-", ";", "if", "-F", "-t", &id, condition, &then, &otherwise];
        let (output, complaint) = super::request::request(&self.pane.at.socket, &args, text.as_bytes())?;
        match mark.outputs(&output).next() {
            Some((1, _)) => Ok(()),
            Some(_) => Err(Error::Refused),
            None => Err(complaint.unwrap_or(Error::Failed("tmux did not say whether it pasted".into()))),
        }
    }
}
