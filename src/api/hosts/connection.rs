//! One run of ssh, from its greeting to the reason for its end.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::process::{Child, ChildStderr, ChildStdout};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::remote::SUBCOMMAND;
use super::wire::{self, FromFar, Handshake, Numbered, ToFar};
use crate::engine::config::FarHost;
use crate::model::host::{Problem, Trouble};
use crate::sys::{clock, ssh, text};

/// How much a login shell may print before the greeting, and how much of ssh's complaints is kept.
const MOST_NOISE: u64 = 64 << 10;

pub struct SshConnection {
    name: String,
    ssh: Child,
    /// A thread does the writing, which blocks once a frozen link's buffers are full.
    outgoing: Sender<Vec<u8>>,
    heard: Arc<Mutex<Instant>>,
    complaints: mpsc::Receiver<String>,
}

/// Notes when any byte came, so that a long line on a slow link does not pass for silence.
struct Listening(ChildStdout, Arc<Mutex<Instant>>);

impl Read for Listening {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .inspect(|_| *self.1.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now())
    }
}

/// A message, or the end. That has a reason if it was this side that gave up.
pub type Received = Result<Numbered<FromFar>, Option<Trouble>>;

impl SshConnection {
    pub fn open(
        host: &FarHost,
        agent: Option<&OsStr>,
        tell: impl Fn(Received) + Send + 'static,
    ) -> Result<Self, Trouble> {
        let cannot = |why: &dyn std::fmt::Display| {
            Trouble::new(
                Problem::Unreachable,
                format!("cannot be reached, since ssh does not run here: {why}"),
            )
        };
        let command = format!("{} {SUBCOMMAND}", host.command());
        let mut ssh = ssh::connect(&host.name, &command, agent).map_err(|error| cannot(&error))?;
        let ((mut input, output), errors) = ssh
            .stdin
            .take()
            .zip(ssh.stdout.take())
            .zip(ssh.stderr.take())
            .ok_or_else(|| cannot(&"no pipes"))?;
        let ((outgoing, lines), (complain, complaints)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        let heard = Arc::new(Mutex::new(Instant::now()));
        let mut output = BufReader::new(Listening(output, heard.clone()));
        std::thread::spawn(move || lines.iter().try_for_each(|line| wire::write(&mut input, &line)));
        std::thread::spawn(move || complain.send(read_complaints(errors)));
        std::thread::spawn(move || {
            let mut end = read_greeting(&mut output);
            while end.is_ok() {
                end = read_message(&mut output).map(|message| tell(Ok(message)));
            }
            tell(Err(end.err().flatten()));
        });
        let connection = Self { name: host.name.clone(), ssh, outgoing, heard, complaints };
        // The far end learns its name from any message.
        connection.send(0, ToFar::Ping);
        Ok(connection)
    }

    pub fn send(&self, serial: u64, body: ToFar) {
        let _ = self.outgoing.send(wire::encode(&Numbered { serial, called: Some(self.name.clone()), body }));
    }

    pub fn heard(&self) -> Instant {
        *self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why ssh has ended by itself.
    pub fn diagnose(&mut self, host: &FarHost, was_open: bool) -> Trouble {
        let patience = Duration::from_millis(500);
        let status = clock::poll(patience, || self.ssh.try_wait().ok()?).and_then(|status| status.code());
        diagnose(
            host.command(),
            status.filter(|_| !was_open),
            &self.complaints.recv_timeout(patience).unwrap_or_default(),
        )
    }
}

impl Drop for SshConnection {
    fn drop(&mut self) {
        let _ = self.ssh.kill();
        let _ = self.ssh.wait();
    }
}

fn read_complaints(mut errors: ChildStderr) -> String {
    let mut bytes = Vec::new();
    let _ = errors.by_ref().take(MOST_NOISE).read_to_end(&mut bytes);
    let _ = io::copy(&mut errors, &mut io::sink());
    String::from_utf8_lossy(&bytes).into_owned()
}

fn read_greeting(output: &mut impl BufRead) -> Result<(), Option<Trouble>> {
    let mut lines = output.take(MOST_NOISE).split(b'\n').map_while(Result::ok);
    let greeting =
        lines.find_map(|line| serde_json::from_slice(line.strip_prefix(wire::GREETING.as_bytes())?).ok());
    let Handshake { protocol, release } = greeting.ok_or(None)?;
    let side = match protocol.cmp(&wire::PROTOCOL) {
        std::cmp::Ordering::Equal => return Ok(()),
        std::cmp::Ordering::Less => "there",
        std::cmp::Ordering::Greater => "on this machine",
    };
    let (theirs, ours) = (text::line(&release, 40), env!("CARGO_PKG_VERSION"));
    let reason = format!("has supervise {theirs}, which cannot talk to {ours}; upgrade supervise {side}");
    Err(Some(Trouble::new(Problem::WrongVersion, reason)))
}

fn read_message(output: &mut impl BufRead) -> Received {
    let line = wire::read_line(output).map_err(|error| {
        let too_long = || Trouble::new(Problem::Unreachable, "has sent a message over the limit of 16 MiB");
        (error.kind() == ErrorKind::FileTooLarge).then(too_long)
    })?;
    let message = serde_json::from_slice::<Value>(&line).and_then(|mut value| {
        wire::make_inert(&mut value);
        serde_json::from_value(value)
    });
    let reason = "has sent what cannot be read; install the same supervise on both machines";
    message.map_err(|_| Some(Trouble::new(Problem::WrongVersion, reason)))
}

/// `status` is that of ssh, or of the far shell, if it ended before the greeting.
fn diagnose(command: &str, status: Option<i32>, complaints: &str) -> Trouble {
    const REFUSALS: [&str; 4] = [
        "Permission denied (",
        "Host key verification failed",
        "authentication failures",
        "account is currently not",
    ];
    let last = complaints.lines().rfind(|line| !line.trim().is_empty()).map(|line| text::line(line, 300));
    let detail = last.map_or(String::new(), |line| format!(": {line}"));
    let refusal = complaints.lines().find(|line| REFUSALS.iter().any(|sign| line.contains(sign)));
    match (status, refusal) {
        (Some(126 | 127), _) => {
            Trouble::new(Problem::NotInstalled, format!("has no {command} that its login shell can run"))
        }
        (Some(2), _) if complaints.contains(&format!("'{SUBCOMMAND}'")) => Trouble::new(
            Problem::WrongVersion,
            "has a supervise that is too old to serve another machine; upgrade supervise there",
        ),
        (Some(_), Some(line)) => {
            Trouble::new(Problem::LoginRefused, format!("refuses the login: {}", text::line(line, 300)))
        }
        (Some(255), None) => Trouble::new(Problem::Unreachable, format!("cannot be reached{detail}")),
        (Some(_), None) => Trouble::new(
            Problem::NotInstalled,
            format!("runs {command}, which does not answer as supervise{detail}"),
        ),
        (None, _) => Trouble::new(Problem::Unreachable, format!("has closed the connection{detail}")),
    }
}
