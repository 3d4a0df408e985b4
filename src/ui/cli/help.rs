//! What `--help` shows first: the commands by job, and an example for each everyday one.

use std::fmt::Write;

use clap::Command;

/// These get a line each, with what they do, and an example in their own help.
const EVERYDAY: [(&str, &[(&str, &str)]); 3] = [
    (
        "See",
        &[
            ("status", "supervise status @api --wide"),
            ("top", "supervise top --stay"),
            ("web", "supervise web"),
            ("jump", "supervise jump api"),
            ("last", "supervise last api | less"),
            ("history", "supervise history --since 8h"),
        ],
    ),
    (
        "Talk",
        &[
            ("ask", "git diff | supervise ask api 'Review this.' -"),
            ("send", "supervise send api 'Run the tests when you are done.'"),
            ("answer", "supervise answer api"),
            ("interrupt", "supervise interrupt api"),
        ],
    ),
    (
        "Start and finish",
        &[
            ("new", "supervise new --name cart --worktree --prompt 'Mend the total in the cart.'"),
            ("diff", "supervise diff cart"),
            ("worktree", "supervise worktree merge cart --squash"),
            ("stop", "supervise stop @api"),
            ("sleep", "supervise sleep --idle 2h"),
            ("resume", "supervise resume --all"),
        ],
    ),
];

/// These are only named.
const OTHERS: [(&str, &[&str]); 5] = [
    ("Manage", &["approve", "deny", "wait", "rename", "keep", "queue", "cleanup"]),
    ("Look into", &["explain", "find", "usage", "log", "audit", "doctor"]),
    ("Set up", &["install", "uninstall", "tmux-setup", "completions", "man"]),
    ("Delegate", &["secretary", "mcp"]),
    ("Plumbing", &["hook", "watch", "drain"]),
];

const ENDING: &str = "A TARGET is a name such as api, alpha@api or @api, a pane such as %3 or\n\
    home:1.0, or the start of an id. On another host it is far/TARGET.\n\
    More: supervise COMMAND --help. A first day: supervise man";

pub fn added_to(mut cli: Command) -> Command {
    let heading = *cli.get_styles().get_header();
    let mut list = String::new();
    for (job, commands) in EVERYDAY {
        _ = writeln!(list, "{heading}{job}:{heading:#}");
        for (name, example) in commands {
            cli = cli.mut_subcommand(name, |command| {
                _ = writeln!(list, "  {name:<11}{}", command.get_about().cloned().unwrap_or_default());
                command.after_help(format!("{heading}Example:{heading:#}\n  {example}"))
            });
        }
    }
    list.push('\n');
    for (job, names) in OTHERS {
        _ = writeln!(list, "{heading}{:<13}{heading:#}{}", format!("{job}:"), names.join(", "));
    }
    cli.help_template(format!("{{about}}\n\n{{usage-heading}} supervise [COMMAND]\n\n{list}\n{ENDING}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_in_one_group_and_each_example_parses() {
        let mut cli = added_to(super::super::Cli::command());
        let everyday = || EVERYDAY.iter().flat_map(|(_, commands)| *commands);
        let mut grouped: Vec<&str> = everyday()
            .map(|(name, _)| *name)
            .chain(OTHERS.iter().flat_map(|(_, names)| names.iter().copied()))
            .collect();
        let mut all: Vec<&str> = cli.get_subcommands().map(Command::get_name).collect();
        grouped.sort();
        all.sort();
        assert_eq!(grouped, all);
        for (_, example) in everyday() {
            let line = example.split(" | ").find(|part| part.starts_with("supervise")).unwrap();
            let words = line.split('\'').enumerate().flat_map(|(n, part)| {
                if n % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
            });
            cli.try_get_matches_from_mut(words).unwrap();
        }
        let help = cli.render_long_help().to_string();
        assert!(help.lines().count() <= 36 && help.lines().all(|line| line.len() <= 80), "{help}");
    }
}
