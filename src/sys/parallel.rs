//! Work that waits for other programs or hosts, done side by side.

use std::sync::atomic::{AtomicUsize, Ordering};

/// The results, in the order of `items`. It runs no more at a time than the cores can take.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (next, cores) = (AtomicUsize::new(0), std::thread::available_parallelism().map_or(1, usize::from));
    let worker = |_: &T| {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        turns.map_while(|n| Some((n, work(items.get(n)?)))).collect::<Vec<_>>()
    };
    let (shares, ()) = at_once(&items[..items.len().min(cores + 1)], worker, || ());
    let mut results: Vec<(usize, R)> = shares.into_iter().flatten().collect();
    results.sort_by_key(|(n, _)| *n);
    results.into_iter().map(|(_, result)| result).collect()
}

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
