//! Imports point down only.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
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

/// The words and punctuation of some code, without its comments. `::` is one token.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    for mut rest in text.lines().map(str::trim).filter(|line| !line.starts_with("//")) {
        while let Some(first) = rest.chars().next() {
            let length = match first {
                _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
                _ if rest.starts_with("::") => 2,
                _ => first.len_utf8(),
            };
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

/// Reads one path, or one tree of a `use`, and returns the tokens after it.
/// Each path is added to `found` with the name by which it is then known.
fn read_tree<'a, 't>(
    mut tokens: &'t [&'a str],
    mut path: Vec<&'a str>,
    found: &mut Vec<(&'a str, Vec<&'a str>)>,
) -> &'t [&'a str] {
    while let [segment, "::", rest @ ..] = tokens {
        path.push(segment);
        tokens = rest;
    }
    let [last, rest @ ..] = tokens else { return tokens };
    tokens = rest;
    if *last == "{" {
        while !matches!(tokens, [] | ["}", ..]) {
            tokens = read_tree(tokens, path.clone(), found);
            tokens = tokens.strip_prefix(&[","]).unwrap_or(tokens);
        }
        return tokens.get(1..).unwrap_or_default();
    }
    path.extend(Some(*last).filter(|last| *last != "self"));
    let (name, rest) = match tokens {
        ["as", name, rest @ ..] => (*name, rest),
        _ => (path.last().copied().unwrap_or_default(), tokens),
    };
    found.push((name, path));
    rest
}

/// `src/ui/cli/mod.rs` is `ui`, `cli`.
fn module_of(file: &Path) -> Vec<&str> {
    let parts = file.iter().skip(1).map(|part| part.to_str().unwrap().trim_end_matches(".rs"));
    parts.filter(|part| *part != "mod").collect()
}

/// Everything of this crate that a file names, in a `use` or in place, as paths from the crate's root.
/// Its unit tests are left out, since `super` means something else in them.
fn references<'a>(file: &'a Path, text: &'a str) -> Vec<Vec<&'a str>> {
    let tokens = tokens(text.split("#[cfg(test)]\nmod tests").next().unwrap());
    let (mut imports, mut paths, mut rest) = (Vec::new(), Vec::new(), &tokens[..]);
    while let [first, after @ ..] = rest {
        rest = match (*first, after) {
            ("use", [_, "::", ..]) => read_tree(after, Vec::new(), &mut imports),
            (_, ["::", ..]) => read_tree(rest, Vec::new(), &mut paths),
            _ => after,
        };
    }
    let through_import = |path: &Vec<&'a str>| match imports.iter().find(|(name, _)| *name == path[0]) {
        Some((_, import)) => [import, &path[1..]].concat(),
        None => path.clone(),
    };
    let module = module_of(file);
    let is_child = |name: &str| tokens.windows(3).any(|three| three == ["mod", name, ";"]);
    let from_root = |path: Vec<&'a str>| match path.iter().take_while(|part| **part == "super").count() {
        0 if is_child(path[0]) => Some([&module[..], &path].concat()),
        0 => path.strip_prefix(&["crate"]).map(<[_]>::to_vec),
        ups => Some([&module[..module.len() - ups], &path[ups..]].concat()),
    };
    let imported = imports.iter().map(|(_, path)| path.clone());
    imported.chain(paths.iter().map(|(_, path)| through_import(path))).filter_map(from_root).collect()
}

#[test]
fn every_form_of_a_reference_is_seen() {
    let text = "use crate::sys::{self, tmux::{self as t, ansi}};\nuse super::out;\n\
        // crate::hook\nfn f() { t::require(); crate::engine::run() }";
    let found: Vec<_> =
        references("src/ui/cli/log.rs".as_ref(), text).iter().map(|path| path.join("::")).collect();
    assert_eq!(
        found,
        ["sys", "sys::tmux", "sys::tmux::ansi", "ui::cli::out", "sys::tmux::require", "engine::run"]
    );
}

#[test]
fn faces_use_only_api_model_and_pure_helpers() {
    let everywhere = [
        "ui",
        "api",
        "model",
        "sys::text",
        "sys::clock",
        "sys::refusal",
        "sys::tmux::ansi",
        "sys::tmux::literal",
    ];
    for (file, text) in sources("src/ui".as_ref()) {
        // These two write the manual and open the browser where the user sits, whichever host runs the agents.
        let here: &[&str] = match module_of(&file)[..] {
            ["ui", "cli", "man"] => &["sys::store::private", "sys::store::replace", "sys::store::Durability"],
            ["ui", "cli", "web"] => &["sys::process::spawn_unwatched"],
            _ => &[],
        };
        for path in references(&file, &text) {
            // The module around an allowed item may be imported, since each use of it is checked too.
            let allows = |allowed: &&str| allowed.split("::").zip(&path).all(|(a, b)| a == *b);
            assert!(everywhere.iter().chain(here).any(allows), "{} uses {}", file.display(), path.join("::"));
        }
    }
}

/// The shortest cycle through each module that is in one.
fn cycles(uses: &BTreeMap<String, BTreeSet<String>>) -> Vec<String> {
    let mut cycles = Vec::new();
    for start in uses.keys() {
        let (mut pending, mut seen) = (VecDeque::from([vec![start.as_str()]]), BTreeSet::new());
        while let Some(chain) = pending.pop_front() {
            let next = uses.get(chain[chain.len() - 1]).into_iter().flatten();
            for module in next.filter(|module| seen.insert(*module)) {
                if module == start {
                    cycles.push(format!("{} -> {start}", chain.join(" -> ")));
                }
                pending.push_back([&chain[..], &[module]].concat());
            }
        }
    }
    cycles
}

