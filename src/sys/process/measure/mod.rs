//! What a process does and holds: its work, its own memory, its ports, and who feeds its input.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use system::{
    bytes_moved, cpu_time, is_fed_by, listeners, machine_memory, own_memory, shared_out_memory,
};

/// The TCP ports that each process listens on. One with none is left out.
pub type Listeners = BTreeMap<u32, BTreeSet<u16>>;

#[derive(Clone, Copy, Default)]
pub struct MachineMemory {
    pub total: u64,
    pub available: u64,
}

/// What a process and its ended children have done so far.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub cpu: Duration,
    pub bytes: u64,
}

impl Effort {
    pub fn of(info: &super::Info) -> Self {
        Self { cpu: cpu_time(info), bytes: bytes_moved(info.pid) }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_port_is_listed_only_while_it_is_listened_on() {
        let (me, server) = (std::process::id(), TcpListener::bind("127.0.0.1:0").unwrap());
        let client = std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
        let ports = listeners(&[me]).remove(&me).unwrap();
        assert!(ports.contains(&server.local_addr().unwrap().port()));
        assert!(!ports.contains(&client.local_addr().unwrap().port()));
    }

    #[test]
    fn an_input_is_fed_only_by_who_holds_its_other_end_open() {
        let (pipe, socket) = (std::io::pipe().unwrap(), UnixStream::pair().unwrap());
        let ends: [(OwnedFd, OwnedFd); 2] =
            [(pipe.0.into(), pipe.1.into()), (socket.0.into(), socket.1.into())];
        for (theirs, ours) in ends {
            let mut child = Command::new("sleep")
                .arg("60")
                .stdin(Stdio::from(theirs))
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let (was_fed, by_stranger) =
                (is_fed_by(child.id(), std::process::id()), is_fed_by(child.id(), 1));
            drop(ours);
            let is_fed = is_fed_by(child.id(), std::process::id());
            child.kill().and_then(|()| child.wait()).unwrap();
            assert!(was_fed && !by_stranger && !is_fed);
        }
    }
}
