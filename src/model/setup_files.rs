//! What `install` and the audit keep from one run to the next.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::sys::store::{DAY, File, Format, Place, Writing};
use crate::sys::text;

/// What an install overwrote, so that an uninstall can restore the file byte for byte.
#[derive(Default, Serialize, Deserialize)]
pub struct Overwritten {
    /// The file did not exist.
    pub created: bool,
    /// The file held only this white space.
    pub blank: Option<String>,
    /// The objects and lists that were there and empty, by path, as they were written.
    pub empty: BTreeMap<String, String>,
}

pub const INSTALLS: Format<Overwritten, str> =
    Format::json("installed", Place::Shared("installed/*.json"), Writing::Synced);

impl Overwritten {
    pub fn file(settings: &Path) -> File<Self> {
        INSTALLS.at(&text::digest(settings.as_os_str().as_encoded_bytes()))
    }
}

/// The unwired hooks that the start of a session found in one project.
#[derive(Serialize, Deserialize)]
pub struct LastAudit {
    /// A digest of all that the result depends on.
    pub inputs: String,
    /// The scripts that were read from other folders.
    pub outside: Vec<PathBuf>,
    pub unwired: Vec<PathBuf>,
}

/// A day bounds how long a change goes unseen in a file of data outside the audited folders.
pub const AUDITS: Format<LastAudit, str> =
    Format::json("audit", Place::Shared("audits/*"), Writing::Replaced).kept_for(DAY);
