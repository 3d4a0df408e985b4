//! The unwired hooks of the last session's start, which hold until a file or a registered command changes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::unwired::{Listing, Scripts};
use super::{Scope, ledger};
use crate::clients::Registered;
use crate::sys::store::{self, Durability};
use crate::sys::text;

/// This bounds how long a change goes unseen in a file of data outside the audited folders.
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

#[derive(Serialize, Deserialize)]
struct Remembered {
    /// A digest of all that the result depends on.
    inputs: String,
    /// The scripts that were read from other folders.
    outside: Vec<PathBuf>,
    unwired: Vec<PathBuf>,
}

impl store::Format for Remembered {}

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

pub fn unwired(scope: &Scope, hooks: &[Registered], ledger: &[ledger::Entry]) -> Vec<PathBuf> {
    let (listing, folder) = (Listing::of(scope), store::private("audits"));
    let own = [std::env::current_exe().unwrap_or_default(), ledger::path()];
    let mut known = stamps(listing.paths().chain(own.iter().map(PathBuf::as_path)));
    for hook in hooks {
        known.extend(format!("{:?}{:?}{:?}", hook.command, hook.variables, hook.other_base).bytes());
    }
    let inputs = |outside: &[PathBuf]| {
        text::digest([&known[..], &stamps(outside.iter().map(PathBuf::as_path))].concat())
    };
    let file = folder.join(text::digest(scope.start.as_os_str().as_encoded_bytes()));
    let last = store::load_own::<Remembered>(&file).filter(|_| store::age(&file) < Some(KEPT_FOR));
    if let Some(last) = last.filter(|last| last.inputs == inputs(&last.outside)) {
        return last.unwired;
    }
    let scripts = Scripts::read(scope, listing, hooks);
    let outside: Vec<PathBuf> = scripts.outside().map(Path::to_owned).collect();
    let unwired = scripts.unwired(ledger).into_iter().map(Path::to_owned).collect();
    let result = Remembered { inputs: inputs(&outside), outside, unwired };
    store::expire(&folder, KEPT_FOR);
    // Without it, the next start only takes longer.
    let _ = store::save_own(&file, &result, Durability::Rebuildable);
    result.unwired
}
