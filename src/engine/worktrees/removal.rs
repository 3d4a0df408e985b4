//! Removing a worktree. A dry run and a real one follow the same plan.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::commits::{self, Stranded};
use super::kept_files;
use super::target::{self, is_own_branch, origin};
use crate::model::worktree::{RemovedWorktree, WorktreeEntry};
use crate::observe::snapshot::Snapshot;
use crate::observe::worktrees::{self, WorktreeRecord};
use crate::sys::git::WorkTree;
use crate::sys::process::{self, Info, Table};
use crate::sys::refusal::refusal;
use crate::sys::store::log::log;
use crate::sys::{paths, store, text};

/// Where the staged contents go, among the files that are kept.
const STAGED: &str = ".staged/";
const HAS_AGENT: &str = "an agent runs in it";

#[derive(Clone, Copy, PartialEq)]
pub enum Removal {
    Plain,
    Forced,
    /// Its branch goes whoever has made it, and a copied file that has changed is kept like any ignored one.
    AfterMerge,
}

struct Plan {
    origin: WorkTree,
    /// The worktrees inside it, and the repositories that have files which are not committed.
    nested_work: Vec<WorkTree>,
    stranded: Vec<Stranded>,
    kept: Vec<String>,
    /// The files whose staged content is not what the folder has.
    staged: Vec<String>,
    read_only: Vec<PathBuf>,
}

fn plan(record: &WorktreeRecord, entry: &WorktreeEntry) -> Result<Plan> {
    let tree = WorkTree::at(&record.path).context("it is no worktree any more")?;
    ensure!(
        !tree.is_locked(),
        refusal!("it is locked")
            .hint(format!("`git worktree unlock {}` lifts that", text::word(&entry.path)))
    );
    let (origin, read_only, nested) =
        (origin(record, &tree)?, read_only_folders(&tree.root)?, commits::nested(&tree));
    let stranded = commits::stranded(&tree, &origin, &nested)?;
    let checkouts = nested.into_iter().filter(|inner| !inner.is_bare());
    let (nested_work, clean): (Vec<_>, Vec<_>) = checkouts
        .partition(|inner| inner.is_linked() || !inner.uncommitted().is_ok_and(|files| files.is_empty()));

    let has_changes = entry.uncommitted > 0 || entry.error.is_some();
    let (mut work, staged) =
        if has_changes { (tree.uncommitted()?, tree.only_staged()?) } else { Default::default() };
    work.extend(entry.changed_copies.iter().cloned());
    work.extend(nested_work.iter().map(|inner| format!("{}/", inner.path_within(&record.path).display())));
    for inner in &clean {
        let own = kept_files::choose(inner, &origin, Vec::new())?;
        work.extend(own.iter().map(|name| format!("{}/{name}", inner.path_within(&record.path).display())));
    }
    Ok(Plan {
        kept: kept_files::choose(&tree, &origin, work)?,
        origin,
        nested_work,
        stranded,
        staged,
        read_only,
    })
}

/// git would stop half way at such a folder. It fails for one that cannot be read, or is not ours to change.
fn read_only_folders(root: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(root).into_iter().filter_entry(|entry| entry.file_type().is_dir()) {
        let folder = entry?.into_path();
        if rustix::fs::access(&folder, rustix::fs::Access::WRITE_OK).is_err() {
            let is_ours = folder.metadata()?.uid() == rustix::process::getuid().as_raw();
            ensure!(is_ours, "{} belongs to another user", paths::shown(&folder));
            found.push(folder);
        }
    }
    Ok(found)
}

