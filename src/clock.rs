//! Wall-clock time, for what is stored and shown. Deadlines use `Instant`, which counts time awake.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

/// Now, to the millisecond: the grain of the clients' own stamps, which ours are compared with.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

/// The time from `earlier` to `later`; zero if the clock was set back in between.
pub fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}

pub fn since(earlier: Timestamp) -> Duration {
    between(earlier, now())
}

/// Reads `500ms`, `2s`, `1m30s` or a bare number of seconds.
pub fn parse_span(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let span = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text.parse::<SignedDuration>().ok().and_then(|span| span.try_into().ok()),
    };
    // The cap keeps `Instant + span` from overflowing.
    span.map(|span| span.min(Duration::from_secs(u32::MAX.into())))
        .ok_or_else(|| format!("{text:?} is not a length of time such as \"500ms\", \"30s\" or \"2m\""))
}

/// Asks `test` until it has an answer or `limit` has passed, quickly at first.
pub fn poll<T>(limit: Duration, mut test: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let answer = test();
        if answer.is_some() || start.elapsed() >= limit {
            return answer;
        }
        std::thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_micros(100), Duration::from_millis(100)),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_span_is_read_exactly_and_can_always_be_added(ms in 0..10_000_000u64, junk in "[0-9.e+smh -]{0,12}") {
            assert_eq!(parse_span(&format!("{ms}ms")), Ok(Duration::from_millis(ms)));
            assert!(Instant::now().checked_add(parse_span(&junk).unwrap_or_default()).is_some());
        }
    }
}
