//! The far end of a connection, on standard input and output. It serves this machine alone, never its own hosts.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use serde_json::{Value, json};

use super::wire::{self, FromFar, Handshake, Numbered, ToFar, View};
use crate::api::requests::{Reply, Request};
use crate::api::{Options, local};
use crate::engine::approvals::request::REQUESTS;
use crate::engine::proposals::PROPOSALS;
use crate::engine::queue::Spool;
use crate::engine::told::Told;
use crate::model::action::Actor;
use crate::model::outcome::Progress;
use crate::model::question::Status;
use crate::observe::kept;
use crate::observe::names::NAMES;
use crate::sys::refusal::{Code, Refusal};
use crate::sys::{clock, process, store, suggest};
use crate::watcher::Binary;

pub const SUBCOMMAND: &str = "remote";
/// For what changes no file, such as the start of a client that has no hooks.
const SWEEP: Duration = Duration::from_secs(60);
/// A view of this age will do for someone who looks, unless a file has changed since.
const FRESH: Duration = Duration::from_secs(1);
/// The other end pings far more often, so it has gone without closing the connection.
const ABANDONED: Duration = Duration::from_secs(120);

/// The calls whose callers still listen.
static WANTED: Mutex<Option<HashSet<u64>>> = Mutex::new(None);
static HEARD: Mutex<Option<Instant>> = Mutex::new(None);
/// Each action holds this for reading, so that the process does not end in the middle of one.
static ACTING: RwLock<()> = RwLock::new(());

