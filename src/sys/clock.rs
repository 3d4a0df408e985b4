//! Wall-clock time, for what is shown and what clients stamp. Deadlines use clocks that nobody can set.

use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

/// A stamp that is further ahead than this was made before the clock was set back.
const SKEW: Duration = Duration::from_secs(10);

/// Like an `Instant`, but it can be stored for another process on this machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Monotonic(u64);

impl Monotonic {
    pub fn now() -> Self {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        Self(now.tv_sec as u64 * 1000 + now.tv_nsec as u64 / 1_000_000)
    }

    /// A moment that lies ahead is from an earlier boot, and so at least as old as this boot.
    pub fn elapsed(self) -> Duration {
        let now = Self::now().0;
        Duration::from_millis(now.checked_sub(self.0).unwrap_or(now))
    }
}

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

/// Whether `span` has passed since `at`. If the clock has been set back since then, it counts as passed.
pub fn has_passed(span: Duration, at: Timestamp, now: Timestamp) -> bool {
    between(at, now) >= span || between(now, at) > SKEW
}

/// Whether `a` happened after `b`, even if the clock was set back between them. `None` is before everything.
pub fn is_after(a: Option<Timestamp>, b: Option<Timestamp>, now: Timestamp) -> bool {
    let order = |at: Timestamp| (between(now, at) <= SKEW, at);
    a.map(order) > b.map(order)
}

/// `15:40` in local time, with the date in front unless it is today's.
pub fn local(at: Timestamp) -> String {
    local_in(&TimeZone::system(), at, now())
}

fn local_in(zone: &TimeZone, at: Timestamp, now: Timestamp) -> String {
    let (at, today) = (zone.to_datetime(at), zone.to_datetime(now).date());
    at.strftime(if at.date() == today { "%H:%M" } else { "%b %-d %H:%M" }).to_string()
}

/// The moment that lies `span` back.
pub fn ago(span: Duration) -> Timestamp {
    now().checked_sub(span).unwrap_or(Timestamp::MIN)
}

/// Reads `500ms`, `2s`, `1m30s`, `3d` or a bare number of seconds.
pub fn parse_span(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let span = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text
            .parse::<Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .and_then(|span| span.try_into().ok()),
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
            (start.elapsed() / 16).clamp(Duration::from_micros(100), Duration::from_millis(100)),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_from_before_the_clock_was_set_back_is_the_older_one() {
        let [new, now, old] = [99, 100, 3000].map(|second| Timestamp::from_second(second).unwrap());
        assert!(is_after(Some(new), Some(old), now) && is_after(Some(old), None, now));
        assert!(
            has_passed(Duration::from_secs(5), old, now) && !has_passed(Duration::from_secs(5), new, now)
        );
    }

    #[test]
    fn a_time_is_shown_in_its_zone_and_with_its_date_on_any_other_day() {
        let (zone, now) = (TimeZone::fixed(jiff::tz::offset(2)), "2026-03-04T21:00:00Z".parse().unwrap());
        let shown = |at: &str| local_in(&zone, at.parse().unwrap(), now);
        assert_eq!([shown("2026-03-04T13:40:59Z"), shown("2026-03-04T22:05:00Z")], ["15:40", "Mar 5 00:05"]);
        assert_eq!(parse_span("2d"), Ok(Duration::from_secs(48 * 3600)));
    }

    proptest::proptest! {
        #[test]
        fn a_span_is_read_exactly_and_can_always_be_added(ms in 0..10_000_000u64, junk in "[0-9.e+smh -]{0,12}") {
            assert_eq!(parse_span(&format!("{ms}ms")), Ok(Duration::from_millis(ms)));
            assert!(Instant::now().checked_add(parse_span(&junk).unwrap_or_default()).is_some());
        }
    }
}
