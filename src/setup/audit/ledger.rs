//! `orphan-gate-ignore.json`: the hooks that are left unwired on purpose, and why.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::model::setup::{Finding, FindingKind};
use crate::sys::refusal::refusal;
use crate::sys::store::document::{Document, PathStep, Syntax};
use crate::sys::{clock, paths, store, text};

pub struct LedgerEntry {
    /// A file's name, which stands for any file of that name, or a path.
    pub file: String,
    /// Empty if none was given, and then the entry silences nothing.
    pub reason: String,
    pub by: Option<String>,
    pub at: Option<String>,
    pub kind: FindingKind,
}

pub fn path() -> PathBuf {
    store::home().join("orphan-gate-ignore.json")
}

fn read() -> Result<Document> {
    let text = store::read_text(&path())?.filter(|text| !text.trim().is_empty());
    Document::parse(text.as_deref().unwrap_or("{}\n"), &path(), Syntax::Strict)
}

pub fn load() -> Result<Vec<LedgerEntry>> {
    let entry = |(file, value): (&String, &Value)| {
        let field = |value: &Value| value.as_str().map(|text| text::line(text, 1000));
        let reason = field(value).or(field(&value["reason"])).unwrap_or_default();
        let kind = serde_json::from_value(value["kind"].clone()).unwrap_or(FindingKind::Unwired);
        LedgerEntry { file: file.clone(), kind, reason, by: field(&value["by"]), at: field(&value["at"]) }
    };
    // JSON has no comments, so people write them as keys.
    let is_comment =
        |key: &str| key.starts_with('$') && !key.contains('/') || matches!(key, "//" | "_comment" | "_note");
    let ledger = read()?.value();
    Ok(ledger.as_object().into_iter().flatten().filter(|(key, _)| !is_comment(key)).map(entry).collect())
}

/// Adds or replaces the entry for `file`. The rest keeps its layout.
pub fn record(file: &Path, kind: FindingKind, reason: &str, by: &str, dry_run: bool) -> Result<()> {
    ensure!(
        !text::line(reason, 10).trim().is_empty(),
        refusal!("the reason is empty").hint("say why it is left unwired")
    );
    let (key, at) = (file.to_string_lossy(), format!("{:.0}", clock::now()));
    let mut value = json!({"reason": reason.trim(), "by": by, "at": at});
    if kind != FindingKind::Unwired {
        value["kind"] = json!(kind);
    }
    if dry_run {
        return read().map(drop);
    }
    store::locked("ledger", || {
        let mut ledger = read()?;
        match ledger.value().get(&*key) {
            Some(_) => ledger.set_text(&[PathStep::key(&key)], &value.to_string()),
            None => ledger.append(&[], Some(&key), &value),
        }
        store::replace_users_file(&path(), ledger.into_text().as_bytes())
    })
}

impl LedgerEntry {
    /// The kinds must match, so that an exception for an unwired script cannot hide a later fault in it.
    pub fn silences(&self, finding: &Finding) -> bool {
        self.exempts(&finding.path) && finding.kind == self.kind
    }

    pub fn names(&self, file: &Path) -> bool {
        use unicode_normalization::UnicodeNormalization;
        // macOS may store an accented name in another Unicode form than the one that was typed.
        let normalised = |path: &Path| PathBuf::from(path.to_string_lossy().nfc().collect::<String>());
        let file_name = self.file.trim().trim_start_matches("./");
        // Any other variable, such as the project's folder, stands for wherever the rest is found.
        let own = match (paths::expand_home(file_name), file_name.split_once('/')) {
            (own, Some((_, rest))) if own.is_relative() && file_name.starts_with('$') => rest.into(),
            (own, _) => own,
        };
        let is_same = || {
            own.is_absolute()
                && own.canonicalize().is_ok_and(|own| file.canonicalize().is_ok_and(|file| own == file))
        };
        !self.file.trim().is_empty() && normalised(file).ends_with(normalised(&own)) || is_same()
    }

    pub fn exempts(&self, file: &Path) -> bool {
        !self.reason.is_empty() && self.names(file)
    }
}
