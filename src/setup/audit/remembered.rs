//! The unwired hooks of the last session's start, which hold until a file or a registered command changes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::ledger;
use super::scope::Scope;
use super::unwired::{Listing, Scripts};
use crate::clients::Registered;
use crate::model::setup_files::{AUDITS, LastAudit};
use crate::sys::{store, text};

fn stamps<'a>(files: impl Iterator<Item = &'a Path>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for file in files {
        bytes.extend(file.as_os_str().as_encoded_bytes());
        let stamp = |meta: std::fs::Metadata| {
            [meta.size() as i64, meta.ino() as i64, meta.ctime(), meta.ctime_nsec()]
        };
        bytes.extend(file.metadata().map(stamp).unwrap_or_default().map(i64::to_le_bytes).as_flattened());
    }
    bytes
}

pub fn unwired(scope: &Scope, hooks: &[Registered], ledger: &[ledger::LedgerEntry]) -> Vec<PathBuf> {
    let listing = Listing::of(scope);
    let own = [std::env::current_exe().unwrap_or_default(), ledger::path()];
    let mut known = stamps(listing.paths().chain(own.iter().map(PathBuf::as_path)));
    for hook in hooks {
        known.extend(format!("{:?}{:?}{:?}", hook.command, hook.variables, hook.other_base).bytes());
    }
    let inputs = |outside: &[PathBuf]| {
        text::digest([&known[..], &stamps(outside.iter().map(PathBuf::as_path))].concat())
    };
    let file = AUDITS.at(&text::digest(scope.start.as_os_str().as_encoded_bytes()));
    let last = file.load().filter(|_| file.age() < Some(store::DAY));
    if let Some(last) = last.filter(|last| last.inputs == inputs(&last.outside)) {
        return last.unwired;
    }
    let scripts = Scripts::read(scope, listing, hooks);
    let outside: Vec<PathBuf> = scripts.outside().map(Path::to_owned).collect();
    let unwired = scripts.unwired(ledger).into_iter().map(Path::to_owned).collect();
    let result = LastAudit { inputs: inputs(&outside), outside, unwired };

    // Without it, the next start only takes longer.
    let _ = file.save(&result);
    result.unwired
}
