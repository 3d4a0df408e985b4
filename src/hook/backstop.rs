//! Ends a hook with status 0 when it runs out of time, memory or stack. It needs no thread and no child.

use std::alloc::System;
use std::ffi::{CString, c_int};
use std::io::{Cursor, Write};
use std::path::Path;
use std::sync::OnceLock;

use cap::Cap;
use rustix::fs::{Mode, OFlags};

use crate::sys::clock;
use crate::sys::store::{self, log};

const TIMEOUT_SECONDS: u32 = 5;
/// Enough for the largest payload, a repaired copy of it, and one string from it.
const MEMORY_LIMIT: usize = 256 << 20;

/// Unlike a resource limit, this is not inherited by the watcher, and holds on macOS too.
#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, usize::MAX);

/// What a log line needs, made ready because a signal handler may not allocate.
struct PreparedLog {
    folder: CString,
    file: CString,
}

static LOG: OnceLock<PreparedLog> = OnceLock::new();

pub fn arm() {
    let c_path = |path: &Path| CString::new(path.as_os_str().as_encoded_bytes());
    if let (Ok(folder), Ok(file)) = (c_path(store::home()), c_path(&log::path())) {
        let _ = LOG.set(PreparedLog { folder, file });
    }
    // The runtime prints its last words before it aborts, and some clients show them or act on them.
    if let Ok(null) = rustix::fs::open(c"/dev/null", OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty()) {
        let _ = rustix::stdio::dup2_stderr(null);
    }
    catch(&[libc::SIGALRM, libc::SIGXCPU, libc::SIGXFSZ, libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS]);
    let _ = ALLOCATOR.set_limit(MEMORY_LIMIT);
    set_alarm(TIMEOUT_SECONDS);
}

/// Runs `wait` with no limit on its time. What follows it gets the whole limit again.
pub fn without_timeout<T>(wait: impl FnOnce() -> T) -> T {
    set_alarm(0);
    let outcome = wait();
    set_alarm(TIMEOUT_SECONDS);
    outcome
}

fn set_alarm(seconds: u32) {
    // SAFETY: it takes a number and touches no memory. Neither std nor rustix offers it.
    unsafe { libc::alarm(seconds) };
}

/// signal-hook refuses SIGSEGV, and does not ask for the spare stack that an overflow needs.
fn catch(signals: &[c_int]) {
    // SAFETY: all zeros is a valid `sigaction`, each pointer is to a live local or is null, and `give_up`
    // makes only calls that are safe in a signal handler.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = give_up as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK;
        for &signal in signals {
            libc::sigaddset(&mut action.sa_mask, signal);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        // A signal that the client has blocked stays blocked in its children.
        libc::sigprocmask(libc::SIG_UNBLOCK, &action.sa_mask, std::ptr::null_mut());
    }
}

extern "C" fn give_up(signal: c_int) {
    let lacking = match signal {
        // A limit on file size is one more full disk, which the write then reports.
        libc::SIGXFSZ => return,
        libc::SIGALRM | libc::SIGXCPU => "time",
        _ => "memory or stack",
    };
    let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NONBLOCK | OFlags::NOCTTY;
    if let Some(log) = LOG.get() {
        let _ = rustix::fs::mkdir(log.folder.as_c_str(), Mode::RWXU);
        if let Ok(file) = rustix::fs::open(log.file.as_c_str(), flags, Mode::RUSR | Mode::WUSR) {
            let mut line = Cursor::new([0; 128]);
            let _ =
                writeln!(line, "{:.3} ERROR hook.abandoned error=\"it ran out of {lacking}\"", clock::now());
            let _ = rustix::io::write(file, &line.get_ref()[..line.position() as usize]);
        }
    }
    signal_hook::low_level::exit(0);
}
