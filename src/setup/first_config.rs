//! The configuration file that a new user gets. All of it is comments, so a script can still append any section.

use anyhow::Result;

use crate::engine::config::Config;
use crate::sys::store;

const FIRST: &str = r#"# The configuration of supervise. `supervise man config` has every key.
# To use a setting, take the # from it and from its [section].

# Answer dialogs from the command line, from top and from the page.
# [approvals]
# enabled = true

# Push to your phone when an agent needs you. Choose a topic that nobody can guess.
# [alerts]
# ntfy_url = "https://ntfy.sh/your-topic"

# Put agents to sleep once they have been idle for this long.
# [sleep]
# after = "2h"

# Ignored files that each new worktree gets a copy of.
# [worktree]
# copy = [".env"]
"#;

/// Whether it was written, which it is only where there is no file.
pub fn write() -> Result<bool> {
    let is_missing = Config::path().symlink_metadata().is_err();
    if is_missing {
        store::replace_users_file(&Config::path(), FIRST.as_bytes())?;
    }
    Ok(is_missing)
}

pub fn remove_if_unchanged() -> Result<()> {
    let is_ours = !Config::path().is_symlink()
        && std::fs::read(Config::path()).is_ok_and(|bytes| bytes == FIRST.as_bytes());
    if is_ours { store::remove(&Config::path()) } else { Ok(()) }
}

/// The file's text with approvals on. `None` if it is in error, or if its user has written that section.
pub fn with_approvals() -> Option<String> {
    const ON: &str = "[approvals]\nenabled = true\n";
    let text = store::read_text(&Config::path()).ok()??;
    let is_undecided = text.parse::<toml::Table>().is_ok_and(|table| !table.contains_key("approvals"));
    let offered = "# [approvals]\n# enabled = true\n\n# Push";
    is_undecided.then(|| {
        if text == FIRST { text.replace(offered, &format!("{ON}\n# Push")) } else { format!("{text}\n{ON}") }
    })
}
