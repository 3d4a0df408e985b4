//! The worktree in which an agent is to start: planning it, making it, and undoing that if the start fails.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use super::{copies, path_for, ports, target};
use crate::clients;
use crate::engine::config::{Config, Repo};
use crate::model::action::NewWorktree;
use crate::observe::resuming::Setup;
use crate::observe::worktrees::WorktreeRecord;
use crate::sys::git::WorkTree;
use crate::sys::process::{self, Table};
use crate::sys::refusal::refusal;
use crate::sys::{paths, text};

pub struct Worktree {
    origin: WorkTree,
    pub path: PathBuf,
    pub branch: String,
    /// The folder that it was planned from, relative to the root of the repository.
    within: PathBuf,
    start: WorktreeStart,
    /// The ignored files to copy into it.
    copies: Vec<String>,
    /// What the configuration says of its repository.
    repo: Option<Repo>,
}

/// What there is to begin with.
enum WorktreeStart {
    /// Nothing but the commit for a new branch, and the name that was given for that.
    Commit(String, Option<String>),
    Branch,
    Worktree,
}

impl Worktree {
    pub fn is_taken(folder: &Path, branch: &str) -> bool {
        WorkTree::around(folder)
            .is_some_and(|origin| origin.has_branch(branch) || path_for(&origin, branch).exists())
    }

    /// Checks that it could be made, and makes nothing.
    pub fn plan(folder: &Path, branch: &str, wanted: &NewWorktree) -> Result<Self> {
        let origin = WorkTree::around(folder).with_context(|| {
            refusal!("{} is not in a git repository", folder.display())
                .shell_hint("run this in one, or leave out --worktree")
        })?;
        origin.query(&["--version"])?;
        let is_valid = !branch.starts_with('-')
            && origin.query(&["check-ref-format", &format!("refs/heads/{branch}")]).is_ok();
        ensure!(
            is_valid,
            refusal!("{branch:?} is not a valid name for a branch").shell_hint("give one after --worktree")
        );
        let existing = origin.siblings()?.into_iter().find(|(_, other)| other.as_deref() == Some(branch));
        let start = match (origin.has_branch(branch), wanted.reopen, &existing) {
            (true, false, _) => bail!(
                refusal!("the branch {branch:?} is taken")
                    .shell_hint("give another after --worktree, or use it with --reopen")
            ),
            (false, true, _) => bail!(
                refusal!("there is no branch {branch:?} to reopen")
                    .shell_hint("`supervise worktree` lists the worktrees")
            ),
            (true, true, Some((tree, _))) if !tree.is_linked() => {
                bail!(
                    "the branch {branch:?} is checked out in {}, which is no worktree of its own",
                    paths::shown(&tree.root)
                )
            }
            (true, true, Some(_)) => WorktreeStart::Worktree,
            (true, true, None) => WorktreeStart::Branch,
            (false, false, _) => match &wanted.base {
                Some(base) => {
                    let commit = origin.commit(base).with_context(|| {
                        format!("{:?} names no commit to start from", text::line(base, 200))
                    })?;
                    WorktreeStart::Commit(commit, Some(base.clone()))
                }
                None => WorktreeStart::Commit(
                    origin.commit("HEAD").context("the repository has no commit to start a branch from")?,
                    origin.branch(),
                ),
            },
        };
        let within = folder.canonicalize()?.strip_prefix(&origin.root)?.to_owned();
        let config = Config::load();
        let repo = config.repo(&origin.main_root()).cloned();
        if let Some((tree, _)) = existing {
            return Ok(Self {
                origin,
                path: tree.root,
                branch: branch.into(),
                within,
                start,
                copies: Vec::new(),
                repo,
            });
        }
        let path = path_for(&origin, branch);
        ensure!(
            path.symlink_metadata().is_err(),
            refusal!("{} is in the way of the worktree", paths::shown(&path)).hint("choose another branch")
        );
        let copies = copies::plan(&origin, &config.copies(&origin.main_root()))?;
        Ok(Self { origin, path, branch: branch.into(), within, start, copies, repo })
    }

    /// Makes it if need be, and returns the folder in it that matches the one that it was planned from.
    pub fn add(&self) -> Result<PathBuf> {
        self.make().map_err(|error| self.undo(error))?;
        let same: PathBuf = self.path.iter().chain(&self.within).collect();
        Ok(if same.is_dir() { same } else { self.path.clone() })
    }

    fn make(&self) -> Result<()> {
        let (path, branch) = (self.path.to_string_lossy(), self.branch.as_str());
        let mut record = WorktreeRecord {
            path: self.path.clone(),
            origin: self.origin.root.clone(),
            ..WorktreeRecord::default()
        };
        match &self.start {
            WorktreeStart::Worktree => return Ok(()),
            // A worktree whose folder was deleted by hand still holds its branch, unless this is forced.
            WorktreeStart::Branch => {
                record.reopened = Some(branch.into());
                self.origin.change(&["worktree", "add", "--quiet", "--force", &path, branch])?
            }
            WorktreeStart::Commit(commit, name) => {
                record.new_branch = Some(branch.into());
                record.base = name.iter().chain([commit]).cloned().collect();
                record.target = target::for_new(&self.origin, name.as_deref(), commit);
                self.origin.change(&["worktree", "add", "--quiet", "-b", branch, &path, commit])?
            }
        };
        record.copies = copies::copy(&self.copies, &self.origin.root, &self.path)?;
        let tree = WorkTree::at(&self.path).context("git has made no worktree")?;
        self.links().try_for_each(|name| copies::link(name, &self.origin, &tree))?;
        (record.port, record.registration) = (ports::first_free(), Some(tree.registration().into()));
        record.file().save(&record)
    }

