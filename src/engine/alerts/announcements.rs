//! This machine's latest alerts, kept so that one which watches it over ssh can give each of them once.

use super::alert::Alert;
use crate::engine::told;
use crate::model::host::Announcement;
use crate::model::id::AgentId;
use crate::sys::{clock, text};

/// Those of another host are not passed on.
pub(super) fn add(alerts: &[Alert]) {
    let announce = |alert: &Alert| {
        let Alert { state, id, name, team, reason, title, audience, concern, .. } = alert.clone();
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
            concern,
        }
    };
    let new: Vec<Announcement> = alerts.iter().filter(|alert| alert.host.is_empty()).map(announce).collect();
    if !new.is_empty() {
        told::add_alerts(&new);
    }
}

impl Alert {
    /// It names no pane and no socket, which a user's command would hand to the tmux on this machine.
    pub fn of_host(host: &str, told: &Announcement) -> Self {
        Self {
            state: told.state,
            id: AgentId::parse(told.id.as_str()).unwrap_or_default(),
            name: text::line(&told.name, 200),
            team: text::line(&told.team, 200),
            host: host.into(),
            reason: text::line(&told.reason, 1000),
            title: format!("{host}: {}", text::line(&told.title, 1000)),
            audience: told.audience,
            concern: told.concern,
            ..Self::default()
        }
    }
}
