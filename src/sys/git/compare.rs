//! What a work tree has changed, and what merging it would come to.
//!
//! git needs an index and new objects for that. It gets a folder of ours for both, so the repository is only read.

use std::cell::RefCell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::changes::{FILES_PER_CALL, filters_off};
use super::{QUERY_TIMEOUT, WorkTree};
use crate::sys::{process, text};

/// A larger file counts as binary, and is not read.
const SETTINGS: [&str; 5] = [
    "core.bigFileThreshold=8m",
    "core.splitIndex=false",
    "core.quotePath=false",
    "user.name=supervise",
    "user.email=supervise",
];
/// It takes files outside a sparse checkout too.
const ADD: &str = "-c core.sparseCheckout=false add";
const DIFF: &str = "diff --no-ext-diff --no-textconv --no-color --no-relative --find-renames --ignore-submodules=dirty --submodule=short";

/// How many of a target's commits are searched for a branch's changes.
const MOST_TRIED: usize = 30;

pub struct FileChange {
    pub path: String,
    /// The lines that are added and removed. `None` for a binary or a huge file.
    pub lines: Option<(u64, u64)>,
}

/// The tree that merging two commits gives, and the files that conflict.
type TrialMerge = (String, Vec<String>);

pub struct Comparison<'a> {
    tree: &'a WorkTree,
    folder: TempDir,
    settings: Vec<String>,
    may_fetch: bool,
    /// Several questions come down to the same merge, which is the slowest step.
    merges: RefCell<BTreeMap<[String; 2], TrialMerge>>,
}

impl<'a> Comparison<'a> {
    pub fn new(tree: &'a WorkTree) -> Result<Self> {
        let keys = tree.config_keys()?;
        let mut settings = filters_off(&keys)?;
        settings.extend(SETTINGS.map(String::from));
        // A merge driver is a program that the repository names.
        for key in keys.iter().filter(|key| key.starts_with("merge.") && key.ends_with(".driver")) {
            ensure!(!key.contains('='), "the repository has a merge driver that cannot be switched off");
            settings.push(format!("{key}=git merge-file %A %O %B"));
        }
        let folder = TempDir::new().context("cannot make a temporary folder")?;
        std::fs::create_dir(folder.path().join("objects"))?;
        Ok(Self { tree, folder, settings, may_fetch: false, merges: RefCell::default() })
    }

    /// For a merge that is about to be made, which runs the repository's programs anyway, and fetches what a partial clone lacks.
    pub fn with_drivers(mut self) -> Self {
        self.settings.retain(|setting| !setting.starts_with("merge."));
        Self { may_fetch: true, ..self }
    }

