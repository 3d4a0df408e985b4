//! The process that keeps the one connection to a host. It stores each view, gives the alerts in it, and
//! carries the requests of this machine's commands, each of which is a connection to its socket.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::BufReader;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::connection::{Connection, Received};
use super::wire::{self, FromFar, Numbered, ToFar, View};
use crate::engine::alerts::{self, Alert};
use crate::engine::config::{Config, FarHost};
use crate::engine::far_hosts::{self, Known};
use crate::engine::told;
use crate::model::host::{Announcement, Problem, Trouble};
use crate::model::state::State;
use crate::model::status::Overview;
use crate::sys::clock;
use crate::sys::store::log::{self, log};
use crate::sys::store::{self, Lock, LockFile};
use crate::sys::tmux::Servers;
use crate::watcher::{self, Binary};

/// A host that leaves a ping unanswered for this long is shown as silent, and is sent no new request.
pub const SILENT_AFTER: Duration = Duration::from_millis(2400);
/// After this long its connection is given up.
const DEAD_AFTER: Duration = Duration::from_secs(15);
const IDLE_PING: Duration = Duration::from_secs(10);
const BUSY_PING: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A host may ban an address whose logins keep failing.
const LONGEST_PAUSE_WHEN_REFUSED: Duration = Duration::from_secs(600);
const BETWEEN_ALERTS: Duration = Duration::from_millis(500);
/// With every alert switched off, a link that nobody uses ends after this long.
const UNUSED_FOR: Duration = Duration::from_secs(600);
/// How many messages may wait for a reader, so that a host cannot fill this machine's memory.
const BACKLOG: usize = 16;

enum Event {
    /// It has the number of its connection, since an old one may still have things to say.
    Far(u64, Received),
    Asked(u64, ToFar, SyncSender<FromFar>),
    Left(u64),
}

struct Link {
    host: FarHost,
    known: Known,
    events: SyncSender<Event>,
    agent: Option<OsString>,
    connection: Option<Connection>,
    attempt: u64,
    /// Whether this connection has brought a view.
    is_open: bool,
    /// When the oldest ping that is still unanswered was sent, or the connection was begun.
    pinged: Option<Instant>,
    pause: Duration,
    next_attempt: Instant,
    callers: HashMap<u64, SyncSender<FromFar>>,
    /// The requests that wait to learn how the connection comes out.
    held: Vec<(u64, ToFar)>,
    used: Instant,
    alerts: Vec<Alert>,
    alerted: Option<Instant>,
}

pub fn run(name: &str, detach: bool) -> Result<()> {
    let binary = Binary::own()?;
    if detach {
        return binary.start_as(&["link", name]);
    }
    let Some(host) = Config::load().hosts.into_iter().find(|host| host.name == name) else { return Ok(()) };
    let mut lock = Lock::open(&far_hosts::lock_name(name))?;
    let lock_file = lock.file();
    let is_outdated =
        lock.hold(Duration::from_millis(200), || serve(host, &binary, &lock_file))?.transpose()?;
    if is_outdated == Some(true) { binary.start_as(&["link", name]) } else { Ok(()) }
}

/// True if it has ended so that a new link can take over.
fn serve(host: FarHost, binary: &Binary, lock_file: &LockFile) -> Result<bool> {
    let (path, (events, received)) = (far_hosts::socket(&host.name), mpsc::sync_channel(BACKLOG));
    store::make_dir(&far_hosts::folder()).and_then(|()| store::remove(&path))?;
    let listener = far_hosts::at_socket(&host.name, |path| UnixListener::bind(path))
        .with_context(|| format!("cannot listen at {}", path.display()))?;
    let (for_callers, now) = (events.clone(), Instant::now());
    std::thread::spawn(move || {
        for (stream, serial) in listener.incoming().flatten().zip(1..) {
            let events = for_callers.clone();
            std::thread::spawn(move || attend(stream, serial, &events));
        }
    });
    log!(INFO, "link.started", host = host.name, pid = std::process::id());
    let mut link = Link {
        known: Known::load(&host.name),
        host,
        events,
        agent: None,
        connection: None,
        attempt: 0,
        is_open: false,
        pinged: None,
        pause: Duration::ZERO,
        next_attempt: now,
        callers: HashMap::new(),
        held: Vec::new(),
        used: now,
        alerts: Vec::new(),
        alerted: None,
    };
    link.work(&received, binary, lock_file)
}

/// Passes on one caller's request, and writes back its answers. An empty line finds out whether it is still there.
fn attend(mut stream: UnixStream, serial: u64, events: &SyncSender<Event>) {
    let request = wire::read_line(&mut BufReader::new(&stream))
        .ok()
        .and_then(|line| serde_json::from_slice(&line).ok());
    let (Some(request), (answer, answers)) = (request, mpsc::sync_channel(16 * BACKLOG)) else { return };
    let _ = events.send(Event::Asked(serial, request, answer));
    loop {
        let line = match answers.recv_timeout(BUSY_PING) {
            Ok(answer) => wire::encode(&answer),
            Err(RecvTimeoutError::Timeout) => b"\n".into(),
            Err(RecvTimeoutError::Disconnected) => return,
        };
        if wire::write(&mut stream, &line).is_err() {
            return drop(events.send(Event::Left(serial)));
        }
    }
}

