//! Leaving by Ctrl-C makes the client remove its own worktree, ignored files and all. TERM keeps it.

use std::path::{Path, PathBuf};

use crate::sys::git::WorkTree;

/// Whether Ctrl-C could cost this agent its worktree. `folders` are the places where it is known to work.
///
/// The flags alone do not tell: old versions overwrite them, and a session can enter a worktree later,
/// or be resumed into one. A hook may put the worktree anywhere.
pub fn is_at_risk(argv: &[String], folders: &[PathBuf]) -> bool {
    let is_linked = |folder: &Path| WorkTree::around(folder).is_some_and(|tree| tree.is_linked());
    has_flag(argv) || folders.iter().any(|folder| is_clients_own(folder) || is_linked(folder))
}

fn has_flag(argv: &[String]) -> bool {
    let is_flag = |arg: &String| match arg.strip_prefix('-') {
        Some(long) if long.starts_with('-') => long == "-worktree" || long.starts_with("-worktree="),
        // Short flags can be joined to each other and to a value: `-cw`, `-wjob`.
        Some(short) => short.contains('w') && !short.contains(' '),
        None => false,
    };
    argv.iter().skip(1).any(is_flag)
}

fn is_clients_own(folder: &Path) -> bool {
    folder.ancestors().skip(1).any(|above| above.ends_with(".claude/worktrees"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_of_the_flag_and_the_folder_count_for_this_client_only() {
        let risk = |line: &str, folder: &str| {
            let argv: Vec<String> = line.split(' ').map(String::from).collect();
            crate::clients::running(&argv).unwrap().may_delete_worktree(&argv, &[folder.into()])
        };
        for line in
            ["claude --worktree job", "claude --worktree=job", "claude -w", "claude -wjob", "claude -cw"]
        {
            assert!(risk(line, "/nowhere"), "{line}");
        }
        assert!(risk("claude", "/nowhere/.claude/worktrees/job/src"));
        assert!(!risk("claude --allowedTools Write worktree", "/nowhere") && !risk("codex -w", "/nowhere"));
    }
}
