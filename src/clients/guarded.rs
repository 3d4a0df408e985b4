//! The files that hold a client's settings, or can register or be a hook. No approval rule reaches them.

use std::path::{Path, PathBuf};

use super::{with_settings, without_settings};
use crate::sys::process::Env;

/// The user's and this project's. `agents_home` is where the agent that asks keeps its files.
pub fn places(agents_home: &Path, project: &Path) -> Vec<PathBuf> {
    let env = Env::own();
    let mut places = Vec::new();
    for (client, settings) in with_settings() {
        // Its home also holds plans and notes, which a rule may cover.
        let names = settings.guarded_names();
        for home in [agents_home, &client.home(&env), &settings.project_home(project)] {
            places.extend(names.in_home.iter().map(|name| home.join(name)));
        }
        for folder in [&env.home(), project] {
            places.extend(names.anywhere.iter().map(|name| folder.join(name)));
        }
    }
    places.extend(super::all().flat_map(|client| client.hook_files(&client.home(&env), project)));
    places.push(super::file_folder());
    // We do not know which of the other clients' files are harmless, so their whole homes are guarded.
    places.extend(without_settings().map(|client| client.home(&env)));
    places
}

/// The ends of such paths, which are guarded in every other project too.
pub fn names() -> Vec<PathBuf> {
    let mut names = Vec::new();
    for (_, settings) in with_settings() {
        let (guarded, home) = (settings.guarded_names(), settings.project_home("".as_ref()));
        names.extend(guarded.anywhere.iter().map(PathBuf::from));
        names.extend(guarded.in_home.iter().map(|name| home.join(name)));
    }
    names.extend(without_settings().flat_map(|client| client.hook_files("/dev/null".as_ref(), "".as_ref())));
    names.extend(without_settings().map(|client| format!(".{}", client.name()).into()));
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_clients_settings_are_guarded_at_home_in_this_project_and_in_any_other() {
        let (home, places) = (Env::own().home(), places("/agent".as_ref(), "/project".as_ref()));
        for path in ["/agent/settings.json", "/project/.mcp.json", "/project/.github/hooks"] {
            assert!(places.contains(&path.into()), "{path}");
        }
        assert!(places.contains(&home.join(".cursor")));
        for name in [".claude/settings.json", ".mcp.json", ".github/hooks", ".codex"] {
            assert!(names().contains(&name.into()), "{name}");
        }
    }
}
