//! What a pane showed, kept for a week after it is closed.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Order;
use crate::sys::clock;
use crate::sys::store::{self, Durability};

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

pub(super) fn save(order: &Order, text: Option<String>) -> Result<PathBuf> {
    let text = text.with_context(|| format!("tmux gave no scrollback for {}", order.label()))?;
    let name: String =
        order.name.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).take(40).collect();
    let path = store::private(format!(
        "scrollback/{}-{name}-{}.txt",
        clock::now().strftime("%Y%m%dT%H%M%SZ"),
        order.id
    ));
    store::replace(&path, format!("{}\n", text.trim_end()).as_bytes(), Durability::Rebuildable)?;
    Ok(path)
}

pub fn expire() {
    store::expire(&store::private("scrollback"), KEPT_FOR);
}
