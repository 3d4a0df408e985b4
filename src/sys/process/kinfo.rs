//! What macOS's process calls return, read without making them, so that it is tested on every system.

use std::ffi::CStr;
use std::io;

use super::identity::{Info, Tick};

/// The size of `struct kinfo_proc` in `<sys/sysctl.h>` on 64-bit systems. The `libc` crate lacks it.
pub const SIZE: usize = 648;

// The offsets of its fields.
const START_SECONDS: usize = 0;
const START_MICROS: usize = 8;
const STATE: usize = 36;
const PID: usize = 40;
const NAME: usize = 243;
const WAIT_STATUS: usize = 280;
const PARENT: usize = 560;
const GROUP: usize = 564;
const TERMINAL: usize = 572;
const FOREGROUND: usize = 576;

const STOPPED: u8 = 4;
const ZOMBIE: u8 = 5;

/// Reads the answer to `KERN_PROC_PID`, which is empty if there is no such process.
/// It holds neither the session nor the memory, so those are left at zero.
pub fn parse(pid: u32, bytes: &[u8]) -> io::Result<Option<Info>> {
    if bytes.is_empty() {
        return Ok(None);
    }
    let bytes: &[u8; SIZE] = bytes.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
    let word = |at| u32::from_le_bytes(field(bytes, at));
    if word(PID) != pid {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let seconds = u64::from_le_bytes(field(bytes, START_SECONDS));
    let name: [u8; 17] = field(bytes, NAME);
    Ok(Some(Info {
        #[cfg(target_os = "linux")]
        cpu: std::time::Duration::ZERO,
        pid,
        parent: word(PARENT),
        group: word(GROUP),
        session: 0,
        terminal: (word(TERMINAL) != u32::MAX).then_some(word(TERMINAL).into()),
        foreground: (word(FOREGROUND) != 0).then_some(word(FOREGROUND)),
        start: Tick(seconds.saturating_mul(1_000_000).saturating_add(word(START_MICROS).into())),
        name: CStr::from_bytes_until_nul(&name).map_or(String::new(), |n| n.to_string_lossy().into_owned()),
        memory: 0,
        suspended: bytes[STATE] == STOPPED,
        exit: (bytes[STATE] == ZOMBIE).then(|| u16::from_le_bytes(field(bytes, WAIT_STATUS)).into()),
    }))
}

fn field<const N: usize>(bytes: &[u8; SIZE], at: usize) -> [u8; N] {
    std::array::from_fn(|n| bytes[at + n])
}

/// Has `fill` list the pids into ever larger buffers. A full buffer may have been too small.
/// `fill` returns how many it wrote. The list is empty if it fails.
pub fn list_pids(mut fill: impl FnMut(&mut [i32]) -> i32) -> Vec<u32> {
    for size in [1 << 11, 1 << 14, 1 << 17] {
        let mut pids = vec![0; size];
        match usize::try_from(fill(&mut pids)) {
            Ok(count) if count < size => {
                return pids[..count].iter().filter(|&&pid| pid > 0).map(|&pid| pid as u32).collect();
            }
            Ok(_) => {}
            Err(_) => break,
        }
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    use std::mem::{offset_of, size_of};

    use super::*;

    /// The C declarations, field for field, from which the compiler works out the offsets again.
    #[repr(C)]
    struct ExternProc {
        start: (i64, i32),
        vmspace_sigacts: [u64; 2],
        flag: i32,
        stat: u8,
        pid: i32,
        oppid_dupfd: [i32; 2],
        user_stack_exit_thread: [u64; 2],
        debugger_to_pctcpu: [i32; 5],
        wchan_wmesg: [u64; 2],
        swtime_slptime: [u32; 2],
        realtimer_rtime: [[i64; 2]; 3],
        ticks: [u64; 3],
        traceflag: i32,
        tracep: u64,
        siglist: i32,
        textvp: u64,
        holdcnt_to_sigcatch: [u32; 4],
        priority_usrpri_nice: [u8; 3],
        comm: [u8; 17],
        pgrp_addr: [u64; 2],
        xstat: u16,
        acflag: u16,
        ru: u64,
    }

    #[repr(C)]
    struct KinfoProc {
        process: ExternProc,
        paddr_sess: [u64; 2],
        pcred: [u64; 13],
        ucred: [u32; 19],
        vm: [u64; 8],
        ppid: i32,
        pgid: i32,
        jobc: i16,
        tdev: i32,
        tpgid: i32,
        tsess: u64,
        wmesg: [u8; 8],
        xsize: i32,
        xrssize_to_xswrss: [i16; 3],
        flag: i32,
        login: [u8; 12],
        spare: [i32; 4],
    }

    fn sudo(state: u8) -> Vec<u8> {
        let mut bytes = vec![0; size_of::<KinfoProc>()];
        let mut put = |at: usize, value: &[u8]| bytes[at..at + value.len()].copy_from_slice(value);
        put(0, &1_700_000_000u64.to_le_bytes());
        put(8, &250u32.to_le_bytes());
        put(offset_of!(ExternProc, stat), &[state]);
        put(offset_of!(ExternProc, pid), &[70]);
        put(offset_of!(ExternProc, comm), b"sudo");
        put(offset_of!(ExternProc, xstat), &[0, 3]);
        put(offset_of!(KinfoProc, ppid), &[60]);
        put(offset_of!(KinfoProc, pgid), &[70]);
        put(offset_of!(KinfoProc, tdev), &[9]);
        put(offset_of!(KinfoProc, tpgid), &[70]);
        bytes
    }

    #[test]
    fn a_process_a_zombie_no_process_and_a_strange_answer_are_told_apart() {
        let info = parse(70, &sudo(2)).unwrap().unwrap();
        assert!(info.holds_foreground() && !info.suspended && info.exit.is_none());
        assert_eq!((&*info.name, info.parent, info.terminal), ("sudo", 60, Some(9)));
        assert_eq!(info.start, Tick(1_700_000_000_000_250));
        assert!(parse(70, &sudo(4)).unwrap().unwrap().suspended);
        assert_eq!(parse(70, &sudo(5)).unwrap().unwrap().exit, Some(3 << 8));
        assert!(parse(70, &[]).unwrap().is_none());
        assert!(parse(71, &sudo(2)).is_err() && parse(70, &sudo(2)[..600]).is_err());
    }

    #[test]
    fn a_list_that_outgrows_its_buffer_is_asked_for_again() {
        let many = |buffer: &mut [i32]| {
            buffer.iter_mut().zip(1..=5000).map(|(slot, pid)| *slot = pid).count() as i32
        };
        assert_eq!(list_pids(many).len(), 5000);
        assert!(list_pids(|_| -1).is_empty());
    }
}
