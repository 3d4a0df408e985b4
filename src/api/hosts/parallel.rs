//! Asking several hosts at the same time.

/// Runs `each` for every item and `meanwhile` on this thread, all at the same time.
pub fn at_once<I: Sync, T: Send, U>(
    items: &[I],
    each: impl Fn(&I) -> T + Sync,
    meanwhile: impl FnOnce() -> U,
) -> (Vec<T>, U) {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| each(item))).collect();
        let own = meanwhile();
        let join = |thread: std::thread::ScopedJoinHandle<T>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        (threads.into_iter().map(join).collect(), own)
    })
}