    fn command(&self) -> Command {
        let mut command = if self.may_fetch {
            self.tree.fetching_reader(&self.settings)
        } else {
            self.tree.reader(&self.settings)
        };
        // In quotes, the path may hold a colon.
        let objects = serde_json::Value::from(self.tree.common.join("objects").to_string_lossy()).to_string();
        command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects).env("GIT_LITERAL_PATHSPECS", "1");
        command.env("GIT_OBJECT_DIRECTORY", self.folder.path().join("objects"));
        command.env("GIT_INDEX_FILE", self.folder.path().join("index"));
        command
    }

    fn git(&self, words: &str, more: &[&str]) -> Result<String> {
        let args: Vec<&str> = words.split(' ').chain(more.iter().copied()).collect();
        super::run(self.command(), &args, QUERY_TIMEOUT)
    }

    fn id(&self, words: &str, more: &[&str]) -> Result<String> {
        Ok(self.git(words, more)?.trim().into())
    }

    /// What a repository with no commit is compared with.
    pub fn nothing(&self) -> Result<String> {
        self.id("mktree", &[])
    }

    /// The files that differ from `base` as they are now, untracked ones too.
    pub fn files(&self, base: &str) -> Result<Vec<FileChange>> {
        let (index, copy) = (self.tree.own.join("index"), self.folder.path().join("index"));
        if let Ok(changed) = index.metadata().and_then(|index| index.modified()) {
            std::fs::copy(&index, &copy)?;
            // By this time git knows which entries it cannot trust.
            File::options().write(true).open(&copy)?.set_modified(changed)?;
        }
        let flags = self.git("ls-files -v -z", &[])?;
        let assumed: Vec<&str> = flags.split('\0').filter_map(|entry| entry.strip_prefix("h ")).collect();
        assumed
            .chunks(FILES_PER_CALL)
            .try_for_each(|paths| self.git("update-index --no-assume-unchanged --", paths).map(drop))?;
        // With its filter off, such a file would differ in every line from what is stored.
        for paths in self.tree.untouched_with_filters(&self.settings).chunks(FILES_PER_CALL) {
            self.git(
                "update-index --assume-unchanged --",
                &Vec::from_iter(paths.iter().map(String::as_str)),
            )?;
        }
        // It fails for a repository inside that has no commit, and adds the rest.
        let _ = self.git(ADD, &["--all", "--intent-to-add", "--ignore-errors"]);
        let listing = self.git(DIFF, &["--numstat", "-z", base, "--"])?;
        let (mut fields, mut files) = (listing.split_terminator('\0'), Vec::new());
        while let Some([added, removed, path]) =
            fields.next().and_then(|entry| <[&str; 3]>::try_from(Vec::from_iter(entry.splitn(3, '\t'))).ok())
        {
            // A renamed file has its old name and its new one in fields of their own.
            let path = if path.is_empty() { fields.nth(1).unwrap_or_default() } else { path };
            files.push(FileChange { path: path.into(), lines: added.parse().ok().zip(removed.parse().ok()) });
        }
        Ok(files)
    }

    /// One for each of `files`, which must have been called.
    pub fn patches(&self, base: &str) -> Result<Vec<String>> {
        let all = self.git(DIFF, &["--src-prefix=a/", "--dst-prefix=b/", base, "--"])?;
        let mut patches: Vec<String> = Vec::new();
        for line in all.split_inclusive('\n') {
            match patches.last_mut() {
                // A file that has become a link has two parts under one heading.
                Some(patch) if !line.starts_with("diff --git ") || patch.starts_with(line) => *patch += line,
                _ => patches.push(line.into()),
            }
        }
        Ok(patches)
    }

    pub fn merge(&self, target: &str, commit: &str) -> Result<TrialMerge> {
        Ok(match self.merges.borrow_mut().entry([target.into(), commit.into()]) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(self.try_merge(target, commit)?).clone(),
        })
    }

    fn try_merge(&self, target: &str, commit: &str) -> Result<TrialMerge> {
        let mut command = self.command();
        command.args(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", target, commit]);
        // It also fails for a conflict, and then prints the same.
        let ran = process::run(&mut command, b"", QUERY_TIMEOUT).context("cannot run git")?;
        let mut fields = ran.stdout.split_terminator('\0').map(String::from);
        let why = if ran.stderr.contains("usage:") {
            "that needs git 2.38".into()
        } else {
            text::ending(&ran.stderr, 200)
        };
        Ok((fields.next().with_context(|| format!("cannot try the merge: {why}"))?, fields.collect()))
    }

    /// The files that would conflict if all were committed as it is now. `changed` are those of `files`.
    pub fn conflicts(&self, target: &str, base: &str, changed: &[FileChange]) -> Result<Vec<String>> {
        let theirs: BTreeSet<String> = self.paths_between(base, target, "")?.into_iter().collect();
        if theirs.is_empty() || changed.is_empty() {
            return Ok(Vec::new());
        }
        // A huge file is read only if the target has changed it too.
        let matters = |file: &&FileChange| {
            (file.lines.is_some() || theirs.contains(&file.path))
                && self.tree.root.join(&file.path).symlink_metadata().is_ok()
        };
        let both: Vec<&str> = changed.iter().filter(matters).map(|file| file.path.as_str()).collect();
        both.chunks(FILES_PER_CALL)
            .try_for_each(|paths| self.git(&format!("{ADD} --force --"), paths).map(drop))?;
        let commit = self.commit_tree(&self.id("write-tree", &[])?, "HEAD")?;
        Ok(self.merge(target, &commit)?.1)
    }

    fn commit_tree(&self, tree: &str, parent: &str) -> Result<String> {
        self.id("commit-tree --no-gpg-sign -m - -p", &[parent, tree])
    }

    /// `kinds` are letters of git's `--diff-filter`.
    pub fn paths_between(&self, from: &str, to: &str, kinds: &str) -> Result<Vec<String>> {
        let kinds = format!("--diff-filter={}", if kinds.is_empty() { "ADMT" } else { kinds });
        Ok(self
            .git("diff-tree -r -z --name-only", &[&kinds, from, to])?
            .split_terminator('\0')
            .map(String::from)
            .collect())
    }

    /// Whether `target` has or had the changes of HEAD, as after a squash or a rebase, though not its commits.
    pub fn is_absorbed_by(&self, target: &str) -> Result<bool> {
        let changed = self.paths_between(&self.id("merge-base HEAD", &[target])?, "HEAD", "")?;
        // Commits that undo each other are in no target, though they change nothing.
        if changed.is_empty() {
            return Ok(false);
        }
        if self.merge(target, "HEAD")?.1.is_empty() {
            return self.is_whole_in(target);
        }
        // The target has gone on to change the same lines, so its earlier commits are tried.
        let paths = changed.iter().take(MOST_TRIED).map(String::as_str);
        let earlier = self.git(
            "rev-list --reverse",
            &[target, "^HEAD", "--"].into_iter().chain(paths).collect::<Vec<_>>(),
        )?;
        // The last that takes it without a conflict decides, since a revert may have followed a squash.
        let earlier: Vec<&str> = earlier.lines().take(MOST_TRIED).collect();
        let takes_it = |commit: &&&str| self.merge(commit, "HEAD").is_ok_and(|merge| merge.1.is_empty());
        earlier.iter().rfind(takes_it).map_or(Ok(false), |commit| self.is_whole_in(commit))
    }

    /// Seen from its base alone, a commit that takes back a part of what was squashed would pass for no change.
    /// So HEAD must add nothing to `commit` from whichever of its own commits it is seen.
    fn is_whole_in(&self, commit: &str) -> Result<bool> {
        let adds_nothing = |to: &str| {
            let (merged, conflicts) = self.merge(to, "HEAD")?;
            anyhow::Ok(conflicts.is_empty() && self.paths_between(commit, &merged, "")?.is_empty())
        };
        if !adds_nothing(commit)? {
            return Ok(false);
        }
        for own in self.git("rev-list --first-parent HEAD^@ --not", &[commit])?.lines() {
            if !adds_nothing(&self.commit_tree(&format!("{commit}^{{tree}}"), own)?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether what is staged in its work tree is just this tree.
    pub fn is_staged(&self, tree: &str) -> bool {
        let mut command = self.command();
        command.env_remove("GIT_INDEX_FILE");
        super::run(command, &["diff-index", "--cached", "--quiet", tree, "--"], QUERY_TIMEOUT).is_ok()
    }
}
