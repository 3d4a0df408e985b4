//! `supervise doctor`: looks at every part, and says how to mend what is wrong. It mends nothing itself.

mod setup;
mod work;

use serde::Serialize;

use crate::engine::config::Config;
use crate::engine::sync;
use crate::observe::snapshot::Query;
use crate::sys::text;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// Worth knowing, and perhaps just as the user wants it.
    Note,
    Problem,
}

#[derive(Serialize)]
pub struct Check {
    pub topic: &'static str,
    pub verdict: Verdict,
    pub text: String,
    pub fix: Option<String>,
}

impl Check {
    fn ok(topic: &'static str, text: impl AsRef<str>) -> Self {
        let text = text.as_ref().split("\nhint").next().unwrap_or_default();
        Self { topic, verdict: Verdict::Ok, text: text::line(text, 2000), fix: None }
    }

    fn note(topic: &'static str, text: impl AsRef<str>) -> Self {
        Self { verdict: Verdict::Note, ..Self::ok(topic, text) }
    }

    fn problem(topic: &'static str, text: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self { verdict: Verdict::Problem, ..Self::ok(topic, text).fix(fix) }
    }

    fn fix(self, fix: impl AsRef<str>) -> Self {
        Self { fix: Some(text::line(fix.as_ref(), 5000)), ..self }
    }
}

/// `found`, or one line to say that all is well if there is nothing in it.
fn or_ok(found: Vec<Check>, topic: &'static str, text: impl AsRef<str>) -> Vec<Check> {
    if found.is_empty() { vec![Check::ok(topic, text)] } else { found }
}

pub fn examine(test_alerts: bool) -> Vec<Check> {
    // Before the refresh, which would set a damaged file aside.
    let state = setup::state_files();
    let (snapshot, config) = (sync::refresh(Query { all_servers: true, ..Query::default() }), Config::load());
    let here = std::env::current_dir().unwrap_or_default();
    let parts = [
        setup::tmux(&snapshot),
        setup::clients(&snapshot, &here),
        setup::sandbox(),
        work::watcher(&snapshot),
        state,
        setup::configuration(&config),
        work::queue(&snapshot, &config),
        setup::alerts(&snapshot, &config, test_alerts),
        work::orphans(&snapshot),
        work::audit(&snapshot, &config, &here),
        work::shared_trees(&snapshot),
    ];
    parts.into_iter().flatten().collect()
}
