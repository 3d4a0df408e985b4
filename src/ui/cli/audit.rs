use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::audit;
use crate::model::setup::{AuditReport, Audited, SelfTestCase};
use crate::sys::text;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Verb>,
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
enum Verb {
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
    if let Some(Verb::Ignore { file, reason, dry_run }) = &args.action {
        return ignore(file, reason, *dry_run, args.json);
    }
    let report = match audit::run(&args.folders, &mut out::warnings)? {
        Audited::Report(report) => report,
        Audited::Unreadable(error) => {
            if args.json {
                out::json(json!({"findings": [], "error": error}));
            }
            bail!(error);
        }
    };
    if args.json {
        out::json(&report);
    } else {
        print(&report, args.all);
    }
    Ok(Exit::done_if(report.findings.is_empty()))
}

fn print(report: &AuditReport, all: bool) {
    for finding in &report.findings {
        out::paragraph("", &finding.line(), out::terminal_columns());
        say!("  fix: {}", finding.fix);
    }
    for exception in report.exceptions.iter().filter(|_| all) {
        let details = [Some(&exception.reason), exception.by.as_ref(), exception.at.as_ref()];
        let details: Vec<&str> = details.into_iter().flatten().map(String::as_str).collect();
        say!("{}: left out on purpose: {}", text::line(&exception.file, 4096), details.join(", "));
        exception.unused.iter().for_each(|why| say!("  but {why}"));
    }
    let silenced = report.exceptions.iter().filter(|exception| exception.unused.is_none()).count();
    say!(
        "{} in {} and {}{}.",
        if report.findings.is_empty() {
            "No findings".into()
        } else {
            text::count(report.findings.len(), "finding")
        },
        text::count(report.scripts, "script"),
        text::count(report.hooks, "registered hook"),
        if silenced > 0 { format!("; {silenced} left out on purpose") } else { String::new() },
    );
}

fn ignore(file: &str, reason: &str, dry_run: bool, json: bool) -> Result<Exit> {
    let ignored = audit::ignore(file, reason, dry_run, &mut out::warnings)?;
    if json {
        out::json(json!({"dry_run": dry_run, "file": ignored.file.full, "reason": reason, "by": ignored.by}));
    } else {
        let verb = if dry_run { "would be" } else { "is" };
        say!("{} {verb} recorded in {}", ignored.file.short, ignored.ledger.short);
    }
    Ok(Exit::Done)
}

fn self_test(json: bool) -> Result<Exit> {
    let cases = audit::self_test()?;
    if json {
        let to_json = |case: &SelfTestCase| json!({"case": case.name, "reported": case.was_reported, "ok": case.passes()});
        out::json(json!({"cases": cases.iter().map(to_json).collect::<Vec<_>>()}));
    } else {
        for case in &cases {
            let seen = if case.was_reported { "reported" } else { "passed over" };
            say!("{:<6}{} is {seen}", if case.passes() { "ok" } else { "WRONG" }, case.name);
        }
    }
    Ok(Exit::done_if(cases.iter().all(SelfTestCase::passes)))
}
