//! Pushes that no server has taken yet. Each is a file, so the next watcher goes on where the last one left off.
//!
//! A file is written before the first attempt and removed after the last. A crash in between repeats the push.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ntfy::{self, Content, PushFailure, Retry};
use crate::engine::config;
use crate::engine::told::{self, Told};
use crate::model::status::{Notice, NoticeCause};
use crate::sys::store::log::log;
use crate::sys::store::{self, Format, Lock, Place, Writing};
use crate::sys::{clock, text};

/// News that is older than this is of no more use.
const KEPT_FOR: Duration = Duration::from_secs(3600);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// This ends the attempts even if the clock is set back.
const MOST_ATTEMPTS: u32 = 70;
/// Each attempt that got no answer may have reached the phone.
const MOST_UNANSWERED: u32 = 3;

#[derive(Serialize, Deserialize)]
pub struct Push {
    #[serde(flatten)]
    content: Content,
    queued_at: Timestamp,
    attempts: u32,
    unanswered: u32,
    /// The last attempt, and the pause that follows it.
    tried_at: Timestamp,
    pause_seconds: u64,
    /// The server asked for that pause, so it holds for every push.
    pause_is_asked: bool,
}

pub const PUSHES: Format<Push, str> = Format::json("push", Place::Shared("pushes/*.json"), Writing::Replaced);

impl Push {
    fn new(content: Content, now: Timestamp) -> Self {
        Self {
            content,
            queued_at: now,
            attempts: 0,
            unanswered: 0,
            tried_at: now,
            pause_seconds: 0,
            pause_is_asked: false,
        }
    }

    /// What is left of its pause. A clock that was set back ends it.
    fn pause_left(&self, now: Timestamp) -> Duration {
        let pause = if now < self.tried_at { 0 } else { self.pause_seconds };
        Duration::from_secs(pause).saturating_sub(clock::between(self.tried_at, now))
    }

    /// The push as it is to be tried again, or `None` if it is given up.
    fn after_failure(&self, retry: Retry, now: Timestamp) -> Option<Self> {
        let attempts = self.attempts.saturating_add(1);
        let unanswered = self.unanswered.saturating_add((retry == Retry::Unanswered).into());
        let asked = if let Retry::Later(asked) = retry { asked } else { None };
        let backoff = Duration::from_secs(2u64.saturating_pow(attempts)).min(LONGEST_PAUSE);
        let pause = asked.map_or(backoff, |asked| asked.saturating_add(Duration::from_secs(1)));
        let is_in_time = clock::between(self.queued_at, now).saturating_add(pause) <= KEPT_FOR;
        let goes_on = retry != Retry::Never && attempts < MOST_ATTEMPTS && unanswered < MOST_UNANSWERED;
        (goes_on && is_in_time).then(|| Self {
            queued_at: self.queued_at,
            attempts,
            unanswered,
            pause_seconds: pause.as_secs(),
            pause_is_asked: asked.is_some(),
            ..Self::new(self.content.clone(), now)
        })
    }
}

/// Oldest first. A file of another version is left alone.
fn load() -> Vec<(PathBuf, Push)> {
    let pushes = PUSHES.entries().map(|(key, push)| (PUSHES.at(&key).path, push));
    let mut pushes: Vec<_> = pushes.collect();
    pushes.sort_by_key(|(_, push)| push.queued_at);
    pushes
}

/// The push that is to go next, and how long it has yet to wait.
fn next(pushes: Vec<(PathBuf, Push)>, now: Timestamp) -> Option<(Duration, PathBuf, Push)> {
    let asked = pushes.iter().filter(|(_, push)| push.pause_is_asked).map(|(_, push)| push.pause_left(now));
    let asked = asked.max().unwrap_or_default();
    let waits = pushes.into_iter().map(|(path, push)| (push.pause_left(now).max(asked), path, push));
    waits.min_by_key(|(wait, ..)| *wait)
}

pub fn count() -> usize {
    load().len()
}

/// How long until a push is due; `None` if none waits.
pub fn due_in() -> Option<Duration> {
    next(load(), clock::now()).map(|(wait, ..)| wait)
}

