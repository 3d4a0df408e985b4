//! The files of a removed worktree that cannot be made again. They stay in the state folder for a week.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::copies;
use crate::sys::git::WorkTree;
use crate::sys::store::{self, DAY, Format, Place, Plain, Writing};
use crate::sys::{clock, process, text};

const MOVED_WITHIN: Duration = Duration::from_secs(3600);

/// The folders that a package manager, a compiler or a test runner fills again.
const REBUILT_FOLDERS: &str = "node_modules bower_components vendor Pods deps target build _build .build dist \
    coverage htmlcov DerivedData __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox .gradle .next .nuxt \
    .svelte-kit .turbo .parcel-cache .angular .dart_tool .zig-cache zig-out .stack-work dist-newstyle";
/// Such a folder by any name holds one of these.
const REBUILT_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const REBUILT_ENDINGS: [&str; 5] = [".egg-info/", ".pyc", ".o", ".tsbuildinfo", ".DS_Store"];

/// A folder for each removal.
pub const REMOVED: Format<Plain, str> =
    Format::plain("removed", Place::Shared("removed/*"), Writing::Replaced).kept_for(DAY.saturating_mul(7));

/// A place of its own for this removal.
pub fn destination(worktree: &str) -> PathBuf {
    REMOVED.at(&format!("{worktree}-{}-{}", clock::now().strftime("%Y%m%d"), text::random(2))).path
}

fn is_rebuilt(root: &Path, name: &str) -> bool {
    let folder = name.strip_suffix('/').and_then(|path| path.rsplit('/').next());
    REBUILT_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || folder.is_some_and(|folder| {
            REBUILT_FOLDERS.split(' ').any(|known| known == folder)
                || REBUILT_MARKS.iter().any(|mark| root.join(name).join(mark).exists())
        })
}

/// The settings and databases at the top of a build folder, which no build has made.
fn strays(root: &Path, folder: &str) -> Vec<String> {
    let entries =
        root.join(folder).read_dir().into_iter().flatten().flatten().filter(|_| folder.ends_with('/'));
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let is_stray =
        |name: &String| name.starts_with(".env") || name.ends_with(".db") || name.contains(".sqlite");
    names.filter(is_stray).map(|name| format!("{folder}{name}")).collect()
}

/// The ignored files and folders, also in submodules.
fn ignored(tree: &WorkTree) -> Result<Vec<String>> {
    let mut all = tree.ignored(&[])?;
    for (path, submodule) in tree.submodules()? {
        all.extend(
            submodule.as_ref().map_or(Ok(Vec::new()), ignored)?.iter().map(|name| format!("{path}/{name}")),
        );
    }
    Ok(all)
}

/// The ignored files that are worth keeping, and of `work` what is there. None is inside another.
pub fn choose(tree: &WorkTree, origin: &WorkTree, work: Vec<String>) -> Result<Vec<String>> {
    let is_in_origin = |name: &str| {
        let here = copies::digest(&tree.root.join(name)).filter(|_| !name.ends_with('/'));
        here.is_some() && here == copies::digest(&origin.root.join(name))
    };
    let is_worth = |name: &String| {
        !is_rebuilt(&tree.root, name) && !is_in_origin(name) && !copies::is_link_to(origin, tree, name)
    };
    let (worth, rest): (Vec<String>, Vec<String>) = ignored(tree)?.into_iter().partition(is_worth);
    let strays = rest.iter().flat_map(|name| strays(&tree.root, name));
    let sorted: BTreeSet<String> = worth.into_iter().chain(strays).chain(work).collect();
    let mut chosen: Vec<String> =
        sorted.into_iter().filter(|name| !paths_of(&tree.root, name).is_empty()).collect();
    chosen.dedup_by(|name, outer| outer.ends_with('/') && name.starts_with(&**outer));
    Ok(chosen)
}

/// What is there by this name. git's output has lost the bytes of a name that are no UTF-8.
fn paths_of(root: &Path, name: &str) -> Vec<PathBuf> {
    let step = |folder: &PathBuf, part: &str| -> Vec<PathBuf> {
        if !part.contains('\u{fffd}') {
            return vec![folder.join(part)];
        }
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy() == part)
            .map(|entry| entry.path())
            .collect()
    };
    let mut paths = name
        .split_terminator('/')
        .fold(vec![root.to_owned()], |folders, part| folders.iter().flat_map(|it| step(it, part)).collect());
    paths.retain(|path| path.symlink_metadata().is_ok());
    paths
}

pub fn keep(root: &Path, names: &[String], destination: &Path) -> Result<()> {
    for from in names.iter().flat_map(|name| paths_of(root, name)) {
        let to = destination.join(from.strip_prefix(root)?);
        to.parent().map(store::make_dir).transpose()?;
        match std::fs::rename(&from, &to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                let ran = process::run(Command::new("mv").arg(&from).arg(&to), b"", MOVED_WITHIN)?;
                ensure!(ran.success, "{}", text::line(&ran.stderr, 300));
            }
            moved => moved.with_context(|| format!("cannot move {}", from.display()))?,
        }
    }
    Ok(())
}
