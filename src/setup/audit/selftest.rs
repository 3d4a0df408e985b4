//! Shows that the audit can still find a hook, by running it on a tree whose answers are known.

use std::path::Path;

use anyhow::Result;

use super::scope::Scope;
use crate::clients;
use crate::clients::settings::SampleFile;
use crate::model::setup::{FindingKind, SelfTestCase};
use crate::sys::store::{self, Durability};
use crate::sys::text;

pub fn run() -> Result<Vec<SelfTestCase>> {
    let root = std::env::temp_dir().join(format!("supervise-selftest-{}", text::random(6)));
    let cases = run_in(&root);
    let _ = std::fs::remove_dir_all(&root);
    cases
}

fn run_in(root: &Path) -> Result<Vec<SelfTestCase>> {
    let files = || clients::with_settings().flat_map(|(_, settings)| settings.sample_tree());
    for file in files() {
        store::replace(&root.join(file.path), file.text.as_bytes(), Durability::Rebuildable)?;
    }
    let findings = super::run(&Scope::isolated(root), &[])?.findings;
    let case = |file: &SampleFile| {
        let was_reported = findings
            .iter()
            .any(|finding| finding.kind == FindingKind::Unwired && finding.path.ends_with(file.path));
        Some(SelfTestCase { name: file.case?.into(), should_report: file.should_report, was_reported })
    };
    Ok(files().filter_map(case).collect())
}
