//! Process facts from libproc and sysinfo. No safe crate gives the start time finer than a second.

use std::ffi::{CStr, OsString, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::path::PathBuf;

use rustix::process::{Pid, Signal};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{Info, ProcessId, Tick};

pub fn now() -> Tick {
    Tick(jiff::Timestamp::now().as_microsecond() as u64)
}

/// Clients write a start time as local prose here, which is too coarse to tell processes apart.
pub fn started_as(_token: &str) -> Option<Tick> {
    None
}

/// Start times are absolute here, so they already differ between boots.
pub fn space_and_boot() -> (String, String) {
    let mut uuid = [0u8; 16];
    // SAFETY: the call writes 16 bytes. The host name will not do: it changes with the network.
    unsafe { libc::gethostuuid(uuid.as_mut_ptr(), &libc::timespec { tv_sec: 1, tv_nsec: 0 }) };
    (format!("{uuid:02x?}"), String::new())
}

/// # Safety
/// `T` must be the plain C struct that `flavor` fills.
unsafe fn pidinfo<T>(pid: u32, flavor: c_int) -> io::Result<T> {
    let (mut value, size) = (MaybeUninit::<T>::zeroed(), size_of::<T>() as c_int);
    // SAFETY: the buffer is `size` bytes long, and is only read once the call has filled all of it.
    unsafe {
        match libc::proc_pidinfo(pid as c_int, flavor, 0, value.as_mut_ptr().cast(), size) {
            filled if filled == size => Ok(value.assume_init()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// `Ok(None)` only if there is certainly no such process. A zombie counts as none.
pub fn stat(pid: u32) -> io::Result<Option<Info>> {
    // SAFETY: each flavor is paired with its struct.
    let (bsd, task) = unsafe {
        let bsd = pidinfo::<libc::proc_bsdinfo>(pid, libc::PROC_PIDTBSDINFO);
        (bsd, pidinfo::<libc::proc_taskinfo>(pid, libc::PROC_PIDTASKINFO))
    };
    let bsd = match bsd {
        Err(error) if error.raw_os_error() == Some(libc::ESRCH) => return Ok(None),
        other => other?,
    };
    let name = bsd.pbi_comm.map(|c| c as u8);
    let session = Pid::from_raw(pid as i32).and_then(|pid| rustix::process::getsid(Some(pid)).ok());
    Ok(Some(Info {
        pid,
        parent: bsd.pbi_ppid,
        group: bsd.pbi_pgid,
        session: session.map_or(0, |id| id.as_raw_pid() as u32),
        terminal: (bsd.e_tdev != u32::MAX).then_some(bsd.e_tdev.into()),
        foreground: (bsd.e_tpgid != 0).then_some(bsd.e_tpgid),
        start: Tick(bsd.pbi_start_tvsec * 1_000_000 + bsd.pbi_start_tvusec),
        name: CStr::from_bytes_until_nul(&name).map_or(String::new(), |n| n.to_string_lossy().into_owned()),
        memory: task.map_or(0, |task| task.pti_resident_size),
        suspended: bsd.pbi_status == libc::SSTOP,
        exit: (bsd.pbi_status == libc::SZOMB).then_some(bsd.pbi_xstatus as i32),
    }))
}

pub fn pids() -> Vec<u32> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing());
    system.processes().keys().map(|pid| pid.as_u32()).collect()
}

fn ask<T: Default>(pid: u32, kind: ProcessRefreshKind, read: impl FnOnce(&sysinfo::Process) -> T) -> T {
    let (pid, Ok(mut system)) = (sysinfo::Pid::from_u32(pid), System::new()) else { return T::default() };
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, kind);
    system.process(pid).map(read).unwrap_or_default()
}

fn strings(items: &[OsString]) -> Vec<String> {
    items.iter().filter(|item| !item.is_empty()).map(|item| item.to_string_lossy().into_owned()).collect()
}

pub fn argv(pid: u32) -> Vec<String> {
    ask(pid, ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always), |p| strings(p.cmd()))
}

pub fn environ(pid: u32) -> Vec<String> {
    ask(pid, ProcessRefreshKind::nothing().with_environ(UpdateKind::Always), |p| strings(p.environ()))
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    ask(pid, ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always), |p| p.cwd().map(PathBuf::from))
}

/// A terminal is a vnode, where a hook's input is a pipe or a socket.
pub fn stdin_is_terminal(pid: u32) -> bool {
    // SAFETY: this flavor fills as many `proc_fdinfo` as fit, lowest descriptor first.
    let first = unsafe { pidinfo::<libc::proc_fdinfo>(pid, libc::PROC_PIDLISTFDS) };
    first.is_ok_and(|fd| fd.proc_fd == 0 && fd.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32)
        && Info::of(pid).is_some_and(|info| info.terminal.is_some())
}

/// Not read here: callers have another way to the same answer.
pub fn open_files(_pid: u32) -> Vec<PathBuf> {
    Vec::new()
}

pub fn signal(process: &ProcessId, signal: Signal) -> io::Result<()> {
    if process.is_alive() {
        rustix::process::kill_process(process.raw()?, signal)?;
    }
    Ok(())
}
