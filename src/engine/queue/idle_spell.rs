//! Whether an idle receiver has read its inbox.

use std::io::ErrorKind;
use std::time::Instant;

use super::delivery::LATER;
use crate::clients::inbox::Probe;
use crate::observe::agent::Agent;

/// Probes go a second apart. After this many answers, a client has had time to write down what it read.
const ENOUGH_PROBES: u32 = 3;

/// A spell in which the receiver has been idle with messages in flight.
pub struct IdleSpell {
    pub since: Instant,
    /// The probe that is out, if any, and when the last was sent.
    probe: Option<Probe>,
    probed: Instant,
    answers: u32,
}

impl IdleSpell {
    pub fn begin() -> Self {
        Self { since: Instant::now(), probe: None, probed: Instant::now(), answers: 0 }
    }

    /// Keeps one probe out at a time, so that a client that is not reading gets no pile of them.
    pub fn has_read_inbox(&mut self, agent: &Agent) -> bool {
        self.answers += u32::from(self.probe.take_if(|probe| probe.is_answered()).is_some());
        if self.probe.is_none() && self.answers < ENOUGH_PROBES && self.probed.elapsed() >= LATER {
            self.probed = Instant::now();
            let socket = agent.instance().and_then(|instance| agent.client.inbox()?.socket(&instance));
            match socket.ok_or(ErrorKind::NotFound.into()).and_then(|socket| Probe::send(&socket)) {
                Ok(probe) => self.probe = Some(probe),
                // What was unread has gone with the socket.
                Err(error) if error.kind() == ErrorKind::NotFound && !agent.is_suspended() => {
                    self.answers += 1
                }
                Err(_) => {}
            }
        }
        self.answers >= ENOUGH_PROBES
    }
}
