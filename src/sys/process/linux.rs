//! Process facts from `/proc`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use rustix::io::Errno;
use rustix::process::{PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};

use super::identity::{Info, ProcessId, Tick};

pub const PEER_OPTION: (i32, i32) = (libc::SOL_SOCKET, libc::SO_PEERCRED);

fn tick_micros() -> u64 {
    1_000_000 / rustix::param::clock_ticks_per_second()
}

pub fn now() -> Tick {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    let micros = now.tv_sec as u64 * 1_000_000 + now.tv_nsec as u64 / 1000;
    Tick(micros - micros % tick_micros())
}

/// The start that another program wrote down as `token`: here, the 22nd field of `stat`.
pub fn started_as(token: &str) -> Option<Tick> {
    token.parse::<u64>().ok()?.checked_mul(tick_micros()).map(Tick)
}

/// One `read`, where `fs::read` makes four calls: the hook and every scan come through here.
fn read_small(path: &str) -> io::Result<String> {
    let mut buffer = [0; 1024];
    let length = File::open(path)?.read(&mut buffer)?;
    Ok(String::from_utf8_lossy(&buffer[..length]).into_owned())
}

pub fn space_and_boot() -> (String, String) {
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    (
        space_of("/etc/machine-id".as_ref(), &namespace.to_string_lossy()),
        read_small("/proc/sys/kernel/random/boot_id").unwrap_or_default(),
    )
}

pub fn space_of(machine_id: &std::path::Path, namespace: &str) -> String {
    let host = read_small(&machine_id.to_string_lossy()).ok().filter(|id| !id.trim().is_empty());
    host.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned()) + namespace
}

/// The boot id is already part of every identity here.
pub fn boot_session() -> Option<u32> {
    None
}

/// `Ok(None)` only if there is certainly no such process.
pub fn stat(pid: u32) -> io::Result<Option<Info>> {
    match read_small(&format!("/proc/{pid}/stat")) {
        Ok(text) => parse_stat(pid, &text).map(Some).ok_or_else(|| io::ErrorKind::InvalidData.into()),
        Err(error) => match Errno::from_io_error(&error) {
            // With `hidepid`, a process that we may not trace is missing from `/proc` though it runs.
            Some(Errno::NOENT) if matches!(super::identity::probe(pid), Ok(()) | Err(Errno::PERM)) => {
                Err(error)
            }
            Some(Errno::NOENT | Errno::SRCH) if fs::exists("/proc/self")? => Ok(None),
            _ => Err(error),
        },
    }
}

fn parse_stat(pid: u32, text: &str) -> Option<Info> {
    // The name may itself hold spaces and brackets.
    let (head, tail) = text.rsplit_once(") ")?;
    let fields: Vec<&str> = tail.split_ascii_whitespace().collect();
    let field = |n: usize| fields.get(n - 3)?.parse::<i64>().ok();
    // A main thread that has ended shows as a zombie while the other threads run on, unless a kill is taking them all.
    let ended = matches!(*fields.first()?, "Z" | "X")
        && (field(20)? <= 1 || field(52).is_some_and(|status| status != 0));
    Some(Info {
        pid,
        parent: field(4)? as u32,
        group: field(5)? as u32,
        session: field(6)? as u32,
        terminal: Some(field(7)? as u64).filter(|&device| device != 0),
        foreground: u32::try_from(field(8)?).ok(),
        start: started_as(fields.get(22 - 3)?)?,
        name: head.split_once('(')?.1.to_owned(),
        memory: (field(24)? as u64).saturating_mul(rustix::param::page_size() as u64),
        cpu: std::time::Duration::from_micros(
            ((14..=17).filter_map(field).sum::<i64>() as u64).saturating_mul(tick_micros()),
        ),
        suspended: fields[0] == "T",
        exit: ended.then(|| field(52).unwrap_or(-1) as i32),
    })
}

pub fn pids() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

fn strings(pid: u32, file: &str) -> Option<Vec<String>> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(format!("/proc/{pid}/{file}")).ok()?.take(1 << 20).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
}

pub fn command_line(pid: u32) -> Vec<String> {
    strings(pid, "cmdline").unwrap_or_default()
}

pub fn environ(pid: u32) -> Option<Vec<String>> {
    strings(pid, "environ")
}

/// Whether it differs from `other` in its namespaces, its root, its user or its filters; or, with
/// `by_privileges`, in its right to gain those.
pub fn is_confined(pid: u32, other: u32, by_privileges: bool) -> bool {
    let limits = |pid: u32| {
        let links = ["ns/mnt", "ns/net", "ns/pid", "ns/user", "root"]
            .map(|name| fs::read_link(format!("/proc/{pid}/{name}")).ok());
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let is_limit = |line: &&str| {
            line.starts_with("Uid:")
                || line.starts_with("Seccomp:")
                || by_privileges && line.starts_with("NoNewPrivs:")
        };
        links
            .iter()
            .all(Option::is_some)
            .then(|| (links, status.lines().filter(is_limit).collect::<String>()))
    };
    limits(pid).zip(limits(other)).is_some_and(|(own, others)| own != others)
}

/// True if we are in a user namespace that it is not in, from which its folder and environment cannot be read.
pub fn is_out_of_sight(pid: u32) -> bool {
    let users = |who: &str| read_small(&format!("/proc/{who}/uid_map")).ok();
    users("self").zip(users(&pid.to_string())).is_some_and(|(own, its)| own != its)
}

pub fn executable(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub fn stdin_is_terminal(pid: u32) -> bool {
    let is_terminal =
        |path: PathBuf| path.starts_with("/dev/pts") || path.to_string_lossy().starts_with("/dev/tty");
    fs::read_link(format!("/proc/{pid}/fd/0")).is_ok_and(is_terminal)
}

pub fn open_files(pid: u32) -> Vec<PathBuf> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    entries.filter_map(|entry| fs::read_link(entry.path()).ok()).collect()
}

pub fn signal(process: &ProcessId, signal: Signal) -> io::Result<()> {
    // Open first and check second: the handle then cannot be to a later owner of the pid.
    let handle = pidfd_open(process.raw()?, PidfdFlags::empty());
    match handle {
        _ if !process.is_alive() => Ok(()),
        Ok(handle) => Ok(pidfd_send_signal(handle, signal)?),
        Err(_) => Ok(kill_process(process.raw()?, signal)?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_killed_process_is_gone_before_its_last_thread_and_one_whose_main_thread_left_is_not() {
        let zombie = |status| {
            format!("7 (a) Z 3 4 5 0 -1 0 0 0 0 0 0 0 0 0 20 0 9 0 900 0 2 {}{status}", "0 ".repeat(27))
        };
        assert_eq!([9, 0].map(|status| parse_stat(7, &zombie(status)).unwrap().exit), [Some(9), None]);
    }

    proptest::proptest! {
        #[test]
        fn no_name_shifts_the_fields(name in "[a-zZ() 0-9]{0,15}", junk in ".{0,80}") {
            let line = format!("7 ({name}) S 3 4 5 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 900 0 2");
            let info = parse_stat(7, &line).unwrap();
            assert_eq!((info.name, info.parent, info.group, info.session), (name, 3, 4, 5));
            assert_eq!((info.terminal, info.foreground, info.exit), (None, None, None));
            assert!(parse_stat(7, &junk).is_none());
        }
    }
}
