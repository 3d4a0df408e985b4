//! When the page sent something.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

#[derive(Clone, Copy)]
pub struct Ticket(pub(super) Instant);

impl Ticket {
    pub fn check(self) -> Result<()> {
        ensure!(self.0.elapsed() < TICKET_LASTS, "it was held up on the way, and so was not done");
        Ok(())
    }
}

const TICKET_LASTS: Duration = Duration::from_secs(5);
