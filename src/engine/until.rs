//! Taking snapshots until something holds.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::sync;
use crate::observe::snapshot::{Query, Snapshot};

const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// For as long as it takes.
pub const NO_LIMIT: Duration = Duration::MAX;
/// After the usual pause, which grows with the time that has passed.
pub const USUAL: Duration = Duration::MAX;

/// Gives `test` one snapshot from `look` after another, until it breaks or `limit` has passed.
/// It goes on with the longest pause that it can bear.
pub fn paced<T>(
    limit: Duration,
    mut look: impl FnMut() -> Snapshot,
    mut test: impl FnMut(&Snapshot) -> ControlFlow<T, Duration>,
) -> Option<T> {
    let began = Instant::now();
    loop {
        match test(&look()) {
            ControlFlow::Break(answer) => return Some(answer),
            ControlFlow::Continue(_) if began.elapsed() >= limit => return None,
            ControlFlow::Continue(longest) => {
                let usual = (began.elapsed() / 16).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                std::thread::sleep(usual.min(longest).min(limit.saturating_sub(began.elapsed())));
            }
        }
    }
}

/// The same for an ordinary look, at the usual pace.
pub fn until<T>(limit: Duration, mut test: impl FnMut(&Snapshot) -> Option<T>) -> Option<T> {
    let test = |snapshot: &Snapshot| test(snapshot).map_or(ControlFlow::Continue(USUAL), ControlFlow::Break);
    paced(limit, || sync::refresh(Query::default()), test)
}