/// The programs that work in it, or on files of it. A shell that only waits at its prompt has nothing to lose.
fn programs_in(root: &Path, snapshot: &Snapshot) -> Vec<String> {
    let own: Vec<Info> = process::own_lineage().collect();
    let is_later_in_pipeline = |info: &Info| {
        own.first().is_some_and(|me| info.parent == me.parent && info.start >= me.start && info.pid > me.pid)
    };
    let servers: Vec<u32> = snapshot.servers.panes().map(|pane| pane.at.server.pid).collect();
    let uses_it = |info: &&Info| {
        let argv = process::argv(info.pid);
        let named = argv.iter().map(Into::into).chain(process::cwd(info.pid));
        named.chain(process::open_files(info.pid)).any(|path| path.starts_with(root))
            && !process::kind::is_interactive_shell(&argv)
            && !servers.contains(&info.pid)
            && !is_later_in_pipeline(info)
            && own.iter().all(|above| above.pid != info.pid)
    };
    Table::default().all().filter(uses_it).map(|info| format!("{} (pid {})", info.name, info.pid)).collect()
}

fn objections(
    root: &Path,
    entry: &WorktreeEntry,
    plan: &Plan,
    snapshot: &Snapshot,
    how: Removal,
) -> Vec<String> {
    let naming = |words: &str, names: &[String]| {
        (!names.is_empty()).then(|| format!("{words}: {}", text::line(&names.join(", "), 300)))
    };
    let counting = |n: usize, noun: &str| (n > 0).then(|| format!("it has {}", text::count(n, noun)));
    let lost = snapshot.lost().into_iter();
    let folder = |cwd: &Path| worktrees::moved(cwd).or_else(|| paths::resolve(cwd));
    let lost = lost.filter(|lost| folder(lost.cwd.as_ref()).is_some_and(|it| it.starts_with(root)));
    let nested: Vec<String> =
        plan.nested_work.iter().map(|inner| inner.path_within(root).display().to_string()).collect();
    let mut all = vec![
        entry.error.as_ref().map(|error| format!("what it holds is not known: {error}")),
        naming(HAS_AGENT, &entry.agents)
            .or_else(|| naming("a program runs in it", &programs_in(root, snapshot))),
        naming(
            "a lost agent would be resumed in it",
            &Vec::from_iter(lost.map(|lost| lost.full_name.clone())),
        ),
        counting(entry.uncommitted, "uncommitted or untracked file"),
        counting(entry.unmerged_commits, "unmerged commit"),
        naming("a copied file has changed", &entry.changed_copies).filter(|_| how != Removal::AfterMerge),
        naming("it holds another worktree, or a repository with uncommitted files", &nested),
    ];
    all.extend(
        plan.stranded
            .iter()
            .filter(|it| !it.is_left_behind)
            .map(|it| Some(format!("{} has commits that are nowhere else", it.place))),
    );
    all.dedup();
    all.into_iter().flatten().collect()
}

/// Fails for what would keep it from being removed once it is merged, and its agents are stopped with their programs.
pub fn check_removal(record: &WorktreeRecord, entry: &WorktreeEntry, snapshot: &Snapshot) -> Result<()> {
    let mut all = objections(
        &record.path,
        &WorktreeEntry { unmerged_commits: 0, ..entry.clone() },
        &plan(record, entry)?,
        snapshot,
        Removal::AfterMerge,
    );
    all.retain(|words| !words.starts_with(HAS_AGENT));
    ensure!(all.is_empty(), "it could not be removed afterwards: {}", all.join("; "));
    Ok(())
}

