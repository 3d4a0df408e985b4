//! Taking back a prompt whose reply nobody waits for any more.

use anyhow::Result;

use super::Spool;
use super::pass::QueuePass;
use super::progress::Flight;
use super::receipts::{self, End};
use super::spool::Entry;

/// How much could be taken back. No key is pressed for it afterwards, and it is not sent again.
#[derive(Clone, Copy, PartialEq)]
pub enum Withdrawal {
    Whole,
    /// It was pasted, and Enter was not pressed.
    LeftInBox,
    TooLate,
}

impl Spool {
    pub(super) fn withdraw(&self, entry: &Entry, flight: Option<&Flight>) -> Result<Withdrawal> {
        let (withdrawal, end) = match flight {
            _ if !self.in_flight().contains(entry) => (Withdrawal::Whole, End::Withdrawn),
            Some(flight) if flight.is_typed && flight.enters == 0 => (Withdrawal::LeftInBox, End::Withdrawn),
            _ => (Withdrawal::TooLate, End::Dropped),
        };
        self.end(entry, end).map(|()| withdrawal)
    }
}

impl QueuePass<'_> {
    /// Withdraws this prompt if whoever asked it has been killed. True if it did.
    pub fn withdraw_abandoned(&mut self, prompt: Option<Entry>) -> Result<bool> {
        let is_abandoned = |entry: &Entry| receipts::asker(&entry.id).is_some_and(|asker| asker.is_gone());
        let Some(entry) = prompt.filter(|entry| is_abandoned(entry) && entry.path.exists()) else {
            return Ok(false);
        };
        self.progress.attempts.remove(&entry.id);
        self.spool.withdraw(&entry, self.progress.flight.as_ref()).map(|_| true)
    }
}
