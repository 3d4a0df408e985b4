//! This machine's latest alerts, kept so that one which watches it over ssh can give each of them once.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Alert;
use crate::model::host::Announcement;
use crate::sys::store::{self, log};
use crate::sys::{clock, text};

pub const MOST: usize = 100;
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

#[derive(Default, Serialize, Deserialize)]
struct Latest {
    alerts: Vec<Announcement>,
}

impl store::Format for Latest {}

fn path() -> PathBuf {
    store::local("alerts.json")
}

pub fn latest() -> Vec<Announcement> {
    store::read_slot::<Latest>(&path()).unwrap_or_default().alerts
}

/// Those of another host are not passed on.
pub(super) fn add(alerts: &[Alert]) {
    let announce = |alert: &Alert| {
        let Alert { state, id, name, team, reason, title, audience, .. } = alert.clone();
        let reason = text::line(&reason, 1000);
        Announcement {
            key: text::random(8),
            at: clock::now(),
            state,
            id,
            name,
            team,
            reason,
            title,
            audience,
        }
    };
    let new: Vec<Announcement> = alerts.iter().filter(|alert| alert.host.is_empty()).map(announce).collect();
    let add = |old: Option<Latest>| {
        let mut alerts = [old.unwrap_or_default().alerts, new.clone()].concat();
        alerts.retain(|alert| clock::since(alert.at) < KEPT_FOR);
        Latest { alerts: alerts.split_off(alerts.len().saturating_sub(MOST)) }
    };
    if !new.is_empty() {
        log::failure("state.failed", store::update_slot(&path(), add));
    }
}

impl Alert {
    /// It names no pane and no socket, which a user's command would hand to the tmux on this machine.
    pub fn of_host(host: &str, told: &Announcement) -> Self {
        Self {
            state: told.state,
            id: told.id.chars().filter(char::is_ascii_alphanumeric).take(32).collect(),
            name: text::line(&told.name, 200),
            team: text::line(&told.team, 200),
            host: host.into(),
            reason: text::line(&told.reason, 1000),
            title: format!("{host}: {}", text::line(&told.title, 1000)),
            audience: told.audience,
            ..Self::default()
        }
    }
}