    /// Only what is ignored can be shared, since the rest is the branch's own.
    fn links(&self) -> impl Iterator<Item = &str> {
        self.wanted_links().filter(|name| self.origin.root.join(name).exists() && self.origin.ignores(name))
    }

    fn wanted_links(&self) -> impl Iterator<Item = &str> {
        self.repo
            .iter()
            .flat_map(|repo| &repo.link)
            .map(|name| name.trim_start_matches("./").trim_end_matches('/'))
    }

    fn is_new(&self) -> bool {
        !matches!(self.start, WorktreeStart::Worktree)
    }

    pub fn setup(&self) -> Option<Setup> {
        let command = self
            .repo
            .as_ref()
            .map(|repo| repo.setup.clone())
            .filter(|command| self.is_new() && !command.is_empty())?;
        Some(Setup { command, folder: self.path.clone() })
    }

    pub fn flags_for(&self, client: &str) -> &[String] {
        let is_meant = |repo: &&Repo| repo.client.as_deref().unwrap_or(clients::DEFAULT.name()) == client;
        self.repo.as_ref().filter(is_meant).map_or(&[], |repo| &repo.flags)
    }

    fn left_behind(&self) -> Option<String> {
        let (names, hint): (Vec<String>, _) = match self.repo {
            _ if !self.is_new() => return None,
            Some(_) => (
                self.wanted_links()
                    .filter(|name| self.links().all(|linked| linked != *name))
                    .map(String::from)
                    .collect(),
                "`link` takes only what is there and is ignored",
            ),
            None => {
                let is_copied = |name: &String| self.copies.iter().any(|copy| copy.starts_with(name));
                (
                    self.origin.ignored(&[]).ok()?.into_iter().filter(|name| !is_copied(name)).collect(),
                    "[[repos]] can copy or link them; see `supervise man worktrees`",
                )
            }
        };
        (!names.is_empty()).then(|| {
            refusal!("these did not come along: {}", text::line(&names.join(", "), 160))
                .hint(hint)
                .to_string()
        })
    }

    /// What a person should know of it. Before it is made, that goes by the checkout that it was planned from.
    pub fn notes(&self) -> Vec<String> {
        let tree = WorkTree::at(&self.path);
        let is_empty = |name: &String| !self.path.join(name).join(".git").exists();
        let mut empty = tree.as_ref().unwrap_or(&self.origin).submodule_paths().unwrap_or_default();
        empty.retain(is_empty);
        let config = Config::load();
        let notes = [
            config.error_in("worktree").map(|error| {
                format!("no ignored file is copied, since the configuration is in error: {error}")
            }),
            config
                .error_in("repos")
                .map(|error| format!("[[repos]] is not used, since it is in error: {error}"))
                .or_else(|| self.left_behind()),
            (!empty.is_empty()).then(|| {
                let (names, path) =
                    (text::line(&empty.join(", "), 200), text::word(&self.path.to_string_lossy()));
                refusal!("its submodules are left empty: {names}")
                    .shell_hint(format!("git -C {path} submodule update --init"))
                    .to_string()
            }),
        ];
        notes.into_iter().flatten().collect()
    }

    /// For a launch that failed with `error`. If the worktree has to stay, the error then says so.
    pub fn undo(&self, error: Error) -> Error {
        match self.remove() {
            Ok(()) => error,
            Err(why) => self.keep(error, &format!("{why:#}")),
        }
    }

    /// Adds to `error` that the worktree stays, and why.
    pub fn keep(&self, error: Error, why: &str) -> Error {
        let (path, branch) = (text::word(&self.path.to_string_lossy()), text::word(&self.branch));
        anyhow!(refusal!("{error:#}").hint(format!(
            "the worktree and its branch stay, since {why}; to remove them: \
             git worktree remove {path}; git branch -d {branch}"
        )))
    }

    /// Nothing is forced, so git refuses if any work has got into it.
    fn remove(&self) -> Result<()> {
        if matches!(self.start, WorktreeStart::Worktree) {
            return Ok(());
        }
        if let Ok(real) = self.path.canonicalize() {
            let table = Table::default();
            let mut users =
                table.all().filter(|info| process::cwd(info.pid).is_some_and(|cwd| cwd.starts_with(&real)));
            if let Some(user) = users.next() {
                bail!("{} (pid {}) runs in it", text::line(&user.name, 100), user.pid);
            }
            self.origin.change(&["worktree", "remove", &self.path.to_string_lossy()])?;
        }
        if let (WorktreeStart::Commit(commit, _), true) = (&self.start, self.origin.has_branch(&self.branch))
        {
            // git deletes it only while it is still at that commit.
            self.origin.change(&["update-ref", "-d", &format!("refs/heads/{}", self.branch), commit])?;
        }
        WorktreeRecord { path: self.path.clone(), ..WorktreeRecord::default() }.file().remove()
    }
}
