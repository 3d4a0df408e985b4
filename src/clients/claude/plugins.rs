//! Where enabled plugins, skills and agents keep their hooks.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sys::{paths, store};

/// The folders of the plugin called `name@marketplace`.
pub fn roots(home: &Path, id: &str) -> Vec<PathBuf> {
    let listing = |file: &str| store::load::<Value>(&home.join("plugins").join(file)).unwrap_or_default();
    let installed = listing("installed_plugins.json")["plugins"][id].take();
    // Older versions list one installation, and newer ones a list of them.
    let installations = installed.as_array().cloned().unwrap_or_else(|| vec![installed]);
    let recorded = installations.iter().filter_map(|one| one["installPath"].as_str()).map(paths::expand_home);
    let roots: Vec<PathBuf> = recorded.filter(|root| root.is_dir()).collect();
    let (name, marketplace) = id.split_once('@').unwrap_or((id, ""));
    if !roots.is_empty() {
        return roots;
    }
    let marketplace_folder =
        listing("known_marketplaces.json")[marketplace]["installLocation"].as_str().map(PathBuf::from);
    let marketplace_folder =
        marketplace_folder.unwrap_or_else(|| home.join("plugins/marketplaces").join(marketplace));
    let cache = home.join("plugins/cache").join(marketplace).join(name);
    let guesses = store::list(&cache).chain([
        cache,
        marketplace_folder.join("plugins").join(name),
        home.join("plugins").join(name),
    ]);
    guesses.filter(|root| root.join("hooks").is_dir() || root.join(".claude-plugin").is_dir()).collect()
}

/// A plugin's files that may hold `hooks`: the usual one, its manifest, and those that the manifest names.
pub fn hook_files(root: &Path) -> Vec<PathBuf> {
    let manifest = root.join(".claude-plugin/plugin.json");
    let named = store::load::<Value>(&manifest).unwrap_or_default()["hooks"].take();
    let named = named.as_array().cloned().unwrap_or_else(|| vec![named]);
    let named = named.iter().filter_map(Value::as_str).map(|file| root.join(file));
    named.chain([root.join("hooks/hooks.json"), manifest]).collect()
}

/// The skills, agents and commands below `root`.
pub fn definitions(root: &Path) -> Vec<PathBuf> {
    let skills = store::list(&root.join("skills")).map(|skill| skill.join("SKILL.md"));
    let entries = ["agents", "commands"].into_iter().flat_map(|folder| store::list(&root.join(folder)));
    let with_below = |entry: PathBuf| store::list(&entry).chain([entry]);
    let files = entries
        .flat_map(with_below)
        .flat_map(with_below)
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter();
    skills.chain(files.filter(|file| file.extension().is_some_and(|extension| extension == "md"))).collect()
}

/// The commands under `hooks:` in a file's front matter, and whether each was read exactly.
pub fn front_matter_commands(text: &str) -> Vec<(String, bool)> {
    let Some(text) = text.trim_start().strip_prefix("---") else { return Vec::new() };
    let front = text.lines().skip(1).take_while(|line| line.trim_end() != "---");
    let mut lines = front.skip_while(|line| !line.starts_with("hooks:"));
    let first = lines.next();
    let lines = first.into_iter().chain(lines.take_while(|line| !line.starts_with(char::is_alphabetic)));
    let commands =
        |line: &str| match line.trim_start_matches([' ', '-']).strip_prefix("command:").map(str::trim) {
            _ if line.trim_start().starts_with('#') => Vec::new(),
            Some(value) if value.starts_with('"') => {
                let mut strings = serde_json::Deserializer::from_str(value).into_iter::<String>();
                vec![
                    strings
                        .next()
                        .and_then(Result::ok)
                        .map_or((value[1..].into(), false), |command| (command, true)),
                ]
            }
            Some(value) if let Some(quoted) = value.strip_prefix('\'') => {
                vec![
                    quoted
                        .rsplit_once('\'')
                        .map_or((quoted.into(), false), |(command, _)| (command.replace("''", "'"), true)),
                ]
            }
            Some(value) => vec![(value.into(), !value.starts_with(['|', '>']))],
            // A line of a block, or YAML in its flow style: any piece may be a command.
            None => line
                .split(['"', '\'', ',', '[', ']'])
                .chain([line])
                .map(|piece| (piece.trim_end_matches([' ', '}']).into(), false))
                .collect(),
        };
    lines.flat_map(commands).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn only_the_hooks_of_the_front_matter_are_read(command in "[a-z][a-z \"'$/.]{0,20}", junk in "(?s).{0,40}") {
            let quoted = [Value::from(command.clone()).to_string(), format!("'{}'", command.replace('\'', "''"))];
            for value in quoted {
                let text = format!("---\r\nhooks:\r\n  - command: {value}\r\nx:\r\n  command: no\r\n---\r\n{junk}");
                let exact: Vec<_> = front_matter_commands(&text).into_iter().filter(|(_, exact)| *exact).collect();
                assert_eq!(exact, [(command.clone(), true)]);
            }
            front_matter_commands(&format!("---\nhooks:\n command: {junk}"));
        }
    }
}
