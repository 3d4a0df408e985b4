//! A subscription's usage limit: when it is reset, and whether the client waits for that by itself.

use std::path::Path;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, civil};

use super::{session, settings_files, version};
use crate::clients::instance::{AfterLimit, Instance};
use crate::clients::json::{self, Fields};
use crate::clients::version::Version;
use crate::model::limit::Limit;
use crate::sys::clock;

const FIRST_TO_WAIT: Version = Version([2, 1, 234]);
/// It offers a menu in place of a longer wait.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
/// The transcript's line for a failure is stamped this close to its hook.
const SAME_FAILURE: Duration = Duration::from_secs(10);

pub fn after(agent: &Instance, limit: Limit) -> AfterLimit {
    if settings_files::value(agent.home, agent.cwd, "/autoContinueAtUsageLimit") == Some(false.into()) {
        return AfterLimit::MustStay;
    }
    let transcript = agent.session.and_then(|session| session::transcripts(agent.home, session).next());
    let wait = transcript.and_then(|file| last_wait(&json::tail(&file, 4 << 20)?));
    // A teammate has no session file to give a version, and never waits. A wait ends with its process.
    let can_wait = version::of(agent.process, agent.home).is_some_and(|version| version >= FIRST_TO_WAIT)
        && agent.process.start.wall() <= limit.hit_at;
    let had_menu = clock::between(limit.hit_at, limit.resets_at) > LONGEST_WAIT;
    match wait {
        Some(LimitWait::Cancelled) => AfterLimit::MustStay,
        _ if !can_wait => AfterLimit::Stays,
        // The menu offered to wait and continue, and a person has closed it otherwise.
        None if had_menu => AfterLimit::MustStay,
        Some(LimitWait::Set) | None => AfterLimit::Continues,
    }
}

enum LimitWait {
    Set,
    Cancelled,
}

/// The client's last notice of its wait for the reset, since the model last answered.
fn last_wait(transcript: &str) -> Option<LimitWait> {
    let is_answer =
        |line: &serde_json::Value| line["type"] == "assistant" && line["message"]["model"] != "<synthetic>";
    let since_answer = json::newest_first(transcript).take_while(|line| !is_answer(line));
    since_answer.filter(|line| line["type"] == "system").find_map(|line| match line.text("/content") {
        notice if notice.starts_with("Automatic continue cancelled") => Some(LimitWait::Cancelled),
        notice => notice.contains("continue automatically").then_some(LimitWait::Set),
    })
}

/// Only newer versions put the time in the transcript. All of them say it in words.
pub fn reset_time(hit_at: Timestamp, words: &str, transcript: Option<&Path>) -> Option<Timestamp> {
    let recorded = || {
        let tail = json::tail(transcript?, 1 << 18)?;
        let failure = json::newest_first(&tail).find(|line| line["isApiErrorMessage"] == true)?;
        let is_this_one = clock::between(failure.time("/timestamp")?, hit_at) < SAME_FAILURE;
        Timestamp::from_second(failure["quotaLimits"]["resetsAt"].as_i64().filter(|_| is_this_one)?).ok()
    };
    recorded().or_else(|| from_words(words, hit_at))
}

/// Reads `resets 3pm (Europe/Paris)` and `resets Jan 2, 8:19am (UTC)`. The seconds are cut off, so the end of
/// that minute is returned.
fn from_words(words: &str, hit_at: Timestamp) -> Option<Timestamp> {
    let (when, zone) = words.split_once("resets ")?.1.split_once(" (")?;
    let zone = TimeZone::get(zone.split_once(')')?.0).ok()?;
    let (day, time) = when.rsplit_once(' ').unwrap_or(("", when));
    let time = civil::Time::strptime(if time.contains(':') { "%I:%M%P" } else { "%I%P" }, time).ok()?;
    let day: Vec<&str> = day.split([' ', ',']).filter(|word| !word.is_empty()).take(2).collect();
    let is_named =
        |date: &civil::Date| day.is_empty() || date.strftime("%b %-d").to_string() == day.join(" ");
    let dates = zone.to_datetime(hit_at).date().series(1.day()).take(366).filter(is_named);
    let mut ends =
        dates.filter_map(|date| zone.to_timestamp(date.to_datetime(time)).ok()?.checked_add(1.minute()).ok());
    ends.find(|&end| end > hit_at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_in_words_is_the_end_of_the_next_such_minute() {
        let read =
            |words: &str| from_words(words, "2026-12-30T14:00:30Z".parse().unwrap()).map(|at| at.to_string());
        for (when, end) in [
            ("3pm", "2026-12-30T15:01:00Z"),
            ("2pm", "2026-12-30T14:01:00Z"),
            ("8:19am", "2026-12-31T08:20:00Z"),
            ("Jan 2, 12:05am", "2027-01-02T00:06:00Z"),
            ("Jan 2 at 9pm", "2027-01-02T21:01:00Z"),
        ] {
            assert_eq!(read(&format!("You've hit your limit · resets {when} (UTC)")).unwrap(), end);
        }
        assert_eq!(read("API Error: 429 too many requests"), None);
        assert_eq!(read("resets 3pm (Nowhere/Land)"), None);
    }
}
