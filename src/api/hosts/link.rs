//! The process that keeps the one connection to a host. It stores each view, gives the alerts in it, and
//! carries the requests of this machine's commands, each of which is a connection to its socket.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::connection::{Received, SshConnection};
use super::link_alerts::{RelayedAlerts, still_holds};
use super::link_callers::{self, BACKLOG, BUSY_PING, LinkEvent};
use super::wire::{FromFar, Numbered, ToFar, View};
use crate::engine::config::{Config, FarHost};
use crate::engine::far_hosts::{self, KnownHost};
use crate::engine::told;
use crate::model::host::{Announcement, Problem, Trouble};
use crate::sys::clock;
use crate::sys::store::log::{self, log};
use crate::sys::store::{Lock, LockFile};
use crate::watcher::Binary;

/// A host that leaves a ping unanswered for this long is shown as silent, and is sent no new request.
pub const SILENT_AFTER: Duration = Duration::from_millis(2400);
/// After this long its connection is given up.
const DEAD_AFTER: Duration = Duration::from_secs(15);
const IDLE_PING: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A host may ban an address whose logins keep failing.
const LONGEST_PAUSE_WHEN_REFUSED: Duration = Duration::from_secs(600);
/// With every alert switched off, a link that nobody uses ends after this long.
const UNUSED_FOR: Duration = Duration::from_secs(600);

#[derive(PartialEq)]
enum LinkEnd {
    ForGood,
    ForNewerBinary,
}

struct Link {
    host: FarHost,
    known: KnownHost,
    events: SyncSender<LinkEvent>,
    /// The socket of the ssh agent, if a caller has named one.
    ssh_agent: Option<OsString>,
    connection: Option<SshConnection>,
    /// The number of the present connection.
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
    alerts: RelayedAlerts,
}

pub fn run(name: &str, detach: bool) -> Result<()> {
    let binary = Binary::own()?;
    if detach {
        return binary.start_as(&["link", name]);
    }
    let Some(host) = Config::load().hosts.into_iter().find(|host| host.name == name) else { return Ok(()) };
    let mut lock = Lock::open(&far_hosts::lock_name(name))?;
    let lock_file = lock.file();
    let leaving = lock.hold(Duration::from_millis(200), || serve(host, &binary, &lock_file))?.transpose()?;
    if leaving == Some(LinkEnd::ForNewerBinary) { binary.start_as(&["link", name]) } else { Ok(()) }
}

fn serve(host: FarHost, binary: &Binary, lock_file: &LockFile) -> Result<LinkEnd> {
    let (events, received) = mpsc::sync_channel(BACKLOG);
    link_callers::listen(&host.name, events.clone())?;
    let now = Instant::now();
    log!(INFO, "link.started", host = host.name, pid = std::process::id());
    let mut link = Link {
        known: KnownHost::load(&host.name),
        host,
        events,
        ssh_agent: None,
        connection: None,
        attempt: 0,
        is_open: false,
        pinged: None,
        pause: Duration::ZERO,
        next_attempt: now,
        callers: HashMap::new(),
        held: Vec::new(),
        used: now,
        alerts: RelayedAlerts::default(),
    };
    link.work(&received, binary, lock_file)
}

impl Link {
    fn work(
        &mut self,
        events: &Receiver<LinkEvent>,
        binary: &Binary,
        lock_file: &LockFile,
    ) -> Result<LinkEnd> {
        let mut checked = Instant::now();
        loop {
            let event = events.recv_timeout(self.keep_up());
            // The state folder has been removed, and any write would bring it back.
            if !lock_file.is_in_place() {
                return Ok(LinkEnd::ForGood);
            }
            if checked.elapsed() >= Duration::from_secs(1) || matches!(event, Ok(LinkEvent::Asked(..))) {
                checked = Instant::now();
                if let Some(leaving) =
                    self.follow_config(binary, matches!(event, Ok(LinkEvent::Asked(..))))?
                {
                    return Ok(leaving);
                }
            }
            match event {
                Ok(LinkEvent::Far(attempt, received)) if attempt == self.attempt => self.receive(received),
                Ok(LinkEvent::Asked(serial, request, answer)) => {
                    self.callers.insert(serial, answer);
                    self.dispatch(serial, request);
                }
                Ok(LinkEvent::Left(serial)) => {
                    self.callers.remove(&serial);
                    if let Some(connection) = self.connection.as_ref().filter(|_| self.is_open) {
                        connection.send(serial, ToFar::Cancel);
                    }
                }
                Ok(LinkEvent::Far(..)) | Err(_) => {}
            }
        }
    }

