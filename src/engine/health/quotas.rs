//! How much of each quota is used, and the one alert as it runs out.

use crate::engine::alerts::Alert;
use crate::engine::usage;
use crate::model::health::AccountQuota;
use crate::model::usage::Quota;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::sys::clock;

/// A vendor's reset drifts by less than this between two replies.
const SAME_RESET_SECONDS: i64 = 120;
const MOST_NAMED: usize = 3;

/// Each agent knows only its own last reply. Use grows within a window, so the highest figure is the newest.
pub fn note(known: &mut Vec<AccountQuota>, reported: Vec<(&Agent, Quota)>) {
    let now = clock::now();
    known.retain(|known| known.quota.holds_at(now));
    for (agent, quota) in reported.into_iter().filter(|(_, quota)| quota.holds_at(now)) {
        let home = agent.home.to_string_lossy().into_owned();
        let second = |quota: &Quota| quota.resets_at.map_or(0, |at| at.as_second());
        match known.iter_mut().find(|known| known.home == home && known.quota.window == quota.window) {
            None => known.push(AccountQuota { home, quota, is_told: false }),
            Some(known) => match second(&quota) - second(&known.quota) {
                SAME_RESET_SECONDS.. => *known = AccountQuota { home, quota, is_told: false },
                later if later > -SAME_RESET_SECONDS && quota.used_percent > known.quota.used_percent => {
                    known.quota = quota
                }
                _ => {}
            },
        }
    }
}

pub fn alerts(known: &mut [AccountQuota], snapshot: &Snapshot) -> Vec<Alert> {
    let alert = |AccountQuota { quota, is_told, .. }: &mut AccountQuota| {
        // At the limit itself, the agent that it stops has its own alert.
        if !quota.is_nearly_used() || std::mem::replace(is_told, true) || quota.used_percent >= 100.0 {
            return None;
        }
        let spenders = usage::report(snapshot, quota.began()).agents;
        let most = spenders.iter().filter(|agent| agent.client == quota.client).take(MOST_NAMED);
        let names: Vec<String> =
            most.map(|agent| format!("{} ({})", agent.full_name, agent.usage.summary())).collect();
        let by =
            if names.is_empty() { String::new() } else { format!("; most went to {}", names.join(", ")) };
        Some(Alert::pushed_notice(quota.describe() + &by))
    };
    known.iter_mut().filter_map(alert).collect()
}
