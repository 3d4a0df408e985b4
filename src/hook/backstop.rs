//! Ends a hook with status 0 when it runs out of time, memory or stack. It needs no thread and no child.

use std::alloc::System;
use std::ffi::{CString, c_int};
use std::io::Write;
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
    /// When the hook began.
    time: String,
}

static LOG: OnceLock<PreparedLog> = OnceLock::new();

pub fn arm() {
    let c_path = |path: &Path| CString::new(path.as_os_str().as_encoded_bytes());
    if let (Ok(folder), Ok(file)) = (c_path(store::home()), c_path(&log::path())) {
        let _ = LOG.set(PreparedLog { folder, file, time: format!("{:.3}", clock::now()) });
    }
    // The runtime prints its last words before it aborts, and some clients show them or act on them.
    if let Ok(null) = rustix::fs::open(c"/dev/null", OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty()) {
        let _ = rustix::stdio::dup2_stderr(null);
    }
    catch(&[libc::SIGALRM, libc::SIGXCPU, libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS]);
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
    let rest = match signal {
        libc::SIGALRM | libc::SIGXCPU => " ERROR hook.abandoned error=\"it ran out of time\"\n",
        _ => " ERROR hook.abandoned error=\"it ran out of memory or stack\"\n",
    };
    let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NONBLOCK | OFlags::NOCTTY;
    if let Some(log) = LOG.get() {
        let _ = rustix::fs::mkdir(log.folder.as_c_str(), Mode::RWXU);
        if let Ok(file) = rustix::fs::open(log.file.as_c_str(), flags, Mode::RUSR | Mode::WUSR) {
            let parts = [log.time.as_bytes(), rest.as_bytes()].map(std::io::IoSlice::new);
            let _ = std::fs::File::from(file).write_vectored(&parts);
        }
    }
    signal_hook::low_level::exit(0);
}