enum Wake {
    Changed,
    /// This is sent once the view is current. After an action it must be taken afresh.
    Answer {
        line: Vec<u8>,
        has_acted: bool,
    },
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn line(serial: u64, body: FromFar) -> Vec<u8> {
    wire::encode(&Numbered { serial, called: None, body })
}

/// A connection that is gone is noticed by the thread that reads.
fn send(line: &[u8]) {
    let _ = wire::write(&mut std::io::stdout().lock(), line);
}

pub fn run() {
    // With no terminal, it can never be taken for a person.
    process::leave_session();
    crate::api::context::SERVES_ANOTHER_HOST.store(true, std::sync::atomic::Ordering::Relaxed);
    let greeting = Handshake { protocol: wire::PROTOCOL, release: env!("CARGO_PKG_VERSION").into() };
    send(&[b"\n", wire::GREETING.as_bytes(), &wire::encode(&greeting)].concat());
    let (wake, wakes) = mpsc::channel();
    let files = watch_files(wake.clone());
    let sweep = if files.is_some() { SWEEP } else { FRESH };
    std::thread::spawn(move || push_views(&wakes, sweep));
    let mut input = std::io::stdin().lock();
    while let Ok(read) = wire::read_line(&mut input)
        && let Ok(Numbered { serial, called, body }) = serde_json::from_slice(&read)
    {
        *locked(&HEARD) = Some(Instant::now());
        if called.is_some_and(|name| suggest::set_host_name(&name)) {
            let _ = wake.send(Wake::Changed);
        }
        let pong = || line(serial, FromFar::Pong(clock::now()));
        match body {
            ToFar::Ping | ToFar::Retry { .. } => send(&pong()),
            ToFar::Look => _ = wake.send(Wake::Answer { line: pong(), has_acted: false }),
            ToFar::Cancel => _ = locked(&WANTED).get_or_insert_default().remove(&serial),
            ToFar::Call { request, options, expires } => {
                locked(&WANTED).get_or_insert_default().insert(serial);
                let wake = wake.clone();
                std::thread::spawn(move || call(serial, request, options, expires, &wake));
            }
        }
    }
    leave();
}

fn leave() -> ! {
    locked(&WANTED).take();
    clock::poll(SWEEP, || ACTING.try_write().ok().map(|_none_begins| std::process::exit(0)));
    std::process::exit(0)
}

fn call(serial: u64, request: Value, options: Options, expires: Option<Timestamp>, wake: &Sender<Wake>) {
    let mut listener = |progress| {
        if !matches!(progress, Progress::Quiet) {
            send(&line(serial, FromFar::Progress(json!(progress))));
        }
        let is_wanted = locked(&WANTED).get_or_insert_default().contains(&serial);
        if is_wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let request = serde_json::from_value::<Request>(request);
    let is_action = matches!(request, Ok(Request::Action(_)));
    let _acting = is_action.then(|| ACTING.read());
    let refuse = |why: &str| Refusal::new(Code::Refused, why);
    let result = match request {
        Err(_) => Err(refuse("its supervise does not know this request").hint("upgrade supervise there")),
        Ok(_) if is_action && expires.is_none_or(|at| clock::now() > at) => {
            Err(refuse("the request was held up on the way, and so was not carried out"))
        }
        Ok(request) => local().call(request, options, &mut listener),
    };
    locked(&WANTED).get_or_insert_default().remove(&serial);
    let mut done = line(serial, FromFar::Done(json!(result)));
    if done.len() >= wire::LONGEST_LINE {
        done = line(
            serial,
            FromFar::Done(json!(Err::<Reply, _>(refuse("the answer is over the limit of 16 MiB")))),
        );
    }
    match result {
        Ok(Reply::Keys(())) => send(&done),
        _ if is_action => _ = wake.send(Wake::Answer { line: done, has_acted: true }),
        _ => send(&done),
    }
}

/// Hooks and the watcher record every change in one of these folders.
fn watch_files(wake: Sender<Wake>) -> Option<RecommendedWatcher> {
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut files = RecommendedWatcher::new(move |_| _ = wake.send(Wake::Changed), config).ok()?;
    let private = [REQUESTS.folder(), PROPOSALS.folder(), NAMES.folder()];
    for folder in private.into_iter().chain([store::local(""), kept::KEPT.folder(), Spool::root()]) {
        store::make_dir(&folder).ok()?;
        files.watch(&folder, RecursiveMode::Recursive).ok()?;
    }
    Some(files)
}

fn push_views(wakes: &Receiver<Wake>, sweep: Duration) {
    let (binary, mut last, mut looked) = (Binary::own().ok(), Vec::new(), Instant::now());
    let mut first = Ok(Wake::Changed);
    loop {
        let (mut answers, mut is_outdated) = (Vec::new(), looked.elapsed() >= FRESH);
        for wake in first.into_iter().chain(wakes.try_iter()) {
            is_outdated |= !matches!(wake, Wake::Answer { has_acted: false, .. });
            if let Wake::Answer { line, .. } = wake {
                answers.push(line);
            }
        }
        let began = Instant::now();
        if is_outdated {
            let view = view();
            if view != last {
                send(&view);
            }
            (last, looked) = (view, Instant::now());
        }
        answers.iter().for_each(|answer| send(answer));
        // The other end connects again, and so meets the new binary.
        let is_replaced = binary.as_ref().is_some_and(Binary::is_replaced) && ACTING.try_write().is_ok();
        if is_replaced || locked(&HEARD).get_or_insert(began).elapsed() > ABANDONED {
            leave();
        }
        // However many files change, looking takes at most half of our time.
        std::thread::sleep(began.elapsed().min(FRESH));
        first = wakes.recv_timeout(sweep);
        if matches!(first, Err(RecvTimeoutError::Disconnected)) {
            return;
        }
    }
}

/// It holds all that a person may see. The other end shows less to those who are none.
fn view() -> Vec<u8> {
    let alerts = Told::load().alerts;
    let question = Status { memory: true, messages: true, ..Status::default() };
    let overview = local().request_with(question, Options { actor: Some(Actor::Person), dry_run: false });
    overview.map_or(Vec::new(), |overview| line(0, FromFar::View(View { overview, alerts }.into())))
}