    /// Connects anew if its host is now configured otherwise, and says if it should end.
    fn follow_config(&mut self, binary: &Binary, is_asked: bool) -> Result<Option<LinkEnd>> {
        let config = Config::load();
        let is_busy = is_asked || !self.callers.is_empty() || !self.alerts.is_empty();
        let is_unused = !config.alerts.has_channel() && self.used.elapsed() > UNUSED_FOR;
        match config.hosts.iter().find(|host| host.name == self.host.name) {
            None if config.error.is_some() => Ok(None),
            None => KnownHost::remove(&self.host.name).map(|()| Some(LinkEnd::ForGood)),
            Some(host) if *host != self.host => {
                self.host = host.clone();
                self.close(Duration::ZERO);
                self.connect();
                Ok(None)
            }
            Some(_) if is_busy => Ok(None),
            Some(_) if binary.is_replaced() => Ok(Some(LinkEnd::ForNewerBinary)),
            Some(_) => Ok(is_unused.then_some(LinkEnd::ForGood)),
        }
    }

    /// Does what is due, and says how long to sleep.
    fn keep_up(&mut self) -> Duration {
        self.alerts.give_due();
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
        let tell = move |received| drop(events.send(LinkEvent::Far(attempt, received)));
        match SshConnection::open(&self.host, self.ssh_agent.as_deref(), tell) {
            Ok(connection) => (self.connection, self.pinged) = (Some(connection), Some(Instant::now())),
            Err(trouble) => self.fail(trouble),
        }
    }

    fn fall_silent(&mut self) {
        if self.known.trouble.is_none() {
            self.set_trouble(Some(Trouble::silent()));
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
        self.set_trouble(Some(trouble.clone()));
        for (serial, _) in std::mem::take(&mut self.held) {
            self.answer(serial, FromFar::NotSent(trouble.clone()));
        }
        self.close((2 * self.pause).clamp(Duration::from_secs(1), longest));
    }

    fn close(&mut self, pause: Duration) {
        self.callers.retain(|serial, _| self.held.iter().any(|(held, _)| held == serial));
        self.connection = None;
        self.is_open = false;
        self.attempt += 1;
        self.pause = pause;
        self.next_attempt = Instant::now() + pause;
    }

    /// Logs and stores a change in whether the host can be reached.
    fn set_trouble(&mut self, trouble: Option<Trouble>) {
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
        if let Some(caller) = self.callers.remove(&serial) {
            let _ = caller.try_send(answer);
        }
    }

    /// Sends a request on, holds it until the connection is made, or says why it is not sent.
    fn dispatch(&mut self, serial: u64, request: ToFar) {
        self.used = Instant::now();
        if let ToFar::Retry { agent, at_once } = &request {
            let offered = agent.clone().map(OsString::from);
            let is_new =
                offered.is_some() && offered != self.ssh_agent.clone().or(std::env::var_os("SSH_AUTH_SOCK"));
            self.ssh_agent = offered.or(self.ssh_agent.take());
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
            FromFar::View(view) => self.store_view(*view),
            FromFar::Progress(_) => _ = self.callers.get(&serial).map(|caller| caller.try_send(body)),
            FromFar::Pong(_) | FromFar::Done(_) if self.is_open => {
                self.set_trouble(None);
                self.answer(serial, body);
            }
            _ => {}
        }
        if self.is_open {
            self.pinged = None;
            self.set_trouble(None);
            for (serial, request) in std::mem::take(&mut self.held) {
                self.dispatch(serial, request);
            }
        }
    }

    fn store_view(&mut self, View { overview, mut alerts }: View) {
        alerts.drain(..alerts.len().saturating_sub(told::MOST_ALERTS));
        let is_due = |told: &&Announcement| {
            !self.known.announced.contains(&told.key) && (self.is_open || still_holds(told, &overview))
        };
        self.alerts.add(&self.host.name, alerts.iter().filter(is_due));
        self.known.announced = alerts.into_iter().map(|told| told.key).collect();
        self.known.overview = Some(overview);
        self.known.last_seen = Some(clock::now());
        log::failure("state.failed", self.known.save(&self.host.name));
        self.is_open = true;
        self.pause = Duration::ZERO;
    }
}
