//! Auditing hooks, and recording exceptions. Both start from the current folder, so they are no requests to a host.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::context::Listener;
use crate::engine::config::Config;
use crate::model::outcome::Progress;
use crate::model::report::PathText;
use crate::model::setup::{Audited, Finding, FindingKind, Ignored, SelfTestCase};
use crate::observe::caller::Asker;
use crate::observe::snapshot::{self, Query};
use crate::setup::audit::{self, Scope, ledger, selftest};
use crate::sys::paths;
use crate::sys::refusal::refusal;
use crate::sys::store::log::log;

/// Audits these folders, or with none the user's, the project's and the configured ones.
pub fn run(folders: &[PathBuf], listener: Listener) -> Result<Audited> {
    let here = current_folder()?;
    let config = load_config(listener);
    let folders: Vec<PathBuf> =
        folders.iter().map(|folder| here.join(folder).components().collect()).collect();
    for folder in &folders {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    }
    let mut scope = Scope::around(&here, &config);
    match folders.first() {
        Some(first) => scope = scope.or_project_of(first, &config).limited_to(folders),
        None => scope
            .missing_folders(&config)
            .into_iter()
            .for_each(|words| _ = listener(Progress::Warning(words))),
    }
    Ok(match ledger::load().and_then(|ledger| audit::run(&scope, &ledger)) {
        Ok(report) => Audited::Report(report),
        Err(error) => Audited::Unreadable(format!("{error:#}")),
    })
}

/// Records in the ledger that the finding about `file` is deliberate.
pub fn ignore(file: &str, reason: &str, dry_run: bool, listener: Listener) -> Result<Ignored> {
    let scope = Scope::around(&current_folder()?, &load_config(listener));
    let findings = audit::run(&scope, &[]).map_or(Vec::new(), |report| report.findings);
    let path = resolve_file(file, &scope, &findings)?;
    let kind = kind_at(&path, &findings).unwrap_or(FindingKind::Unwired);
    let by = Asker::of(&snapshot::take(Query::default())).name();
    ledger::record(&path, kind, reason, &by, dry_run)?;
    if !dry_run {
        log!(INFO, "audit.ignored", file = path.display(), by = by, reason = reason);
    }
    Ok(Ignored { file: PathText::of(&path), by, ledger: PathText::of(&ledger::path()) })
}

pub fn self_test() -> Result<Vec<SelfTestCase>> {
    selftest::run()
}

fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().context("cannot find the current folder")
}

fn load_config(listener: Listener) -> Config {
    let config = Config::load();
    if let Some(error) = config.error_in("audit") {
        let _ = listener(Progress::Warning(format!("its folders are not audited: {error}")));
    }
    config
}

/// The user may name a file, one audited script, or a missing file that a finding is about.
fn resolve_file(file: &str, scope: &Scope, findings: &[Finding]) -> Result<PathBuf> {
    let given = std::path::absolute(paths::expand_home(file))?;
    if given.is_file() {
        let has_parent_step = given.components().any(|part| part == Component::ParentDir);
        return Ok(if has_parent_step { given.canonicalize()? } else { given });
    }
    match &audit::scripts_named(scope, file)[..] {
        [only] => Ok(only.clone()),
        [] if kind_at(&given, findings).is_some() => Ok(given),
        [] => bail!(
            refusal!("there is no file {file:?}, here or in the audited folders")
                .shell_hint("`supervise audit` prints the paths")
        ),
        several => {
            let paths: String = several.iter().map(|path| format!("\n  {}", paths::shown(path))).collect();
            bail!(refusal!("{file:?} is ambiguous; it could mean:{paths}").hint("give the whole path"))
        }
    }
}

fn kind_at(path: &Path, findings: &[Finding]) -> Option<FindingKind> {
    findings.iter().find(|finding| finding.path == path).map(|finding| finding.kind)
}
