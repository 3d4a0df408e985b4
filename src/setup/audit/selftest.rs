//! Shows that the audit can still find a hook, by running it on a tree whose answers are known.

use std::path::Path;

use anyhow::Result;

use super::{Kind, Scope};
use crate::clients::claude::registry::SAMPLE_TREE;
use crate::sys::store::{self, Durability};
use crate::sys::text;

pub struct Case {
    pub what: &'static str,
    pub should_report: bool,
    pub was_reported: bool,
}

pub fn run() -> Result<Vec<Case>> {
    let root = std::env::temp_dir().join(format!("supervise-selftest-{}", text::random(6)));
    let cases = run_in(&root);
    let _ = std::fs::remove_dir_all(&root);
    cases
}

fn run_in(root: &Path) -> Result<Vec<Case>> {
    for (_, _, file, text) in SAMPLE_TREE {
        store::replace(&root.join(file), text.as_bytes(), Durability::Rebuildable)?;
    }
    let findings = super::run(&Scope::apart(root), &[])?.findings;
    let case = |(what, should_report, file, _): (&'static str, bool, &str, &str)| {
        let was_reported =
            findings.iter().any(|finding| finding.kind == Kind::Unwired && finding.path.ends_with(file));
        Case { what, should_report, was_reported }
    };
    Ok(SAMPLE_TREE.into_iter().filter(|(what, ..)| !what.is_empty()).map(case).collect())
}
