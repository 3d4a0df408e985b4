//! Putting off Ctrl-Z until a moment that suits.

use std::mem::MaybeUninit;

/// While this lives, Ctrl-Z waits. Children that are started meanwhile ignore it for good.
///
/// A handler would not do. Ctrl-Z would still stop a child, and one that has yet to exec holds its parent forever.
pub struct Unsuspendable(());

impl Unsuspendable {
    pub fn begin() -> Self {
        mask(libc::SIG_BLOCK);
        Self(())
    }
}

impl Drop for Unsuspendable {
    fn drop(&mut self) {
        mask(libc::SIG_UNBLOCK);
    }
}

fn mask(how: libc::c_int) {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before it is read. Neither std nor rustix offers signal masks.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGTSTP);
        libc::pthread_sigmask(how, set.as_ptr(), std::ptr::null_mut());
    }
}
