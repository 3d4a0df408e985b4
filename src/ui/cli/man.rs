use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::common::Exit;
use super::out::{self, say};
use crate::sys::store::{self, Durability};

macro_rules! pages {
    ($($topic:literal => $file:literal),* $(,)?) => { &[$(($topic, $file, include_str!(concat!("../../../man/", $file)))),*] };
}

const PAGES: &[(&str, &str, &str)] = pages![
    "guide" => "supervise-guide.7",
    "supervise" => "supervise.1",
    "config" => "supervise-config.5",
    "clients" => "supervise-clients.5",
    "teams" => "supervise-teams.7",
    "states" => "supervise-states.7",
    "health" => "supervise-health.7",
    "recovery" => "supervise-recovery.7",
    "sleep" => "supervise-sleep.7",
    "queue" => "supervise-queue.7",
    "approvals" => "supervise-approvals.7",
    "audit" => "supervise-audit.7",
    "web" => "supervise-web.7",
    "worktrees" => "supervise-worktrees.7",
    "hosts" => "supervise-hosts.7",
    "internals" => "supervise-internals.7",
];

#[derive(clap::Args)]
pub struct Args {
    /// The page to show
    #[arg(default_value = "guide", value_parser = PAGES.iter().map(|page| page.0).collect::<Vec<_>>())]
    page: String,
    /// Write every page into this folder's man1, man5 and man7
    #[arg(long, value_name = "DIR")]
    install: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Exit> {
    if let Some(folder) = &args.install {
        for (_, file, text) in PAGES {
            let section = folder.join(format!("man{}", &file[file.len() - 1..]));
            let written =
                std::fs::create_dir_all(&section).and_then(|()| std::fs::write(section.join(file), text));
            written.with_context(|| format!("cannot write {}", section.join(file).display()))?;
        }
        say!("{} pages installed in {}", PAGES.len(), folder.display());
        return Ok(Exit::Done);
    }
    let (_, file, text) = PAGES.iter().find(|page| page.0 == args.page).context("no such page")?;
    if std::io::stdout().is_terminal() {
        let path = store::private("man").join(file);
        store::replace(&path, text.as_bytes(), Durability::Rebuildable)?;
        if Command::new("man").arg(&path).status().is_ok_and(|status| status.success()) {
            return Ok(Exit::Done);
        }
    }
    out::print(&plain(text));
    Ok(Exit::Done)
}

/// A page as text, for a pipe or a machine without `man`. It knows the few macros that our pages use.
fn plain(page: &str) -> String {
    let escapes = [
        (r"\fB", ""),
        (r"\fI", ""),
        (r"\fR", ""),
        (r"\-", "-"),
        (r"\&", ""),
        (r"\(dq", "\""),
        (r"\(aq", "'"),
        (r"\(bu", "*"),
        (r"\e", "\\"),
    ];
    let (mut out, mut indent, mut is_filled, mut is_tag) = (String::new(), "", true, false);
    for line in page.lines() {
        let (name, rest) =
            line.strip_prefix('.').map_or(("", line), |call| call.split_once(' ').unwrap_or((call, "")));
        let text = match name {
            "" | "SS" => rest.to_owned(),
            "B" | "I" | "SH" => rest.replace('"', ""),
            "IP" => rest.split(' ').next().unwrap_or_default().into(),
            "TH" | "TP" | "PP" | "nf" | "fi" | "br" | "RS" | "RE" => String::new(),
            // These set their arguments side by side, and keep spaces only within quotes.
            _ => rest
                .split('"')
                .enumerate()
                .map(|(n, part)| if n % 2 == 1 { part.into() } else { part.replace(' ', "") })
                .collect(),
        };
        let text = escapes.iter().fold(text, |text, (escape, meaning)| text.replace(escape, meaning));
        match name {
            "TH" | "RS" | "RE" => {}
            "br" => out += &format!("\n{indent}"),
            "nf" | "fi" => is_filled = name == "fi",
            "SH" | "SS" => {
                indent = "";
                out += &format!("\n\n{text}\n");
            }
            "TP" | "PP" | "IP" => {
                indent = if name == "PP" { "" } else { "    " };
                is_tag = name == "TP";
                out += &format!("\n\n{text}");
            }
            _ if !is_filled => out += &format!("{text}\n"),
            _ if std::mem::take(&mut is_tag) => out += &format!("{text}\n{indent}"),
            _ => {
                text.split(' ').for_each(|word| match out.len() - out.rfind('\n').map_or(0, |end| end + 1) {
                    used if used + word.len() > 78 => out += &format!("\n{indent}{word}"),
                    _ if out.ends_with([' ', '\n']) => out += word,
                    _ => out += &format!(" {word}"),
                })
            }
        }
    }
    out.replace("\n\n\n", "\n\n").trim().to_owned() + "\n"
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use clap_mangen::Man;
    use clap_mangen::roff::{Roff, roman};

    /// A section for each command. clap_mangen itself would give each a page of its own.
    fn reference(parent: &mut clap::Command) -> String {
        let mut text = String::new();
        for command in parent.get_subcommands_mut() {
            let usage = command.render_usage().to_string();
            let usage = usage.lines().next().unwrap().trim_start_matches("Usage: ");
            text += &format!(".SS {}", Roff::new().text([roman(usage)]).to_roff());
            let (man, mut sections) = (Man::new(command.clone()), Vec::new());
            man.render_description_section(&mut sections).unwrap();
            man.render_options_section(&mut sections).unwrap();
            text += &tidy(&String::from_utf8(sections).unwrap());
            text += &reference(command);
        }
        text
    }

    /// Drops the preamble and heading of each section, and what `mandoc -Tlint` objects to.
    fn tidy(sections: &str) -> String {
        let text = sections.replace(r"\*(Aq", r"\(aq").replace(".br\n\n.br\n", ".br\n");
        let is_heading = |line: &str| [".ie ", ".el ", ".SH "].iter().any(|start| line.starts_with(start));
        text.lines().filter(|line| !is_heading(line)).map(wrap).collect()
    }

    /// Only prose is wrapped: the name of an option, which is set in bold or italics, must stay on one line.
    fn wrap(line: &str) -> String {
        if line.len() <= 80 || line.contains(r"\f") {
            return format!("{line}\n");
        }
        // A line that began with a dot would be a request.
        let can_break = |&at: &usize| at < 80 && !line[at + 1..].starts_with('.');
        match line.rmatch_indices(' ').map(|(at, _)| at).find(can_break) {
            Some(at) => format!("{}\n{}", &line[..at], wrap(&line[at + 1..])),
            None => format!("{line}\n"),
        }
    }

    #[test]
    fn every_page_reads_as_plain_text() {
        for (_, file, page) in super::PAGES {
            let text = super::plain(page);
            assert!(
                text.starts_with("NAME\nsupervise") && !text.contains("\\f") && !text.contains("\\("),
                "{file}"
            );
            assert!(text.contains("supervise(1)") || text.contains("tmux(1)"), "{file}");
        }
    }

    /// After changing a command, run this test with `UPDATE_FILES=1`.
    #[test]
    fn the_manual_lists_every_command_and_option() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/man/supervise.1");
        let page = std::fs::read_to_string(path).unwrap();
        let (head, rest) = page.split_once(".SH COMMANDS\n").unwrap();
        let mut cli = super::super::Cli::command().disable_help_flag(true).disable_help_subcommand(true);
        cli.build();
        let current =
            format!("{head}.SH COMMANDS\n{}{}", reference(&mut cli), &rest[rest.find(".SH ").unwrap()..]);
        if std::env::var_os("UPDATE_FILES").is_some() {
            return std::fs::write(path, current).unwrap();
        }
        assert!(page == current, "man/supervise.1 is out of date: run this test with UPDATE_FILES=1");
    }
}
