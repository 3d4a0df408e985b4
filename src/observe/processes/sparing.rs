//! Which of the processes that an agent started serve others too, and must outlive it.

use std::collections::HashSet;

use super::origin::{self, Origin};
use crate::clients;
use crate::model::process::NamedProcess;
use crate::sys::process::{self, Env, Info, Table, daemon, kind};
use crate::sys::tmux::PaneRef;

const DAEMON: &str = "a per-user daemon";
const SERVES_OTHERS: &str = "it runs a program that was started from another terminal";
const MAY_SERVE_OTHERS: &str = "it runs a program whose origin cannot be read";

pub struct Rules<'a> {
    pub pane: Option<&'a PaneRef>,
    /// The `spare` list of the configuration.
    pub spare: &'a [String],
    /// The agent, its launchers and its pane's first process, which nothing spares.
    pub targets: &'a [u32],
    /// What an earlier look spared stays spared.
    pub spared: &'a [NamedProcess],
}

/// Why a process is spared for the kind of program that it is.
pub fn by_kind(info: &Info, spare: &[String]) -> Option<&'static str> {
    let (argv, is_detached) = (process::argv(info.pid), info.is_detached());
    let is_app = || {
        let paths =
            [argv.first().cloned(), process::executable(info.pid).map(|path| path.display().to_string())];
        paths.iter().flatten().any(|path| daemon::is_desktop_app(path, &argv))
    };
    if let Some(why) = kind::shared(&info.name, &argv, spare) {
        Some(why)
    } else if clients::running(&argv).is_some_and(|client| client.is_daemon(&argv)) {
        Some("a client's daemon")
    } else if daemon::is_well_known(&info.name, &argv, is_detached) {
        Some(DAEMON)
    } else {
        (is_detached && is_app()).then_some("a desktop app")
    }
}

/// Divides `roots` and all below them into what goes with the agent, and what is newly spared.
/// Everything under a spared process stays too, even if it is one of the roots.
pub fn divide(mut roots: Vec<Info>, rules: &Rules, table: &Table) -> (Vec<Info>, Vec<NamedProcess>) {
    roots.extend(rules.spared.iter().filter_map(|named| named.process.info()));
    let all = table.descend(roots, |_| true);
    let pids: HashSet<u32> = all.iter().map(|info| info.pid).collect();
    let is_target = |info: &Info| rules.targets.contains(&info.pid);
    let is_orphan = |info: &Info| !pids.contains(&info.parent);
    let tops = all.iter().filter(|info| is_target(info) || is_orphan(info)).cloned().collect();
    let mut spared = Vec::new();
    let own = table.descend(tops, |info| {
        if is_target(info) {
            return true;
        }
        if rules.spared.iter().any(|named| named.process == info.id()) {
            return false;
        }
        // Asked at every look: a fork becomes a watcher or an ssh master only when it execs.
        let why = by_kind(info, rules.spare).or_else(|| by_use(info, is_orphan(info), rules, table));
        let Some(why) = why else { return true };
        spared.push(NamedProcess::because(info, why));
        if [DAEMON, SERVES_OTHERS, MAY_SERVE_OTHERS].contains(&why) {
            let is_agents = |job: &&Info| origin::of(&Env::of(job.pid), rules.pane) == Origin::ThisPane;
            let jobs = table.children(info.pid).iter().filter(is_agents);
            spared.extend(jobs.map(|job| NamedProcess::because(job, "it runs under a shared daemon")));
        }
        false
    });
    (own, spared)
}

/// Why a process is spared for where it, or what it runs, was started from.
fn by_use(info: &Info, is_orphan: bool, rules: &Rules, table: &Table) -> Option<&'static str> {
    let env = Env::of(info.pid);
    if is_orphan && origin::of(&env, rules.pane) == Origin::OtherPane {
        return Some("it was started from another pane");
    }
    // A shared process is judged on its own, and does not make a server of what started it.
    let is_plain = |job: &Info| !rules.targets.contains(&job.pid) && by_kind(job, rules.spare).is_none();
    let children = table.children(info.pid).to_vec();
    let is_detached = info.is_detached();
    let jobs = table.descend(children, |job| (is_detached || job.parent == info.pid) && is_plain(job));
    let verdict = |job: &Info| match Env::read(job.pid) {
        Some(job) => origin::is_from_elsewhere(&job, &env, rules.pane).then_some(SERVES_OTHERS),
        // A daemon gives each job a session, where a server's own helpers share one with it.
        None => {
            let is_job = is_orphan && job.session != info.session && !process::argv(job.pid).is_empty();
            is_job.then_some(MAY_SERVE_OTHERS)
        }
    };
    jobs.iter().find_map(verdict)
}