#[test]
fn the_modules_of_a_floor_form_no_cycle() {
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for (file, text) in &sources("src".as_ref()) {
        let [floor, module, ..] = module_of(file)[..] else { continue };
        let siblings = references(file, text).into_iter().filter_map(|path| match path[..] {
            [own, other, ..] if own == floor && other != module => Some(format!("{floor}::{other}")),
            _ => None,
        });
        uses.entry(format!("{floor}::{module}")).or_default().extend(siblings);
    }
    assert_eq!(cycles(&uses), [""; 0]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let files = sources("src".as_ref());
    let mut modules: BTreeSet<Vec<&str>> = files.iter().map(|(file, _)| module_of(file)).collect();
    // It is `linux.rs` or `macos.rs`.
    modules.insert(vec!["sys", "process", "system"]);
    // The file in which a path ends, and the item there. A path that ends at a module takes nothing from it yet.
    let place = |path: &[&str]| {
        let depth = (1..=path.len()).rev().find(|&depth| modules.contains(&path[..depth]))?;
        Some((path[..depth].join("::"), path.get(depth)?.to_string()))
    };
    let (mut passed_on, mut taken) = (BTreeMap::new(), Vec::new());
    for (file, text) in &files {
        let own = module_of(file).join("::");
        // What a file only passes on with `pub use` belongs to the file that defines it.
        let has_line = |statement: &str, start: &str| statement.lines().any(|line| line.starts_with(start));
        let statements = || text.split("#[cfg(test)]\nmod tests").next().unwrap().split_inclusive(";\n");
        let is_shared = |statement: &&str| {
            ["pub use ", "mod ", "pub mod "].iter().any(|start| has_line(statement, start))
        };
        let exports: String = statements().filter(is_shared).collect();
        for (from, item) in references(file, &exports).iter().filter_map(|path| place(path)) {
            passed_on.insert((own.clone(), item.clone()), (from, item));
        }
        let code: String = statements().filter(|statement| !has_line(statement, "pub use ")).collect();
        taken.extend(
            references(file, &code).iter().filter_map(|path| place(path)).map(|place| (own.clone(), place)),
        );
    }
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for (user, place) in taken {
        let (source, _) =
            std::iter::successors(Some(&place), |place| passed_on.get(*place)).take(5).last().unwrap();
        if *source != user {
            uses.entry(user).or_default().insert(source.clone());
        }
    }
    let cycles = cycles(&uses);
    assert!(cycles.is_empty(), "{cycles:#?}");
}

#[test]
fn no_floor_imports_from_one_above_it() {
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
    let writers = [
        "store::save(",
        "store::replace(",
        "store::remove(",
        "store::rename(",
        "store::append(",
        "store::make_dir(",
        "store::set_aside(",
        "store::locked(",
        ".save(",
        ".mark()",
        ".edit(",
        ".change(",
        ".update(",
        ".remove()",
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

#[test]
fn only_clients_names_a_vendors_module() {
    let (inside, outside): (Vec<_>, Vec<_>) =
        sources("src".as_ref()).into_iter().partition(|(file, _)| file.starts_with("src/clients"));
    let vendors: Vec<&str> = inside
        .iter()
        .filter(|(_, text)| text.contains("impl Client for"))
        .map(|(file, _)| module_of(file)[1])
        .collect();
    assert!(vendors.contains(&"claude") && vendors.contains(&"codex"), "{vendors:?}");
    let names_vendor = |(file, text): &&(PathBuf, String)| {
        // The tokens cover unit tests too, and the references an import under another name.
        tokens(text).windows(2).any(|pair| vendors.contains(&pair[0]) && pair[1] == "::")
            || references(file, text)
                .iter()
                .any(|path| matches!(path[..], ["clients", module, ..] if vendors.contains(&module)))
    };
    let offenders: Vec<_> = outside.iter().filter(names_vendor).map(|(file, _)| file).collect();
    assert!(offenders.is_empty(), "these should go through a trait of `Client`: {offenders:#?}");
}

#[test]
fn no_two_types_have_one_name() {
    // A subcommand's arguments are known by their module, and an MCP tool's and a request's by the action's name.
    let is_excused = |path: &Path, name: &str| {
        matches!(name, "Args" | "Verb") && path.parent().unwrap().ends_with("cli")
            || ["mcp/tools.rs", "model/action.rs", "model/question.rs"]
                .iter()
                .any(|file| path.ends_with(file))
    };
    let mut homes: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    for (path, text) in sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        for pair in tokens(text.split("#[cfg(test)]\nmod tests").next().unwrap()).windows(2) {
            let is_type =
                matches!(pair[0], "struct" | "enum" | "trait") && pair[1].starts_with(char::is_uppercase);
            if is_type && !is_excused(&path, pair[1]) {
                homes.entry(pair[1].into()).or_default().push(path.clone());
            }
        }
    }
    assert!(homes.len() > 300, "only {} types were found", homes.len());
    homes.retain(|_, paths| paths.len() > 1);
    assert!(homes.is_empty(), "{homes:#?}");
}
