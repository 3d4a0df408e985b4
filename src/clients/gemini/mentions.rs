//! Gemini attaches any file whose path holds the word after an `@`, and calls a subagent of that name.

use std::path::Path;

use walkdir::WalkDir;

/// Its search leaves these folders out.
const SKIPPED: [&str; 5] = ["node_modules", ".git", "bower_components", ".svn", ".hg"];
/// A larger tree is taken to hold a match.
const MOST_ENTRIES: usize = 50_000;

pub fn would_find(rest: &str, is_in_word: bool, folders: &[&Path]) -> bool {
    let word =
        rest.split(|c: char| c.is_whitespace() || ",;!?()[]{}\"'`".contains(c)).next().unwrap_or_default();
    let word = word.split(':').next().unwrap_or_default().trim_end_matches('.').to_lowercase();
    let may_be_subagent = !is_in_word && !word.contains(['/', '.']);
    let holds_match = |folder: &&Path| {
        let is_searched = |entry: &walkdir::DirEntry| !SKIPPED.iter().any(|name| entry.file_name() == *name);
        let mut entries = WalkDir::new(folder).into_iter().filter_entry(is_searched).flatten().enumerate();
        entries.any(|(n, entry)| {
            let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            n > MOST_ENTRIES || path.to_string_lossy().to_lowercase().contains(&word)
        })
    };
    !word.is_empty() && (may_be_subagent || folders.iter().any(holds_match))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_a_mention_only_if_the_search_could_find_it() {
        let folder = tempfile::tempdir().unwrap();
        for path in ["node_modules/@angular/core", "docs/Example.org.md"] {
            std::fs::create_dir_all(folder.path().join(path)).unwrap();
        }
        let finds = |rest, is_in_word| would_find(rest, is_in_word, &[folder.path()]);
        assert!(!finds("angular/core now", false) && !finds("host.net", true) && !finds(" noon", false));
        assert!(
            finds("ocs/exam, please", false) && finds("example.org.", true) && finds("generalist", false)
        );
    }
}
