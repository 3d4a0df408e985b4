//! Typing a message or a key into a pane. It takes a look at the pane, and tmux refuses if that look is out of date.

use super::act::{Mark, condition, guarded, send_keys};
use super::{Capture, Error, Pane};
use crate::sys::text::random;

/// The cursor and the foreground program. Typing, a dialog, Ctrl-Z and an exit each change one of these.
const FOREGROUND: &str =
    "#{cursor_x}/#{cursor_y}/#{cursor_flag}#{alternate_on}/#{s/[^A-Za-z0-9]/_/:pane_current_command}";

/// A pane's screen and foreground, from one request.
pub struct Look<'a> {
    pub pane: &'a Pane,
    /// With its colours and attributes.
    pub screen: String,
    foreground: String,
}

pub fn look(pane: &Pane) -> Option<Look<'_>> {
    let ask = format!("display -p -t {} '{FOREGROUND}'", pane.at.id);
    let jobs = vec![(pane, condition(pane, "", ""), ask), Capture::Screen.job(pane)];
    let mut outputs = guarded(jobs).into_iter().map(|answer| answer.ok().flatten());
    let foreground = outputs.next()??.lines().next()?.to_owned();
    Some(Look { pane, screen: Capture::Screen.trim(pane, &outputs.next()??), foreground })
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
        let job = (self.pane, self.condition(), send_keys(self.pane.at.id, &hex));
        guarded(vec![job]).pop().unwrap_or(Ok(None))?.map(drop).ok_or(Error::Refused)
    }

    /// A paste into a dead pane crashes some servers, and one in copy mode loses its brackets.
    fn condition(&self) -> String {
        let format = format!("#{{pane_dead}}#{{pane_in_mode}}#{{pane_input_off}}/{FOREGROUND}");
        condition(self.pane, &format, &format!("000/{}", self.foreground))
    }

    pub fn cursor_column(&self) -> Option<usize> {
        self.foreground.split('/').next()?.parse().ok()
    }

    /// Pastes `text`, in brackets if the program asked for them.
    pub fn paste(&self, text: &str) -> Result<(), Error> {
        // Loading nothing would leave the buffer as it was.
        if text.is_empty() { Err(Error::Refused) } else { self.feed(text, "-p") }
    }

    /// Pastes a carriage return, because a sent key would also reach synchronised neighbours.
    pub fn press_enter(&self) -> Result<(), Error> {
        self.feed("\r", "")
    }

    fn feed(&self, text: &str, flags: &str) -> Result<(), Error> {
        let (buffer, id, mark) =
            (format!("supervise-{}", random(8)), self.pane.at.id.to_string(), Mark::new());
        let condition = self.condition();
        let then = format!("paste-buffer -d -r {flags} -b {buffer} -t {id} ; {}", mark.print(1));
        let otherwise = format!("delete-buffer -b {buffer} ; {}", mark.print(0));
        let args =
            ["load-buffer", "-b", &buffer, "-", ";", "if", "-F", "-t", &id, &condition, &then, &otherwise];
        let (output, complaint) = super::request(&self.pane.at.socket, &args, text.as_bytes())?;
        match mark.outputs(&output).next() {
            Some((1, _)) => Ok(()),
            Some(_) => Err(Error::Refused),
            None => Err(complaint.unwrap_or(Error::Failed("tmux did not say whether it pasted".into()))),
        }
    }
}
