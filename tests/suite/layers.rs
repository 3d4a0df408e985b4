//! Imports point down only.

use std::path::{Path, PathBuf};

/// From the top down. The hook starts the watcher and greets with the audit, and `doctor` asks after the watcher.
const FLOORS: [&str; 10] =
    ["ui", "api", "hook", "setup", "watcher", "engine", "observe", "clients", "model", "sys"];

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.extension() {
        None => sources(&path),
        Some(extension) if extension == "rs" => vec![(path.clone(), std::fs::read_to_string(path).unwrap())],
        Some(_) => Vec::new(),
    };
    paths.flat_map(read).collect()
}

fn is_source_absent() -> bool {
    let is_absent = !Path::new("src").exists();
    if is_absent {
        eprintln!("skipped: this copy of the suite has no source beside it");
    }
    is_absent
}

#[test]
fn no_floor_imports_from_one_above_it() {
    if is_source_absent() {
        return;
    }
    for entry in std::fs::read_dir("src").unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir()) {
        let height =
            FLOORS.iter().position(|floor| entry.file_name() == *floor).expect("a floor that is not listed");
        for (path, text) in sources(&entry.path()) {
            for (at, _) in text.match_indices("crate::") {
                let rest = &text[at + "crate::".len()..];
                let named =
                    rest.strip_prefix('{').map_or(rest.split(':').next(), |list| list.split('}').next());
                let words = named.unwrap().split(|c: char| !c.is_alphanumeric());
                let above: Vec<_> = words.filter(|word| FLOORS[..height].contains(word)).collect();
                assert!(above.is_empty(), "{} imports from {above:?}", path.display());
            }
        }
    }
}

#[test]
fn observe_calls_nothing_that_writes() {
    if is_source_absent() {
        return;
    }
    let writers = [
        "store::save",
        "store::replace",
        "store::remove",
        "store::rename",
        "store::append",
        "store::expire",
        "store::make_dir",
        "store::set_aside",
        "store::locked",
        "update_slot",
        "change_slot",
        "Lock::open",
        "log!(",
        "log::write",
        "log::failure",
        "fs::write",
        "File::create",
        "tmux::perform",
    ];
    for (path, text) in sources("src/observe".as_ref()) {
        let code = text.split("#[cfg(test)]").next().unwrap();
        let called: Vec<_> = writers.iter().filter(|writer| code.contains(**writer)).collect();
        assert!(called.is_empty(), "{} calls {called:?}", path.display());
    }
}