impl Link {
    fn work(&mut self, events: &Receiver<Event>, binary: &Binary, lock_file: &LockFile) -> Result<bool> {
        let mut checked = Instant::now();
        loop {
            let event = events.recv_timeout(self.keep_up());
            // The state folder has been removed, and any write would bring it back.
            if !lock_file.is_in_place() {
                return Ok(false);
            }
            if checked.elapsed() >= Duration::from_secs(1) || matches!(event, Ok(Event::Asked(..))) {
                checked = Instant::now();
                let config = Config::load();
                match config.hosts.iter().find(|host| host.name == self.host.name) {
                    None if config.error.is_some() => {}
                    None => return Known::remove(&self.host.name).map(|()| false),
                    Some(host) if *host != self.host => {
                        self.host = host.clone();
                        self.close(Duration::ZERO);
                        self.connect();
                    }
                    Some(_) if matches!(event, Ok(Event::Asked(..))) => {}
                    Some(_) if !self.callers.is_empty() || !self.alerts.is_empty() => {}
                    Some(_) if binary.is_replaced() => return Ok(true),
                    Some(_) if !config.alerts.has_channel() && self.used.elapsed() > UNUSED_FOR => {
                        return Ok(false);
                    }
                    Some(_) => {}
                }
            }
            match event {
                Ok(Event::Far(attempt, received)) if attempt == self.attempt => self.receive(received),
                Ok(Event::Asked(serial, request, answer)) => {
                    self.callers.insert(serial, answer);
                    self.take(serial, request);
                }
                Ok(Event::Left(serial)) => {
                    self.callers.remove(&serial);
                    self.connection
                        .iter()
                        .filter(|_| self.is_open)
                        .for_each(|open| open.send(serial, ToFar::Cancel));
                }
                Ok(Event::Far(..)) | Err(_) => {}
            }
        }
    }

    /// Does what is due, and says how long to sleep.
    fn keep_up(&mut self) -> Duration {
        self.give_alerts();
        if self.connection.is_none() && Instant::now() >= self.next_attempt {
            self.connect();
        }
        let Some(connection) = &self.connection else {
            return self.next_attempt.saturating_duration_since(Instant::now()).min(IDLE_PING);
        };
        let heard = connection.heard();
        let interval = if self.callers.is_empty() && self.alerts.is_empty() { IDLE_PING } else { BUSY_PING };
        match self.pinged.map(|pinged| pinged.max(heard).elapsed()) {
            Some(silence) if silence >= DEAD_AFTER => self.fail(Trouble::silent()),
            Some(silence) if silence >= SILENT_AFTER => self.fall_silent(),
            Some(_) => {}
            None if heard.elapsed() >= interval => self.ping(),
            None => return interval.saturating_sub(heard.elapsed()),
        }
        Duration::from_millis(100)
    }

    fn ping(&mut self) {
        if let (Some(connection), None) = (&self.connection, self.pinged) {
            connection.send(0, ToFar::Ping);
            self.pinged = Some(Instant::now());
        }
    }

    fn connect(&mut self) {
        let (attempt, events) = (self.attempt, self.events.clone());
        let tell = move |received| drop(events.send(Event::Far(attempt, received)));
        match Connection::open(&self.host, self.agent.as_deref(), tell) {
            Ok(connection) => (self.connection, self.pinged) = (Some(connection), Some(Instant::now())),
            Err(trouble) => self.fail(trouble),
        }
    }

    fn fall_silent(&mut self) {
        if self.known.trouble.is_none() {
            self.note(Some(Trouble::silent()));
            self.callers.values().for_each(|caller| drop(caller.try_send(FromFar::Silent)));
        }
        // One who has asked for a new attempt waits for its outcome.
        for (serial, _) in self
            .held
            .extract_if(.., |(_, request)| !matches!(request, ToFar::Retry { .. }))
            .collect::<Vec<_>>()
        {
            self.answer(serial, FromFar::NotSent(self.known.trouble.clone().unwrap_or_else(Trouble::silent)));
        }
    }

    fn fail(&mut self, trouble: Trouble) {
        let is_refused = trouble.problem == Problem::LoginRefused;
        let longest = if is_refused { LONGEST_PAUSE_WHEN_REFUSED } else { LONGEST_PAUSE };
        self.note(Some(trouble.clone()));
        for (serial, _) in std::mem::take(&mut self.held) {
            self.answer(serial, FromFar::NotSent(trouble.clone()));
        }
        self.close((2 * self.pause).clamp(Duration::from_secs(1), longest));
    }

    fn close(&mut self, pause: Duration) {
        self.callers.retain(|serial, _| self.held.iter().any(|(held, _)| held == serial));
        (self.connection, self.is_open, self.attempt) = (None, false, self.attempt + 1);
        (self.pause, self.next_attempt) = (pause, Instant::now() + pause);
    }