/// Its branch goes too, but only if we made that and it holds nothing unmerged.
pub fn remove(
    record: &WorktreeRecord,
    entry: WorktreeEntry,
    snapshot: &Snapshot,
    how: Removal,
    dry_run: bool,
) -> Result<RemovedWorktree> {
    let force = how == Removal::Forced;
    let plan = plan(record, &entry).with_context(|| format!("{} is not removed", entry.name))?;
    let objections = if force { Vec::new() } else { objections(&record.path, &entry, &plan, snapshot, how) };
    if !objections.is_empty() {
        bail!(refusal!("{} is not removed:\n  {}", entry.name, objections.join("\n  ")).shell_hint(
            "--force removes it all the same, and keeps each commit on a branch and its files for a week"
        ));
    }
    let is_to_go = |branch: &&String| match how {
        Removal::AfterMerge => is_own_branch(record, &plan.origin, branch),
        _ => record.new_branch.as_ref() == Some(branch),
    };
    let branch = entry.branch.as_ref().filter(is_to_go);
    let last_commit = record.tree().and_then(|tree| tree.commit("HEAD"));
    let branch = branch.filter(|_| entry.error.is_none() && entry.unmerged_commits == 0);
    let destination = kept_files::destination(&entry.name);
    if !dry_run {
        if let Some((branch, target)) = branch.zip(entry.target.as_ref()) {
            target::pass_on(&plan.origin, branch, target)?;
        }
        carry_out(record, &plan, &destination)?;
        log!(INFO, "worktree.removed", path = entry.path, forced = force, kept = plan.kept.len());
    }
    // Our own count has shown it merged. `--delete` alone would ask only whether HEAD has it.
    let delete =
        |branch: &String| plan.origin.change(&["branch", "--delete", "--force", "--", branch]).is_ok();
    let kept = plan.kept.iter().cloned().chain(plan.staged.iter().map(|name| format!("{STAGED}{name}")));
    let kept: Vec<String> = kept.map(|name| text::line(&name, 300)).collect();
    let is_branch_deleted = branch
        .filter(|branch| entry.absorbed || is_held_elsewhere(&plan.origin, branch))
        .is_some_and(|it| dry_run || delete(it));
    if !dry_run {
        record.file().remove()?;
    }
    Ok(RemovedWorktree {
        is_branch_deleted,
        last_commit,
        kept_in: (!kept.is_empty()).then(|| destination.to_string_lossy().into_owned()),
        kept,
        rescued: plan.stranded.iter().map(Stranded::entry).collect(),
        worktree: entry,
    })
}

/// Whether another branch or a tag has every commit of this one. Its base may have been reset since.
fn is_held_elsewhere(origin: &WorkTree, branch: &str) -> bool {
    let (own, but_own) = (format!("refs/heads/{branch}"), format!("--exclude={branch}"));
    let only_here = ["rev-list", "-1", &own, "--not", &but_own, "--branches", "--tags", "--remotes"];
    origin.query(&only_here).is_ok_and(|commit| commit.is_empty())
}

fn carry_out(record: &WorktreeRecord, plan: &Plan, destination: &Path) -> Result<()> {
    plan.stranded
        .iter()
        .try_for_each(Stranded::rescue)
        .context("it is not removed, since a commit would be lost")?;
    let unfinished = || match destination.exists() {
        true => format!("it is not removed, and some of its files are now in {}", paths::shown(destination)),
        false => "it is not removed".into(),
    };
    for folder in &plan.read_only {
        std::fs::set_permissions(folder, PermissionsExt::from_mode(folder.metadata()?.mode() | 0o200))?;
    }
    if let Some(tree) = WorkTree::at(&record.path).filter(|_| !plan.staged.is_empty()) {
        store::make_dir(destination)?;
        let prefix = format!("--prefix={}/{STAGED}", destination.display());
        let args =
            ["checkout-index", &prefix, "--"].into_iter().chain(plan.staged.iter().map(String::as_str));
        tree.change(&args.collect::<Vec<_>>()).with_context(unfinished)?;
    }
    kept_files::keep(&record.path, &plan.kept, destination).with_context(unfinished)?;
    // The plan has made git's own checks, which would also refuse a submodule that holds nothing.
    let remove = |from: &WorkTree, path: &Path| {
        from.change_whole(&["worktree", "remove", "--force", &path.to_string_lossy()])
    };
    remove(&plan.origin, &record.path).with_context(unfinished)?;
    for inner in plan.nested_work.iter().filter(|inner| inner.is_linked()) {
        // Its repository would go on counting its branch as checked out.
        let _ = WorkTree::at(&inner.main_root()).map(|main| remove(&main, &inner.root));
    }
    Ok(())
}
