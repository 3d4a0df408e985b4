//! Measures from `/proc`.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use super::{Listeners, MachineMemory};
use crate::sys::process::{Info, open_files};

/// The sum of the numbers that follow these names, each at the start of a line.
fn sum(file: &str, names: &[&str]) -> Option<u64> {
    let number = |line: &str| {
        let (name, rest) = line.split_once(':')?;
        names.contains(&name).then(|| rest.split_whitespace().next()?.parse::<u64>().ok())?
    };
    fs::read_to_string(file).ok()?.lines().filter_map(number).reduce(u64::saturating_add)
}

pub fn cpu_time(info: &Info) -> Duration {
    info.cpu
}

pub fn bytes_moved(pid: u32) -> u64 {
    sum(&format!("/proc/{pid}/io"), &["rchar", "wchar"]).unwrap_or(0)
}

/// Its memory that no file backs, and that its end would free. What it shares with a fork of its counts in full.
pub fn own_memory(pid: u32) -> u64 {
    sum(&format!("/proc/{pid}/status"), &["RssAnon", "VmSwap"]).unwrap_or(0) << 10
}

/// The same, with each shared page divided among its holders. This walks all of its pages.
pub fn shared_out_memory(pid: u32) -> u64 {
    let exact = sum(&format!("/proc/{pid}/smaps_rollup"), &["Pss_Anon", "SwapPss"]);
    exact.map_or_else(|| own_memory(pid), |kib| kib << 10)
}

pub fn machine_memory() -> MachineMemory {
    let bytes = |name| sum("/proc/meminfo", &[name]).unwrap_or(0) << 10;
    MachineMemory { total: bytes("MemTotal"), available: bytes("MemAvailable") }
}

fn socket_inode(link: &std::path::Path) -> Option<u32> {
    link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

/// By inode, the ports of the listening sockets in this process's network namespace.
fn listening(pid: u32) -> HashMap<u32, u16> {
    const LISTEN: &str = "0A";
    let entry = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTEN, _, _, _, _, _, inode, ..] => {
            Some((inode.parse().ok()?, u16::from_str_radix(local.rsplit(':').next()?, 16).ok()?))
        }
        _ => None,
    };
    let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/{pid}/net/{name}")));
    tables.iter().flatten().flat_map(|table| table.lines().filter_map(entry)).collect()
}

pub fn listeners(pids: &[u32]) -> Listeners {
    let (mut found, mut tables) = (Listeners::new(), HashMap::<Option<PathBuf>, _>::new());
    for &pid in pids {
        let sockets: Vec<u32> = open_files(pid).iter().filter_map(|link| socket_inode(link)).collect();
        if !sockets.is_empty() {
            let namespace = fs::read_link(format!("/proc/{pid}/ns/net")).ok();
            let table = tables.entry(namespace).or_insert_with(|| listening(pid));
            for port in sockets.iter().filter_map(|inode| table.get(inode)) {
                found.entry(pid).or_default().insert(*port);
            }
        }
    }
    found
}

/// Whether `feeder` holds the other end of this process's standard input, and can still write to it.
/// One whose output goes to a file answers nobody, and does not count.
pub fn is_fed_by(pid: u32, feeder: u32) -> bool {
    let Ok(input) = fs::read_link(format!("/proc/{pid}/fd/0")) else { return false };
    let is_channel =
        |output: PathBuf| socket_inode(&output).is_some() || output.to_string_lossy().starts_with("pipe:");
    if !fs::read_link(format!("/proc/{pid}/fd/1")).is_ok_and(is_channel) {
        return false;
    }
    let other_end = match socket_inode(&input) {
        Some(inode) => open_peer(inode).map(|peer| PathBuf::from(format!("socket:[{peer}]"))),
        None => Some(input).filter(|input| input.to_string_lossy().starts_with("pipe:")),
    };
    let is_it = |entry: fs::DirEntry| {
        // The link's own mode tells a pipe's writing end from its reading one.
        let can_write = || entry.metadata().is_ok_and(|link| !link.permissions().readonly());
        fs::read_link(entry.path()).ok() == other_end && can_write()
    };
    other_end.is_some()
        && fs::read_dir(format!("/proc/{feeder}/fd")).into_iter().flatten().flatten().any(is_it)
}

/// The inode at the other end of a Unix socket, unless either end has been shut down. See sock_diag(7).
fn open_peer(inode: u32) -> Option<u32> {
    const BY_FAMILY: u16 = 20;
    const SHOW_PEER: u32 = 4;
    const PEER: u16 = 2;
    const SHUTDOWN: u16 = 6;
    let mut request = [40u32.to_ne_bytes(), [0; 4], [0; 4], [0; 4], [libc::AF_UNIX as u8, 0, 0, 0]].concat();
    request[4..8].copy_from_slice(&[BY_FAMILY, libc::NLM_F_REQUEST as u16].map(u16::to_ne_bytes).concat());
    request.extend([u32::MAX, inode, SHOW_PEER, u32::MAX, u32::MAX].map(u32::to_ne_bytes).concat());
    let (kind, protocol) = (SocketType::DGRAM, Some(netlink::SOCK_DIAG));
    let socket =
        rustix::net::socket_with(AddressFamily::NETLINK, kind, SocketFlags::CLOEXEC, protocol).ok()?;
    rustix::net::send(&socket, &request, SendFlags::empty()).ok()?;
    let mut reply = [0u8; 256];
    let (length, _) = rustix::net::recv(&socket, &mut reply, RecvFlags::DONTWAIT).ok()?;
    // Two headers of 16 bytes come first. Each attribute that was asked for takes 8.
    let attributes = reply.get(32..length).filter(|_| reply[4..6] == BY_FAMILY.to_ne_bytes())?;
    let value = |kind: u16| -> Option<[u8; 4]> {
        attributes.chunks_exact(8).find(|each| each[2..4] == kind.to_ne_bytes())?[4..].try_into().ok()
    };
    (value(SHUTDOWN)?[0] == 0).then(|| value(PEER).map(u32::from_ne_bytes))?
}
