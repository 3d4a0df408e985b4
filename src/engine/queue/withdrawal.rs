//! Taking back a prompt whose reply nobody waits for any more.

use anyhow::Result;

use super::Spool;
use super::progress::Flight;
use super::receipts::MessageEnd;
use super::spool::SpoolEntry;

/// How much could be taken back. No key is pressed for it afterwards, and it is not sent again.
#[derive(Clone, Copy, PartialEq)]
pub enum Withdrawal {
    Whole,
    /// It was pasted, and Enter was not pressed.
    LeftInBox,
    TooLate,
}

impl Spool {
    pub(super) fn withdraw(&self, entry: &SpoolEntry, flight: Option<&Flight>) -> Result<Withdrawal> {
        let (withdrawal, end) = match flight {
            _ if !self.in_flight().contains(entry) => (Withdrawal::Whole, MessageEnd::Withdrawn),
            Some(flight) if flight.is_typed && flight.enters == 0 => {
                (Withdrawal::LeftInBox, MessageEnd::Withdrawn)
            }
            _ => (Withdrawal::TooLate, MessageEnd::Dropped),
        };
        self.end(entry, end).map(|()| withdrawal)
    }
}
