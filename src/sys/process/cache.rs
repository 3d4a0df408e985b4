//! One look at many agents asks about each process several times. Within it, the system is asked once.
//!
//! Only "alive" is remembered, which is the answer that closes nothing.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;

use super::identity::Info;
use super::system;

thread_local! {
    static SEEN: RefCell<Option<HashMap<u32, Info>>> = const { RefCell::new(None) };
}

/// Lasts until it is dropped. Nothing may wait for a process, or act on one, meanwhile.
#[must_use]
pub struct StatCache {
    is_outermost: bool,
}

impl StatCache {
    pub fn begin() -> Self {
        SEEN.with_borrow_mut(|seen| (Self { is_outermost: seen.is_none() }, seen.get_or_insert_default()).0)
    }
}

impl Drop for StatCache {
    fn drop(&mut self) {
        SEEN.with_borrow_mut(|seen| seen.take_if(|_| self.is_outermost));
    }
}

pub(super) fn stat(pid: u32) -> io::Result<Option<Info>> {
    SEEN.with_borrow_mut(|seen| {
        if let Some(info) = seen.as_ref().and_then(|seen| seen.get(&pid)) {
            return Ok(Some(info.clone()));
        }
        let info = system::stat(pid)?;
        if let (Some(seen), Some(info @ Info { exit: None, .. })) = (seen, &info) {
            seen.insert(pid, info.clone());
        }
        Ok(info)
    })
}

pub(super) fn forget(pid: u32) {
    SEEN.with_borrow_mut(|seen| seen.as_mut().and_then(|seen| seen.remove(&pid)));
}
