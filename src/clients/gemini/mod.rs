//! Gemini CLI. Its title follows every change; its hooks miss Esc and denials.

mod client;
mod dialog;
mod mentions;
mod resume;
mod transcript;

use std::path::{Path, PathBuf};

use crate::sys::store;

pub struct Gemini;

/// The transcripts of every project.
fn chats(home: &Path) -> impl Iterator<Item = PathBuf> {
    store::list(&home.join("tmp")).flat_map(|project| store::list(&project.join("chats")))
}

/// Whether Gemini would give `SANDBOX` this value: macOS's tool, or the name of its container.
pub(super) fn is_sandbox_name(value: &str) -> bool {
    let is_random = |end: &str| end.len() == 12 && end.bytes().all(|byte| byte.is_ascii_hexdigit());
    // Older versions count their containers, whose names begin with the image's name and version.
    let is_image = value.strip_prefix("sandbox-").is_some_and(|version| version.split('.').count() == 3);
    value == "sandbox-exec"
        || value.starts_with("gemini-")
        || is_image
        || value.rsplit_once('-').is_some_and(|(_, end)| is_random(end))
}
