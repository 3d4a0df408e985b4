//! Measures from libproc and sysinfo. Sockets are left to `lsof`, since no header for their structures is in `libc`.

use std::mem::MaybeUninit;
use std::process::Command;
use std::time::Duration;

use sysinfo::ProcessRefreshKind;

use super::{Listeners, MachineMemory};
use crate::sys::process::{self, Info, system};

fn usage(pid: u32) -> Option<libc::rusage_info_v2> {
    let mut usage = MaybeUninit::<libc::rusage_info_v2>::zeroed();
    // SAFETY: the flavor is paired with its struct, of which all zeros is a valid value too.
    unsafe {
        let status =
            libc::proc_pid_rusage(pid.try_into().ok()?, libc::RUSAGE_INFO_V2, usage.as_mut_ptr().cast());
        (status == 0).then(|| usage.assume_init())
    }
}

pub fn cpu_time(info: &Info) -> Duration {
    let kind = ProcessRefreshKind::nothing().with_cpu();
    Duration::from_millis(system::ask(info.pid, kind, sysinfo::Process::accumulated_cpu_time))
}

/// Only what reaches a disk is counted here.
pub fn bytes_moved(pid: u32) -> u64 {
    usage(pid).map_or(0, |usage| usage.ri_diskio_bytesread.saturating_add(usage.ri_diskio_byteswritten))
}

/// What Activity Monitor shows.
pub fn own_memory(pid: u32) -> u64 {
    usage(pid).map_or(0, |usage| usage.ri_phys_footprint)
}

pub fn shared_out_memory(pid: u32) -> u64 {
    own_memory(pid)
}

pub fn machine_memory() -> MachineMemory {
    let Ok(mut system) = sysinfo::System::new() else { return MachineMemory::default() };
    system.refresh_memory();
    MachineMemory { total: system.total_memory(), available: system.available_memory() }
}

/// A field to a line, each with its letter in front.
fn lsof(pids: &[u32], arguments: &[&str]) -> String {
    let pids: Vec<String> = pids.iter().map(u32::to_string).collect();
    let mut command = Command::new("/usr/sbin/lsof");
    command.args(["-nPbw", "-a", "-p", &pids.join(",")]).args(arguments);
    process::run(&mut command, b"", Duration::from_secs(2)).map(|ran| ran.stdout).unwrap_or_default()
}

pub fn listeners(pids: &[u32]) -> Listeners {
    let (mut found, mut pid) = (Listeners::new(), 0);
    let listing =
        if pids.is_empty() { String::new() } else { lsof(pids, &["-iTCP", "-sTCP:LISTEN", "-Fpn"]) };
    for line in listing.lines() {
        if let Some(number) = line.strip_prefix('p') {
            pid = number.parse().unwrap_or(0);
        } else if let Some(port) = line.rsplit_once(':').and_then(|(_, port)| port.parse().ok()) {
            found.entry(pid).or_default().insert(port);
        }
    }
    found
}

/// Whether `feeder` holds the other end of this process's standard input. Each end names the other's address.
pub fn is_fed_by(pid: u32, feeder: u32) -> bool {
    let input = lsof(&[pid], &["-d0,1", "-Fn"]);
    let other_end = match Vec::from_iter(input.lines().filter_map(|line| line.strip_prefix("n->0x")))[..] {
        [of_input, _] => Some(of_input),
        _ => None,
    };
    other_end.is_some_and(|end| {
        lsof(&[feeder], &["-Fd"]).lines().any(|line| line.strip_prefix("d0x") == Some(end))
    })
}
