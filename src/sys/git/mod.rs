//! Git repositories. They are read from their files, so that looking takes no lock.

mod changes;
mod compare;
mod merging;
mod stranded;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub use compare::{Comparison, FileChange};

use super::process::{self, Env, Info, Table};
use super::{store, text};

/// A checkout may be large, and runs the repository's own hooks.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(300);
const QUERY_TIMEOUT: Duration = Duration::from_secs(30);
/// Overrides the settings by which a repository has git run a program though it only reads.
const NO_PROGRAMS: [&str; 3] = ["core.fsmonitor=", "core.hooksPath=/dev/null", "log.showSignature=false"];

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

    pub fn at(root: &Path) -> Option<Self> {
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

    /// The branch that is checked out, if any is.
    pub fn branch(&self) -> Option<String> {
        let head = store::read_text(&self.own.join("HEAD")).ok()??;
        // With reftable, this file names no real branch.
        let name = head.trim().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid")?;
        Some(text::line(name, 200))
    }

    /// When its `HEAD` last came to another commit.
    pub fn last_commit(&self) -> Option<jiff::Timestamp> {
        let changed = |name: &str| self.own.join(name).metadata().ok()?.modified().ok();
        let log = store::read_end(&self.own.join("logs/HEAD"), 4096).map(|(end, _)| end).unwrap_or_default();
        let is_move = |entry: &&str| entry.split(' ').next() != entry.split(' ').nth(1);
        // An entry has only seconds, so for the last one the file's own time is better.
        match log.lines().rfind(is_move).filter(|&entry| Some(entry) != log.lines().last()) {
            Some(entry) => {
                jiff::Timestamp::from_second(entry.split('\t').next()?.rsplit(' ').nth(1)?.parse().ok()?).ok()
            }
            None => {
                ["logs/HEAD", "reftable/tables.list", "HEAD"].into_iter().find_map(changed)?.try_into().ok()
            }
        }
    }

    /// Whether it was made by `git worktree add`.
    pub fn is_linked(&self) -> bool {
        self.own != self.common
    }

    /// The folder in which its repository keeps track of it. That stays the same when it is moved.
    pub fn registration(&self) -> &Path {
        &self.own
    }

    /// Where it would keep track of a worktree that was made at `path`.
    pub fn registration_for(&self, path: &Path) -> PathBuf {
        self.common.join("worktrees").join(path.file_name().unwrap_or_default())
    }

    /// The worktree that is registered there now.
    pub fn registered(registration: &Path) -> Option<Self> {
        let pointer = store::read_text(&registration.join("gitdir")).ok()??;
        Self::at(&registration.join(pointer.trim_end_matches('\n')).parent()?.canonicalize().ok()?)
    }

    pub fn has_branch(&self, branch: &str) -> bool {
        self.tip_of(branch).is_some()
    }

    /// Unlike `commit`, it takes only a branch's very name, and nothing like `main~1`.
    pub fn tip_of(&self, branch: &str) -> Option<String> {
        Some(
            self.query(&["show-ref", "--verify", "--hash", &format!("refs/heads/{branch}")])
                .ok()?
                .trim()
                .into(),
        )
    }

    pub fn is_ancestor(&self, commit: &str, of: &str) -> bool {
        self.query(&["merge-base", "--is-ancestor", commit, of]).is_ok()
    }

    pub fn ignores(&self, name: &str) -> bool {
        self.query(&["check-ignore", "--quiet", "--", name]).is_ok()
    }

    /// Has all work trees of the repository ignore this path, with no change to a file that is committed.
    pub fn exclude(&self, name: &str) -> Result<()> {
        let escaped: String =
            name.chars().flat_map(|c| "\\*?[ ".contains(c).then_some('\\').into_iter().chain([c])).collect();
        store::append_lines(&self.common.join("info/exclude"), &format!("/{escaped}\n"))
    }

    pub fn is_locked(&self) -> bool {
        self.own.join("locked").exists()
    }

    /// The root of the checkout that a linked worktree belongs to, or else its own.
    pub fn main_root(&self) -> PathBuf {
        let main = self.common.parent().filter(|_| self.is_linked() && self.common.ends_with(".git"));
        main.unwrap_or(&self.root).into()
    }

    /// The outermost repository of which this is a submodule, if it is one.
    pub fn superproject(&self) -> Option<Self> {
        let outer = self.query(&["rev-parse", "--show-superproject-working-tree"]).ok()?;
        let outer = Self::at(Path::new(outer.strip_suffix('\n')?)).filter(|outer| outer.root != self.root)?;
        Some(outer.superproject().unwrap_or(outer))
    }

    /// Every work tree of its repository that is still there, with its branch. The main one is first.
    pub fn siblings(&self) -> Result<Vec<(Self, Option<String>)>> {
        let listing = self.query(&["worktree", "list", "--porcelain"])?;
        let read = |entry: &str| {
            let field = |name: &str| entry.lines().find_map(|line| line.strip_prefix(name));
            // For a submodule, git names its repository in place of its main work tree.
            let path = Path::new(field("worktree ")?);
            let tree = Self::at(path)
                .or_else(|| (path == self.common && !self.is_linked()).then(|| self.clone()))?;
            Some((tree, field("branch refs/heads/").map(str::to_owned)))
        };
        Ok(listing.split("\n\n").filter_map(read).collect())
    }

    /// The ignored files that match these patterns. With none it is all of them, and a whole folder counts as one.
    pub fn ignored(&self, patterns: &[String]) -> Result<Vec<String>> {
        let specs = patterns.iter().flat_map(|pattern| {
            let pattern = pattern.trim_end_matches('/');
            [format!(":(glob){pattern}"), format!(":(glob){pattern}/**")]
        });
        let specs: Vec<String> = specs.collect();
        let mut args = vec!["ls-files", "-z", "--others", "--ignored", "--exclude-standard"];
        args.push(if specs.is_empty() { "--directory" } else { "--" });
        args.extend(specs.iter().map(String::as_str));
        Ok(self.query(&args)?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// The commit that a name stands for.
    pub fn commit(&self, name: &str) -> Option<String> {
        let found = self.query(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ]);
        found.ok().map(|commit| commit.trim().to_owned())
    }

    /// How many of HEAD's commits none of these has.
    pub fn commits_not_in(&self, others: impl IntoIterator<Item = String>) -> Result<usize> {
        let others: Vec<String> = others.into_iter().collect();
        let args =
            ["rev-list", "--count", "HEAD", "--not"].into_iter().chain(others.iter().map(String::as_str));
        self.query(&args.collect::<Vec<_>>())?.trim().parse().context("git gave no count of commits")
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
            true => self.query(&["stash", "list"]).ok(),
            false => store::read(&self.common.join("logs/refs/stash"))
                .ok()
                .flatten()
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        };
        list.map_or(0, |list| list.lines().count())
    }

    pub fn submodule_paths(&self) -> Result<Vec<String>> {
        let index = self.query(&["ls-files", "--stage", "-z"])?;
        Ok(index
            .split('\0')
            .filter_map(|entry| Some(entry.strip_prefix("160000 ")?.split_once('\t')?.1.into()))
            .collect())
    }

    /// The path of each submodule, and its work tree if it is checked out.
    pub fn submodules(&self) -> Result<Vec<(String, Option<Self>)>> {
        let checkout = |path: &str| {
            let folder = self.root.join(path).canonicalize().ok()?;
            Self::at(&folder).filter(|_| folder.starts_with(&self.root) && folder != self.root)
        };
        Ok(self.submodule_paths()?.iter().map(|path| (path.clone(), checkout(path))).collect())
    }

    /// Runs a git command that only reads, and lets it start no program that the repository names.
    pub fn query(&self, args: &[&str]) -> Result<String> {
        self.query_with(&[], args)
    }

    fn query_with(&self, settings: &[String], args: &[&str]) -> Result<String> {
        run(self.reader(settings), args, QUERY_TIMEOUT)
    }

    fn reader(&self, settings: &[String]) -> Command {
        let mut command = self.fetching_reader(settings);
        // A partial clone fetches what it lacks, through the repository's own transport commands.
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
        command
    }

    fn fetching_reader(&self, settings: &[String]) -> Command {
        let mut command = self.command();
        for setting in NO_PROGRAMS.into_iter().chain(settings.iter().map(String::as_str)) {
            command.args(["-c", setting]);
        }
        command
    }

    /// Runs a git command that changes the repository, with its hooks and filters, as the user's own would.
    pub fn change(&self, args: &[&str]) -> Result<String> {
        output(process::run_with_files(self.command().args(args), CHANGE_TIMEOUT), args)
    }

    /// The same for a change that must not stop half way. It goes on if we are killed, and opens no editor.
    pub fn change_whole(&self, args: &[&str]) -> Result<String> {
        let mut command = self.command();
        command.args(args).env("GIT_EDITOR", "true").process_group(0);
        output(process::run_with_files(&mut command, CHANGE_TIMEOUT), args)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        command.arg("--no-optional-locks").arg("-C").arg(&self.root);
        // A submodule's repository may name a work tree that has gone.
        command.args(["--git-dir=.", "--work-tree=."].iter().filter(|_| self.is_bare()));
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG"] {
            command.env_remove(inherited);
        }
        command
    }
}

fn run(mut command: Command, args: &[&str], timeout: Duration) -> Result<String> {
    output(process::run(command.args(args), b"", timeout), args)
}

/// Returns what git printed.
fn output(ran: std::io::Result<process::Ran>, args: &[&str]) -> Result<String> {
    let ran = ran.context("cannot run git")?;
    ensure!(
        ran.success,
        "git {} failed: {}",
        args.iter()
            .find(|arg| arg.bytes().all(|byte| byte == b'-' || byte.is_ascii_lowercase())
                && !arg.starts_with('-'))
            .unwrap_or(&""),
        text::ending(if ran.stderr.trim().is_empty() { &ran.stdout } else { &ran.stderr }, 400)
    );
    Ok(ran.stdout)
}
