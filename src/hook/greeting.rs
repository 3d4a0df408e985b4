//! What a session is told when it starts. With nothing to tell, or on any doubt, it is told nothing.

use crate::clients::Client;
use crate::clients::greeting::SessionStart;
use crate::engine::config::Config;
use crate::engine::hook_records;
use crate::model::setup::{Finding, FindingKind};
use crate::observe::agent::Agent;
use crate::observe::snapshot::{self, Query};
use crate::setup::audit::{self, Scope, ledger};
use crate::sys::git::WorkTree;
use crate::sys::paths;
use crate::sys::process::Info;
use crate::sys::store::log::{self, log};

const MAX_FINDINGS_SHOWN: usize = 5;
const NOTE_FOR_MODEL: &str = "supervise has shown the user findings about hooks. Ask the user before you wire, \
    change or remove any hook: it may have been left out on purpose.";

/// The hook's output, if there is to be any.
pub fn compose(client: &dyn Client, payload: &serde_json::Value, agent: Option<&Info>) -> Option<String> {
    let greeting = client.greeting()?;
    let start = greeting.session_start(payload, agent)?;
    let is_first = agent
        .is_some_and(|agent| log::failure("hook.failed", hook_records::greet(&agent.id())) == Some(true));
    let (mut person, mut model) = (Vec::new(), Vec::new());
    // A resumed session is greeted only if its process is new.
    if !start.is_teammate && (start.is_new || is_first) && !start.is_duplicate {
        let mut scope = Scope::around(&start.project, &Config::load());
        scope.agent = agent.map(Info::id);
        let audit = log::failure(
            "audit.skipped",
            ledger::load().and_then(|ledger| audit::at_session_start(&scope, &ledger)),
        );
        let findings = audit.unwrap_or_default();
        person = summary(&findings);
        let is_about_hooks =
            |finding: &Finding| !matches!(finding.kind, FindingKind::StaleLock | FindingKind::Stashes);
        model.extend(findings.iter().any(is_about_hooks).then(|| NOTE_FOR_MODEL.to_owned()));
    }
    // A teammate had no say in where it works.
    if let Some(warning) =
        agent.filter(|_| is_first && !start.is_teammate).and_then(|agent| shared_tree_warning(agent, &start))
    {
        person.push(format!("supervise: {warning}"));
        model.push(format!(
            "supervise: {warning} Leave its changes alone, and do not stash, reset or switch branches."
        ));
    }
    (!person.is_empty()).then(|| greeting.response(&person.join("\n"), &model.join("\n")))
}

fn summary(findings: &[Finding]) -> Vec<String> {
    let line = |finding: &Finding| match finding.kind {
        FindingKind::Unwired => format!("  {}", finding.line()),
        _ => format!("  {} (fix: {})", finding.line(), finding.fix),
    };
    let mut lines: Vec<String> = findings.iter().take(MAX_FINDINGS_SHOWN).map(line).collect();
    if let Some(more @ 1..) = findings.len().checked_sub(MAX_FINDINGS_SHOWN) {
        lines.push(format!("  and {more} more: supervise audit"));
    }
    if findings.iter().any(|finding| finding.kind == FindingKind::Unwired) {
        lines.push(
            "Wire it in settings.json, or record why not: supervise audit ignore FILE --reason TEXT".into(),
        );
    }
    lines.splice(..0, (!findings.is_empty()).then(|| "supervise audit:".into()));
    lines
}

/// Names the agents of other teams that already work in this one's work tree.
fn shared_tree_warning(agent: &Info, start: &SessionStart) -> Option<String> {
    let tree = WorkTree::around(&start.project)?;
    crate::sys::tmux::use_short_timeout();
    let snapshot = snapshot::take(Query::default());
    let is_me = |me: &&Agent| me.process == Some(agent.id());
    let me = snapshot.agents.iter().find(is_me).filter(|me| !me.tree.shared_with.is_empty())?;
    let others: Vec<String> =
        me.tree.shared_with.iter().filter_map(|id| Some(snapshot.by_id(id)?.label())).collect();
    log!(
        WARN,
        "tree.shared",
        agent = me.label(),
        id = me.id,
        with = others.join(", "),
        tree = tree.root.display()
    );
    Some(format!(
        "another agent already works in the git work tree {}: {}. `supervise new --worktree` gives an agent its own.",
        paths::shown(&tree.root),
        others.join(", ")
    ))
}
