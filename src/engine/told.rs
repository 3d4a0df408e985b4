//! What the user has been told on this host, so that nothing is told twice and `status` can say it again.
//!
//! The journal has what happened to agents. This has how far that was announced, and all that is about no agent.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::host::Announcement;
use crate::model::status::Notice;
use crate::observe::index::format_1;
use crate::sys::clock::{self, Monotonic};
use crate::sys::store::{self, DAY, Format, Place, Writing, log};

pub const MOST_ALERTS: usize = 100;
const MOST_NOTICES: usize = 10;
const NOTICE_SHOWN_FOR: Duration = Duration::from_secs(8 * 3600);
/// No pass of the queue takes this long, so whoever holds its lock by then has been suspended.
pub const LOCKED_OUT_AFTER: Duration = Duration::from_secs(5);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    /// The journal has been announced up to the event with this number.
    pub last_event: u64,
    /// When each usage limit that has been announced is reset.
    pub limits: Vec<Timestamp>,
    /// The messages that told the secretary of dialogs, and may have to be withdrawn.
    pub relayed: BTreeSet<String>,
    pub config_error: Option<String>,
    /// Why the last attempt to push failed, if it did.
    pub push_failure: Option<String>,
    /// When a drainer last found that the queue's lock is not being released.
    pub locked_out_at: Option<Monotonic>,
    /// The latest alerts, so that a machine which watches this one can give each of them once.
    pub alerts: Vec<Announcement>,
    notices: Vec<Notice>,
    /// False in formats 1 and 2, which kept all but the first two in files of their own.
    is_whole: bool,
}

pub const TOLD: Format<Told> = Format::json("announced", Place::Local("announced.json"), Writing::InPlace);

impl Told {
    pub fn load() -> Self {
        let mut told = TOLD.file().load().unwrap_or_default();
        told.gather();
        told
    }

    /// A failure is only logged, since it costs no more than a repeat.
    pub fn edit(mut change: impl FnMut(&mut Self)) {
        let edited = TOLD.file().edit(|told| {
            told.gather();
            change(told);
        });
        log::failure("state.failed", edited);
    }

    /// Takes in the files of formats 1 and 2.
    fn gather(&mut self) {
        fn field<T: serde::de::DeserializeOwned>(path: &std::path::Path, name: &str) -> Option<T> {
            let file: Value = store::load(path)?;
            serde_json::from_value(file.get(name).unwrap_or(&file).clone()).ok()
        }
        if !std::mem::replace(&mut self.is_whole, true) {
            let [notices, alerts, relayed, config_error, push_failure] = format_2_paths();
            self.notices = field(&notices, "notices").unwrap_or_default();
            self.alerts = field(&alerts, "alerts").unwrap_or_default();
            self.relayed = field(&relayed, "messages").or_else(format_1::relayed).unwrap_or_default();
            self.config_error = store::read_text(&config_error).unwrap_or_default();
            self.push_failure = store::read_text(&push_failure).unwrap_or_default();
        }
    }

    /// What the watcher did or found lately, for a user who was away when it was announced.
    pub fn notices(&self) -> Vec<Notice> {
        self.notices.iter().filter(|notice| clock::since(notice.at) < NOTICE_SHOWN_FOR).cloned().collect()
    }

    pub fn is_locked_out(&self) -> bool {
        self.locked_out_at.is_some_and(|at| at.elapsed() < LOCKED_OUT_AFTER)
    }
}

fn format_2_paths() -> [std::path::PathBuf; 5] {
    [
        store::private("notices.json"),
        store::local("alerts.json"),
        store::local("relayed.json"),
        store::local("config-error"),
        store::private("push-failed"),
    ]
}

/// Removes the files of earlier formats, once they have been taken in.
pub fn retire_old_files() -> anyhow::Result<()> {
    let old = format_2_paths();
    if old.iter().chain(&format_1::paths()).any(|path| path.exists()) {
        TOLD.file().edit(Told::gather)?;
    }
    old.iter().try_for_each(|path| store::remove(path))
}

pub fn add_notice(notice: &Notice) {
    Told::edit(|told| {
        told.notices.push(notice.clone());
        keep_last(&mut told.notices, MOST_NOTICES);
    });
}

pub fn add_alerts(new: &[Announcement]) {
    Told::edit(|told| {
        told.alerts.retain(|alert| clock::since(alert.at) < DAY);
        told.alerts.extend_from_slice(new);
        keep_last(&mut told.alerts, MOST_ALERTS);
    });
}

fn keep_last<T>(all: &mut Vec<T>, count: usize) {
    all.drain(..all.len().saturating_sub(count));
}