    fn note(&mut self, trouble: Option<Trouble>) {
        if trouble == self.known.trouble {
            return;
        }
        match &trouble {
            Some(trouble) => log!(WARN, "host.unreachable", host = self.host.name, reason = trouble.reason),
            None => log!(INFO, "host.reachable", host = self.host.name),
        }
        if let Some(connection) =
            self.connection.as_ref().filter(|_| self.is_open && self.known.trouble.is_none())
        {
            self.known.last_seen = Some(clock::ago(connection.heard().elapsed()));
        }
        self.known.trouble = trouble;
        log::failure("state.failed", self.known.save(&self.host.name));
    }

    /// Gives a caller its last answer.
    fn answer(&mut self, serial: u64, answer: FromFar) {
        self.callers
            .remove(&serial)
            .into_iter()
            .zip([answer])
            .for_each(|(caller, answer)| drop(caller.try_send(answer)));
    }

    fn take(&mut self, serial: u64, request: ToFar) {
        self.used = Instant::now();
        if let ToFar::Retry { agent, at_once } = &request {
            let is_new = agent.is_some()
                && agent.clone().map(OsString::from)
                    != self.agent.clone().or(std::env::var_os("SSH_AUTH_SOCK"));
            self.agent = agent.clone().map(OsString::from).or(self.agent.take());
            if *at_once || is_new {
                self.next_attempt = Instant::now();
            }
            if !at_once {
                return drop(self.callers.remove(&serial));
            }
        }
        match (&self.connection, self.known.trouble.clone()) {
            (Some(connection), None) if self.is_open => {
                connection.send(serial, request);
                self.ping();
            }
            _ if matches!(request, ToFar::Retry { .. }) => self.held.push((serial, request)),
            // No attempt has failed yet, and what an earlier link has found may no longer hold.
            (Some(_), _)
                if !self.is_open
                    && self.pause.is_zero()
                    && self.pinged.is_some_and(|at| at.elapsed() < SILENT_AFTER) =>
            {
                self.held.push((serial, request));
            }
            (_, trouble) => self.answer(serial, FromFar::NotSent(trouble.unwrap_or_else(Trouble::silent))),
        }
    }

    fn receive(&mut self, received: Received) {
        let Numbered { serial, body, .. } = match received {
            Ok(message) => message,
            Err(trouble) => {
                let trouble =
                    trouble.or_else(|| Some(self.connection.as_mut()?.diagnose(&self.host, self.is_open)));
                return self.fail(trouble.unwrap_or_else(Trouble::silent));
            }
        };
        match body {
            FromFar::View(view) => self.see(*view),
            FromFar::Progress(_) => _ = self.callers.get(&serial).map(|caller| caller.try_send(body)),
            FromFar::Pong(_) | FromFar::Done(_) if self.is_open => {
                self.note(None);
                self.answer(serial, body);
            }
            _ => {}
        }
        if self.is_open {
            self.pinged = None;
            self.note(None);
            for (serial, request) in std::mem::take(&mut self.held) {
                self.take(serial, request);
            }
        }
    }

    fn see(&mut self, View { overview, mut alerts }: View) {
        alerts.drain(..alerts.len().saturating_sub(told::MOST_ALERTS));
        let is_due = |told: &&Announcement| {
            !self.known.announced.contains(&told.key) && (self.is_open || still_holds(told, &overview))
        };
        let due: Vec<Alert> =
            alerts.iter().filter(is_due).map(|told| Alert::of_host(&self.host.name, told)).collect();
        self.alerts.extend(due);
        self.alerts.truncate(told::MOST_ALERTS);
        self.known.announced = alerts.into_iter().map(|told| told.key).collect();
        (self.known.overview, self.known.last_seen) = (Some(overview), Some(clock::now()));
        log::failure("state.failed", self.known.save(&self.host.name));
        (self.is_open, self.pause) = (true, Duration::ZERO);
    }

    fn give_alerts(&mut self) {
        if self.alerts.is_empty() || self.alerted.is_some_and(|at| at.elapsed() < BETWEEN_ALERTS) {
            return;
        }
        self.alerted = Some(Instant::now());
        let batch = std::mem::take(&mut self.alerts);
        std::thread::spawn(move || {
            let servers = Servers::ask_all(Default::default(), &[]).live().cloned().collect();
            alerts::send(batch, &Config::load().alerts, servers)
                .into_iter()
                .for_each(|channel| drop(channel.join()));
            // It is the watcher that tries a push again.
            if alerts::outbox::count() > 0 {
                log::failure("watch.failed", watcher::ensure());
            }
        });
    }
}

/// Of the alerts that were given while there was no connection, only these are still news.
fn still_holds(told: &Announcement, overview: &Overview) -> bool {
    match told.state {
        None => false,
        Some(State::Exited) => overview.lost.iter().any(|lost| lost.id == told.id),
        Some(state) => {
            overview.in_state(state).any(|agent| agent.entry.id == told.id && agent.entry.since <= told.at)
        }
    }
}