pub(super) fn add(content: Content) -> Result<()> {
    PUSHES.at(&text::random(6)).save(&Push::new(content, clock::now()))
}

/// Makes one attempt, and notes how it went.
pub(super) fn push(config: &config::Alerts, content: &Content) -> Result<(), PushFailure> {
    let pushed = ntfy::push(config, content);
    let failure = pushed.as_ref().err().map(ToString::to_string);
    // A state folder that was removed meanwhile must not come back.
    if store::private("").exists() && Told::load().push_failure != failure {
        Told::edit(|told| told.push_failure = failure.clone());
    }
    pushed
}

/// Sends what is due until one fails or `limit` has passed. It does nothing while another sender is at work.
pub(super) fn send_due(config: &config::Alerts, limit: Duration) -> Result<()> {
    let began = Instant::now();
    let send = || {
        while let Some((Duration::ZERO, path, push)) = next(load(), clock::now()) {
            if config.ntfy_url.is_empty() {
                store::remove(&path)?;
            } else if clock::since(push.queued_at) > KEPT_FOR {
                give_up(&path, &push, "it could not be sent within an hour")?;
            } else if let Err(failure) = self::push(config, &push.content) {
                return note_failure(&path, &push, failure);
            } else {
                store::remove(&path)?;
            }
            if began.elapsed() > limit {
                break;
            }
        }
        Ok(())
    };
    Lock::open("push")?.hold(Duration::ZERO, send)?.unwrap_or(Ok(()))
}

fn note_failure(path: &Path, push: &Push, failure: PushFailure) -> Result<()> {
    // The state folder was removed meanwhile, and must not come back.
    if !path.exists() {
        return Ok(());
    }
    let Some(again) = push.after_failure(failure.retry, clock::now()) else {
        give_up(path, push, &failure.to_string())?;
        return Err(failure.into());
    };
    // With its pause unrecorded, as on a full disk, it would be sent again without end.
    if let Err(error) = PUSHES.open(path.into()).save(&again) {
        give_up(path, push, &format!("{failure}, and {error:#}"))?;
        return Err(failure.into());
    }
    Err(failure).context(format!("the next attempt is in {}s", again.pause_seconds))
}

fn give_up(path: &Path, push: &Push, why: &str) -> Result<()> {
    store::remove(path)?;
    log!(WARN, "alert.dropped", channel = "ntfy", text = push.content.title, error = why);
    told::add_notice(&Notice::new(
        &format!("\"{}\" was not pushed: {why}; try `supervise doctor --test-alerts`", push.content.title),
        Some(NoticeCause::PushesFail),
    ));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pauses of a push that always fails in this way.
    fn pauses(retry: Retry) -> Vec<u64> {
        let again =
            |push: &Push| push.after_failure(retry, push.tried_at + Duration::from_secs(push.pause_seconds));
        let first = Push::new(Content::default(), Timestamp::UNIX_EPOCH);
        std::iter::successors(Some(first), again).skip(1).map(|push| push.pause_seconds).collect()
    }

    #[test]
    fn attempts_slow_down_and_end() {
        let offline = pauses(Retry::Later(None));
        assert_eq!(offline[..7], [2, 4, 8, 16, 32, 60, 60]);
        assert!((3500..=3600).contains(&offline.iter().sum::<u64>()));
        assert_eq!(pauses(Retry::Later(Some(Duration::from_secs(1500)))), [1501, 1501]);
        assert_eq!(pauses(Retry::Unanswered), [2, 4]);
        assert!(pauses(Retry::Never).is_empty() && pauses(Retry::Later(Some(Duration::MAX))).is_empty());
    }

    #[test]
    fn only_a_pause_that_the_server_asked_for_holds_up_a_new_push() {
        let now = clock::now();
        let titled = |title: &str| Content { title: title.into(), ..Content::default() };
        let wait = |asked| {
            let failed = Push::new(titled("old"), now).after_failure(Retry::Later(asked), now).unwrap();
            let pushes = [failed, Push::new(titled("new"), now)].map(|push| (PathBuf::new(), push));
            next(pushes.into(), now).unwrap().0.as_secs()
        };
        assert_eq!((wait(None), wait(Some(Duration::from_secs(30)))), (0, 31));
    }
}
