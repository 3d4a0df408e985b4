use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::Exit;
use super::out::{self, say};
use crate::engine::config::Config;
use crate::observe::caller::Asker;
use crate::observe::snapshot::{self, Query};
use crate::setup::audit::{self, Audit, Scope, ledger, selftest};
use crate::sys::store::log::log;
use crate::sys::{store, text};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Folders of scripts, in place of the user's, the project's and the configured ones
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Also show the deliberate exceptions, and those that no longer apply
    #[arg(long)]
    all: bool,
    /// Audit a built-in tree, and check the answers
    #[arg(long, conflicts_with_all = ["folders", "all"])]
    selftest: bool,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Record that a hook is left unwired on purpose
    Ignore {
        /// Its path, or its name if only one audited script has it
        file: String,
        /// Why it is left unwired
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: String,
        /// Show what would be recorded, and record nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn run(args: &Args) -> Result<Exit> {
    if args.selftest {
        return self_test(args.json);
    }
    let (config, here) = (Config::load(), std::env::current_dir().context("cannot find the current folder")?);
    config.error.iter().for_each(|error| out::warn(&format!("its folders are not audited: {error}")));
    let mut scope = Scope::around(&here, &config);
    if let Some(Action::Ignore { file, reason, dry_run }) = &args.action {
        return ignore(&scope, file, reason, *dry_run, args.json);
    }
    let folders: Vec<PathBuf> =
        args.folders.iter().map(|folder| here.join(folder).components().collect()).collect();
    for folder in &folders {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    }
    if let Some(first) = folders.first() {
        scope = scope.moved_to(first, &config).only(folders.clone());
    }
    let audit = ledger::load().and_then(|ledger| audit::run(&scope, &ledger)).inspect_err(|error| {
        if args.json {
            out::json(json!({"findings": [], "error": format!("{error:#}")}));
        }
    })?;
    if args.json {
        out::json(
            json!({"findings": audit.findings, "exceptions": audit.exceptions, "scripts": audit.scripts, "hooks": audit.hooks}),
        );
    } else {
        print(&audit, args.all);
    }
    Ok(Exit::done_if(audit.findings.is_empty()))
}

fn print(audit: &Audit, all: bool) {
    audit.findings.iter().for_each(|finding| say!("{}\n  fix: {}", finding.line(), finding.fix));
    for exception in audit.exceptions.iter().filter(|_| all) {
        let entry = &exception.entry;
        let details = [Some(&entry.reason), entry.by.as_ref(), entry.at.as_ref()];
        let details: Vec<&str> = details.into_iter().flatten().map(String::as_str).collect();
        say!("{}: left out on purpose: {}", text::line(&entry.file, 4096), details.join(", "));
        exception.unused.iter().for_each(|why| say!("  but {why}"));
    }
    let silenced = audit.exceptions.iter().filter(|exception| exception.unused.is_none()).count();
    say!(
        "{} in {} and {}{}.",
        if audit.findings.is_empty() {
            "No findings".into()
        } else {
            text::count(audit.findings.len(), "finding")
        },
        text::count(audit.scripts, "script"),
        text::count(audit.hooks, "registered hook"),
        if silenced > 0 { format!("; {silenced} left out on purpose") } else { String::new() },
    );
}

fn ignore(scope: &Scope, file: &str, reason: &str, dry_run: bool, json: bool) -> Result<Exit> {
    let given = std::path::absolute(store::expand_home(file))?;
    let findings = audit::run(scope, &[]).map_or(Vec::new(), |audit| audit.findings);
    let kind_of =
        |path: &PathBuf| findings.iter().find(|finding| finding.path == *path).map(|finding| finding.kind);
    let path = match &audit::scripts_called(scope, file)[..] {
        _ if given.is_file() && given.components().any(|part| part.as_os_str() == "..") => {
            given.canonicalize()?
        }
        _ if given.is_file() => given,
        [only] => only.clone(),
        [] if kind_of(&given).is_some() => given,
        [] => bail!(
            "there is no file {file:?}, here or in the audited folders\nhint: `supervise audit` prints the paths"
        ),
        several => {
            let paths: String = several.iter().map(|path| format!("\n  {}", store::shown(path))).collect();
            bail!("{file:?} is ambiguous; it could mean:{paths}\nhint: give the whole path")
        }
    };
    let by = Asker::of(&snapshot::take(Query::default())).name();
    ledger::record(&path, kind_of(&path).unwrap_or(audit::Kind::Unwired), reason, &by, dry_run)?;
    if !dry_run {
        log!(INFO, "audit.ignored", file = path.display(), by = by, reason = reason);
    }
    match json {
        true => {
            out::json(json!({"dry_run": dry_run, "file": path.to_string_lossy(), "reason": reason, "by": by}))
        }
        false => say!(
            "{} {} recorded in {}",
            store::shown(&path),
            if dry_run { "would be" } else { "is" },
            store::shown(&ledger::path())
        ),
    }
    Ok(Exit::Done)
}

fn self_test(json: bool) -> Result<Exit> {
    let cases = selftest::run()?;
    let passes = |case: &selftest::Case| case.should_report == case.was_reported;
    if json {
        let case = |case: &selftest::Case| json!({"case": case.what, "reported": case.was_reported, "ok": passes(case)});
        out::json(json!({"cases": cases.iter().map(case).collect::<Vec<_>>()}));
    }
    for case in cases.iter().filter(|_| !json) {
        let seen = if case.was_reported { "reported" } else { "passed over" };
        say!("{:<6}{} is {seen}", if passes(case) { "ok" } else { "WRONG" }, case.what);
    }
    Ok(Exit::done_if(cases.iter().all(passes)))
}
