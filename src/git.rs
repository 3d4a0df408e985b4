//! Git repositories. They are read from their files, so that looking takes no lock.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::process::{self, Env, Info, Table};
use crate::{store, text};

/// A checkout may be large, and runs the repository's own hooks.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq)]
pub struct WorkTree {
    pub root: PathBuf,
    /// Holds its index and HEAD.
    own: PathBuf,
    /// Holds what all work trees of the repository share.
    common: PathBuf,
}

/// A lock file that no git process can be holding.
pub struct StaleLock {
    pub path: PathBuf,
    age: Duration,
}

impl StaleLock {
    pub fn problem(&self) -> String {
        format!("it is {} old, and no git process works in that repository", text::age(self.age))
    }

    /// We never remove one ourselves: its holder may be on another host.
    pub fn command(&self) -> String {
        format!("rm {}", text::word(&self.path.to_string_lossy()))
    }
}

impl WorkTree {
    /// The work tree that `folder` is in.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.canonicalize().ok()?.ancestors().find_map(Self::at)
    }

    fn at(root: &Path) -> Option<Self> {
        let pointer = |file: &Path| store::read_text(file).ok().flatten();
        let entry = root.join(".git");
        let own = match entry.metadata().ok()?.is_dir() {
            true => entry,
            false => root.join(pointer(&entry)?.strip_prefix("gitdir:")?.trim()),
        };
        let own = own.canonicalize().ok().filter(|own| own.join("HEAD").exists())?;
        let common =
            pointer(&own.join("commondir")).and_then(|path| own.join(path.trim()).canonicalize().ok());
        Some(Self { root: root.into(), common: common.unwrap_or(own.clone()), own })
    }

    /// Whether it was made by `git worktree add`.
    pub fn is_linked(&self) -> bool {
        self.own != self.common
    }

    /// The locks of at least this age, unless git is at work here. A holder need not have its lock open.
    pub fn stale_locks(&self, at_least: Duration) -> Vec<StaleLock> {
        let mut paths = vec![self.own.join("index.lock"), self.own.join("HEAD.lock")];
        paths.extend(["packed-refs.lock", "reftable/tables.list.lock"].map(|name| self.common.join(name)));
        let mut folders = vec![self.common.join("refs")];
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                    _ if entry.file_name().as_encoded_bytes().ends_with(b".lock") => paths.push(entry.path()),
                    _ => {}
                }
            }
        }
        let old =
            |path: PathBuf| Some(StaleLock { age: store::age(&path).filter(|&age| age >= at_least)?, path });
        let mut locks: Vec<StaleLock> = paths.into_iter().filter_map(old).collect();
        let is_busy = !locks.is_empty() && Table::default().all().any(|info| self.is_worked_in_by(info));
        // A git that was still there a moment ago has taken its lock with it.
        locks.retain(|lock| !is_busy && lock.path.exists());
        locks
    }

    fn is_worked_in_by(&self, info: &Info) -> bool {
        if info.name != "git" && !info.name.starts_with("git-") {
            return false;
        }
        let (argv, cwd) = (process::argv(info.pid), process::cwd(info.pid).unwrap_or_default());
        let only_listens = ["fsmonitor--daemon", "credential-cache--daemon", "cat-file"];
        let named = argv.iter().filter_map(|arg| arg.rsplit('=').next()).map(PathBuf::from);
        let is_here = |path: PathBuf| {
            let path = cwd.join(path);
            path.starts_with(&self.common)
                || Self::around(&path).is_some_and(|tree| tree.common == self.common)
        };
        !argv.iter().any(|arg| only_listens.contains(&arg.as_str()))
            && named.chain(Env::of(info.pid).path("GIT_DIR")).chain([cwd.clone()]).any(is_here)
    }

    pub fn stashes(&self) -> usize {
        let list = match self.common.join("reftable").exists() {
            true => self.git(&["stash", "list"]).ok(),
            false => store::read(&self.common.join("logs/refs/stash"))
                .ok()
                .flatten()
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        };
        list.map_or(0, |list| list.lines().count())
    }

    /// How many files hold work that is not committed.
    pub fn uncommitted(&self) -> Result<usize> {
        Ok(self.git(&["status", "--porcelain", "--untracked-files=normal"])?.lines().count())
    }

    /// Runs git here, and returns what it printed.
    pub fn git(&self, args: &[&str]) -> Result<String> {
        let mut command = Command::new("git");
        command.arg("--no-optional-locks").arg("-C").arg(&self.root).args(args);
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(inherited);
        }
        let ran = process::run(&mut command, b"", PATIENCE).context("cannot run git")?;
        ensure!(
            ran.success,
            "git {} failed: {}",
            args[0],
            text::line(ran.stderr.lines().last().unwrap_or(""), 300)
        );
        Ok(ran.stdout)
    }
}
