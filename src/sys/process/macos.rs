//! Process facts from sysctl, libproc and sysinfo. No safe crate gives the start time finer than a second.

use std::ffi::{c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::path::PathBuf;

use rustix::process::{Pid, Signal};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::identity::{Info, ProcessId, Tick};
use super::{kinfo, procargs};

pub const PEER_OPTION: (i32, i32) = (libc::SOL_LOCAL, libc::LOCAL_PEERPID);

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

/// The first eight digits of the boot's random id.
pub fn boot_session() -> Option<u32> {
    let mut uuid = [0u8; 64];
    let mut length = uuid.len();
    // SAFETY: no safe crate reads this value. The call writes at most `length` bytes.
    let status = unsafe {
        let name = c"kern.bootsessionuuid".as_ptr();
        libc::sysctlbyname(name, uuid.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0)
    };
    let digits = std::str::from_utf8(&uuid[..8]).ok().filter(|_| status == 0)?;
    u32::from_str_radix(digits, 16).ok()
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

/// `Ok(None)` only if there is certainly no such process.
///
/// Unlike `proc_pidinfo`, this `sysctl` answers for other users' processes and for zombies.
pub fn stat(pid: u32) -> io::Result<Option<Info>> {
    let Some(raw) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { return Ok(None) };
    let mut name = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, raw.as_raw_pid()];
    let (mut bytes, mut length) = ([0u8; kinfo::SIZE], kinfo::SIZE);
    // SAFETY: `name` holds four numbers, and the call writes at most `length` bytes.
    let status = unsafe {
        libc::sysctl(name.as_mut_ptr(), 4, bytes.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0)
    };
    if status != 0 {
        return Err(io::Error::last_os_error());
    }
    let Some(info) = kinfo::parse(pid, &bytes[..length.min(kinfo::SIZE)])? else { return Ok(None) };
    // SAFETY: the flavor is paired with its struct.
    let task = unsafe { pidinfo::<libc::proc_taskinfo>(pid, libc::PROC_PIDTASKINFO) };
    Ok(Some(Info {
        session: rustix::process::getsid(Some(raw)).map_or(0, |id| id.as_raw_pid() as u32),
        memory: task.map_or(0, |task| task.pti_resident_size),
        ..info
    }))
}

/// sysinfo lists nothing when the number of processes grows while it asks.
pub fn pids() -> Vec<u32> {
    // SAFETY: the call is told the buffer's size in bytes, and writes no more.
    kinfo::list_pids(|pids| unsafe {
        libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(pids) as c_int)
    })
}

pub(super) fn ask<T: Default>(
    pid: u32,
    kind: ProcessRefreshKind,
    read: impl FnOnce(&sysinfo::Process) -> T,
) -> T {
    let (pid, Ok(mut system)) = (sysinfo::Pid::from_u32(pid), System::new()) else { return T::default() };
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, kind);
    system.process(pid).map(read).unwrap_or_default()
}

/// sysinfo drops empty arguments, and takes a variable for an argument in place of each.
fn strings(pid: u32) -> Option<procargs::Strings> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, c_int::try_from(pid).ok()?];
    // The system's limit on arguments and environment together.
    let mut bytes = vec![0u8; 1 << 20];
    let mut length = bytes.len();
    // SAFETY: `name` holds three numbers, and the call writes at most `length` bytes.
    let status = unsafe {
        libc::sysctl(name.as_mut_ptr(), 3, bytes.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0)
    };
    procargs::parse(bytes.get(..length).filter(|_| status == 0)?)
}

pub fn command_line(pid: u32) -> Vec<String> {
    strings(pid).unwrap_or_default().arguments
}

/// The system withholds the environment of its own programs by leaving it out.
pub fn environ(pid: u32) -> Option<Vec<String>> {
    Some(strings(pid)?.environment).filter(|entries| !entries.is_empty())
}

/// Whether it is in a sandbox and `other` is not. `sandbox-exec` replaces itself, and so leaves no other trace.
pub fn is_confined(pid: u32, other: u32, _by_privileges: bool) -> bool {
    unsafe extern "C" {
        fn sandbox_check(pid: c_int, operation: *const c_char, filter: c_int, ...) -> c_int;
    }
    // SAFETY: libSystem exports this call, though no header declares it. With no operation it reads no more arguments.
    let is_sandboxed = |pid: u32| unsafe { sandbox_check(pid as c_int, std::ptr::null(), 0) } != 0;
    is_sandboxed(pid) && !is_sandboxed(other)
}

/// True if we are in a sandbox and it is not, so that we may be refused what we ask about it.
pub fn is_out_of_sight(pid: u32) -> bool {
    is_confined(std::process::id(), pid, false)
}

pub fn executable(pid: u32) -> Option<PathBuf> {
    ask(pid, ProcessRefreshKind::nothing().with_exe(UpdateKind::Always), |p| p.exe().map(PathBuf::from))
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

pub fn open_files(pid: u32) -> Vec<PathBuf> {
    /// The `libc` crate lacks it.
    const PROC_PIDFDVNODEPATHINFO: c_int = 2;
    let mut descriptors = vec![libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; 4096];
    // SAFETY: the call is told the buffer's size in bytes, and writes no more.
    let filled = unsafe {
        let size = size_of_val(&descriptors[..]) as c_int;
        libc::proc_pidinfo(pid as c_int, libc::PROC_PIDLISTFDS, 0, descriptors.as_mut_ptr().cast(), size)
    };
    descriptors.truncate(usize::try_from(filled).unwrap_or(0) / size_of::<libc::proc_fdinfo>());
    let path = |descriptor: &libc::proc_fdinfo| {
        let (mut bytes, size) = ([0u8; procargs::OPEN_FILE_SIZE], procargs::OPEN_FILE_SIZE as c_int);
        // SAFETY: as above.
        let filled = unsafe {
            libc::proc_pidfdinfo(
                pid as c_int,
                descriptor.proc_fd,
                PROC_PIDFDVNODEPATHINFO,
                bytes.as_mut_ptr().cast(),
                size,
            )
        };
        procargs::open_file(&bytes).filter(|_| filled == size)
    };
    descriptors
        .iter()
        .filter(|open| open.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32)
        .filter_map(path)
        .collect()
}

pub fn signal(process: &ProcessId, signal: Signal) -> io::Result<()> {
    if process.is_alive() {
        rustix::process::kill_process(process.raw()?, signal)?;
    }
    Ok(())
}

/// There are no pid namespaces here.
pub fn space_of(_machine_id: &std::path::Path, _namespace: &str) -> String {
    space_and_boot().0
}
