use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::Exit;
use super::out::{self, say};
use crate::sys::store::{self, Durability};

macro_rules! pages {
    ($($topic:literal => $file:literal),* $(,)?) => { &[$(($topic, $file, include_str!(concat!("../../../man/", $file)))),*] };
}

const PAGES: &[(&str, &str, &str)] = pages![
    "supervise" => "supervise.1",
    "config" => "supervise-config.5",
    "teams" => "supervise-teams.7",
    "states" => "supervise-states.7",
    "queue" => "supervise-queue.7",
    "approvals" => "supervise-approvals.7",
    "audit" => "supervise-audit.7",
    "web" => "supervise-web.7",
    "internals" => "supervise-internals.7",
];

#[derive(clap::Args)]
pub struct Args {
    /// The page to show
    #[arg(default_value = "supervise", value_parser = PAGES.iter().map(|page| page.0).collect::<Vec<_>>())]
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
            "TH" | "TP" | "PP" | "nf" | "fi" => String::new(),
            // These set their arguments side by side, and keep spaces only within quotes.
            _ => rest
                .split('"')
                .enumerate()
                .map(|(n, part)| if n % 2 == 1 { part.into() } else { part.replace(' ', "") })
                .collect(),
        };
        let text = escapes.iter().fold(text, |text, (escape, meaning)| text.replace(escape, meaning));
        match name {
            "TH" => {}
            "nf" | "fi" => is_filled = name == "fi",
            "SH" | "SS" => (indent, ()) = ("", out += &format!("\n\n{text}\n")),
            "TP" | "PP" | "IP" => {
                (indent, is_tag) = (if name == "PP" { "" } else { "    " }, name == "TP");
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
    use clap::{Arg, CommandFactory};

    /// Text for the middle of a roff line.
    fn roff(text: impl ToString) -> String {
        text.to_string().replace('\\', r"\e").replace('-', r"\-")
    }

    /// A sentence, in lines that `mandoc -Tlint` accepts.
    fn sentence(text: impl ToString) -> String {
        let mut lines = vec![String::new()];
        for word in format!("{}.", roff(text)).split(' ') {
            match lines.last_mut().filter(|line| line.len() + word.len() < 78 || word.starts_with('\'')) {
                Some(line) => *line += &format!("{word} "),
                None => lines.push(format!("{word} ")),
            }
        }
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    fn label(arg: &Arg) -> String {
        let value =
            arg.get_value_names().map_or(arg.get_id().as_str().to_uppercase(), |names| names[0].to_string());
        let short = arg.get_short().map_or(String::new(), |short| format!(r"\fB\-{short}\fR, "));
        match arg.get_long() {
            Some(long)
                if arg.get_action().takes_values()
                    && arg.get_num_args().is_some_and(|count| count.min_values() == 0) =>
            {
                format!(r"\fB\-\-{}\fR [\fI{value}\fR]", roff(long))
            }
            Some(long) if arg.get_action().takes_values() => {
                format!(r"{short}\fB\-\-{}\fR \fI{value}\fR", roff(long))
            }
            Some(long) => format!(r"{short}\fB\-\-{}\fR", roff(long)),
            None => format!(r"\fI{value}\fR"),
        }
    }

    fn reference(parent: &mut clap::Command) -> String {
        let mut text = String::new();
        for command in parent.get_subcommands_mut().filter(|c| c.get_name() != "help") {
            let usage = command.render_usage().to_string();
            let usage = usage.lines().next().unwrap().trim_start_matches("Usage: ");
            text += &format!(".SS {}\n{}", roff(usage), sentence(command.get_about().unwrap()));
            for arg in command.get_arguments().filter(|arg| arg.get_id() != "help") {
                text += &format!(".TP\n{}\n{}", label(arg), sentence(arg.get_help().unwrap()));
                let values: Vec<_> =
                    arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
                if arg.get_action().takes_values() && !values.is_empty() {
                    text += &sentence(format!("One of: {}", values.join(", ")));
                }
                if let ([default], true) = (arg.get_default_values(), arg.get_action().takes_values()) {
                    text += &format!("The default is {}.\n", roff(default.display()));
                }
            }
            text += &reference(command);
        }
        text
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
        let mut cli = super::super::Cli::command();
        cli.build();
        let current =
            format!("{head}.SH COMMANDS\n{}{}", reference(&mut cli), &rest[rest.find(".SH ").unwrap()..]);
        if std::env::var_os("UPDATE_FILES").is_some() {
            return std::fs::write(path, current).unwrap();
        }
        assert!(page == current, "man/supervise.1 is out of date: run this test with UPDATE_FILES=1");
    }
}
