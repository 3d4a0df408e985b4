//! Finds hooks that never run. One false alarm teaches people to skip the report, so doubt means silence.

mod files;
pub mod ledger;
mod mention;
mod remembered;
pub mod repository;
mod runnable;
mod scope;
pub mod selftest;
mod source;
mod unwired;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use scope::Scope;

use crate::clients::settings::{HookRegistry, SettingsFault};
use crate::model::setup::{AuditReport, Exception, Finding, FindingKind};
use crate::sys::git::WorkTree;
use crate::sys::{paths, text};
use unwired::Scripts;

pub(super) use source::shell;

/// What `run` finds, without reading the scripts again while nothing has changed.
pub fn at_session_start(scope: &Scope, ledger: &[ledger::LedgerEntry]) -> Result<Vec<Finding>> {
    let registry = scope.registry()?;
    let mut findings =
        findings(scope, &remembered::unwired(scope, &registry.hooks, ledger), &registry, ledger);
    findings.retain(|finding| !ledger.iter().any(|entry| entry.silences(finding)));
    Ok(findings)
}

fn findings(
    scope: &Scope,
    unwired: &[PathBuf],
    registry: &HookRegistry,
    ledger: &[ledger::LedgerEntry],
) -> Vec<Finding> {
    let root = scope.at_root();
    let at_root = (scope.is_in_subfolder() && !unwired.is_empty()).then(|| root.registry().ok()).flatten();
    let at_root = at_root.map(|registry| Scripts::find(&root, &registry.hooks));
    let unwired_at_root = at_root.as_ref().map(|scripts| scripts.unwired(ledger));
    let finding = |path: &PathBuf| match &unwired_at_root {
        Some(at_root) if !at_root.contains(&path.as_path()) => Finding::new(
            FindingKind::Unwired,
            path,
            "the project's settings register it, but a session that starts in this subfolder does not read them",
            format!("start sessions in {}", paths::shown(&scope.project)),
        ),
        _ => unwired_finding(path),
    };
    let mut findings: Vec<Finding> = unwired.iter().map(finding).collect();
    for hook in registry.hooks.iter().filter(|hook| hook.is_hook) {
        findings.extend(runnable::check(hook, scope.context_of(hook)));
    }
    findings.extend(registry.bad_entries.iter().map(|entry| {
        let kind = match entry.fault {
            SettingsFault::BadMatcher => FindingKind::BadMatcher,
            SettingsFault::Malformed => FindingKind::Malformed,
            SettingsFault::UnknownEvent => FindingKind::UnknownEvent,
            SettingsFault::SwitchedOff => FindingKind::SwitchedOff,
        };
        Finding::new(kind, &entry.file, &entry.problem, &entry.fix)
    }));
    findings.extend(WorkTree::around(&scope.project).iter().flat_map(repository::check));
    findings.sort();
    findings.dedup();
    findings
}

pub fn run(scope: &Scope, ledger: &[ledger::LedgerEntry]) -> Result<AuditReport> {
    let registry = scope.registry()?;
    let scripts = Scripts::find(scope, &registry.hooks);
    let unwired: Vec<PathBuf> = scripts.unwired(ledger).into_iter().map(Path::to_owned).collect();
    let mut findings = findings(scope, &unwired, &registry, ledger);
    let exception = |entry: &ledger::LedgerEntry| {
        let unused = if entry.reason.is_empty() {
            Some("it has no reason, so it silences nothing")
        } else if findings.iter().any(|finding| entry.silences(finding)) {
            None
        } else if scripts.audited().any(|path| entry.names(path)) {
            Some("it no longer applies: the file is wired, or is no hook")
        } else if paths::expand_home(&entry.file).exists() {
            Some("the file is outside these folders")
        } else {
            Some("it no longer applies: there is no such file here")
        };
        Exception {
            file: entry.file.clone(),
            reason: entry.reason.clone(),
            by: entry.by.clone(),
            at: entry.at.clone(),
            kind: entry.kind,
            unused: unused.map(str::to_owned),
        }
    };
    let exceptions = ledger.iter().map(exception).collect();
    findings.retain(|finding| !ledger.iter().any(|entry| entry.silences(finding)));
    let hooks = registry.hooks.iter().filter(|hook| hook.is_hook).count();
    Ok(AuditReport { findings, exceptions, scripts: scripts.audited().count(), hooks })
}

fn unwired_finding(path: &Path) -> Finding {
    let word = text::word(&path.to_string_lossy());
    let fix =
        format!("wire it in the settings, or record why not: supervise audit ignore {word} --reason '...'");
    Finding::new(
        FindingKind::Unwired,
        path,
        "it looks like a hook, but nothing in force here registers or runs it",
        fix,
    )
}

/// The audited scripts whose paths end in `name`.
pub fn scripts_named(scope: &Scope, name: &str) -> Vec<PathBuf> {
    Scripts::find(scope, &[]).audited().filter(|path| path.ends_with(name)).map(Path::to_owned).collect()
}
