//! The files that hold a client's settings, or can register or be a hook. No approval rule reaches them.

use std::path::{Path, PathBuf};

use super::claude::permission::{GUARDED, GUARDED_ANYWHERE};
use super::claude::{Claude, project_home};
use super::{ALL, Client};
use crate::sys::process::Env;

/// All of another client's folder is guarded. Claude Code's also holds plans and notes, which a rule may cover.
fn others() -> impl Iterator<Item = &'static dyn Client> {
    ALL.into_iter().filter(|client| client.name() != Claude.name())
}

/// The user's and this project's. `agents_home` is where the agent that asks keeps its files.
pub fn places(agents_home: &Path, project: &Path) -> Vec<PathBuf> {
    let env = Env::own();
    let homes = [agents_home.to_owned(), Claude.home(&env), project_home(project)];
    let mut places: Vec<PathBuf> =
        homes.iter().flat_map(|home| GUARDED.map(|name| home.join(name))).collect();
    places.extend(ALL.iter().flat_map(|client| client.hook_files(&client.home(&env), project)));
    places.extend(
        [&env.home(), project].iter().flat_map(|folder| GUARDED_ANYWHERE.map(|name| folder.join(name))),
    );
    places.extend(others().map(|client| client.home(&env)));
    places
}

/// The ends of such paths, which are guarded in every other project too.
pub fn names() -> Vec<PathBuf> {
    let mut names = Vec::from(GUARDED_ANYWHERE.map(PathBuf::from));
    names.extend(GUARDED.map(|name| project_home("".as_ref()).join(name)));
    names.extend(others().flat_map(|client| client.hook_files("/dev/null".as_ref(), "".as_ref())));
    names.extend(others().map(|client| format!(".{}", client.name()).into()));
    names
}
