use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::Result;

use super::Exit;
use super::out::{self, say};
use crate::store::log;

#[derive(clap::Args)]
pub struct Args {
    /// Go on printing lines as they come
    #[arg(short, long)]
    follow: bool,
    /// How many of the last lines to show
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    lines: usize,
    /// Only the lines about this team
    #[arg(long, value_name = "TEAM")]
    team: Option<String>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

/// One of the log's files, read a whole line at a time.
struct Reader {
    file: BufReader<File>,
    partial: Vec<u8>,
}

impl Reader {
    fn open(path: &std::path::Path) -> Result<Option<Self>> {
        match File::open(path) {
            Ok(file) => Ok(Some(Self { file: BufReader::new(file), partial: Vec::new() })),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => anyhow::bail!("cannot read {}: {error}", path.display()),
        }
    }

    fn new_lines(&mut self, team: Option<&str>) -> Vec<String> {
        let mut lines = Vec::new();
        while self.file.read_until(b'\n', &mut self.partial).is_ok() && self.partial.ends_with(b"\n") {
            lines.push(
                String::from_utf8_lossy(&std::mem::take(&mut self.partial))
                    .trim_end()
                    .replace(char::is_control, " "),
            );
        }
        lines.retain(|line| {
            team.is_none_or(|team| {
                log::parse(line).is_some_and(|entry| entry.fields.get("team").is_some_and(|t| t == team))
            })
        });
        lines
    }

    fn is_current(&self) -> bool {
        self.file.get_ref().metadata().ok().map(|meta| meta.ino())
            == log::path().metadata().ok().map(|meta| meta.ino())
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let team = args.team.as_deref();
    let mut current = Reader::open(&log::path())?;
    let mut lines = current.as_mut().map(|reader| reader.new_lines(team)).unwrap_or_default();
    for older in log::files().iter().rev().skip(1) {
        if lines.len() < args.lines {
            lines.splice(
                ..0,
                Reader::open(older)?.map(|mut reader| reader.new_lines(team)).unwrap_or_default(),
            );
        }
    }
    print(&lines[lines.len().saturating_sub(args.lines)..], args.json);
    while args.follow && !out::is_closed() {
        std::thread::sleep(Duration::from_millis(100));
        // Asked before reading, so that the last lines of a rotated file are not missed.
        let is_current = current.as_ref().is_some_and(Reader::is_current);
        print(&current.as_mut().map(|reader| reader.new_lines(team)).unwrap_or_default(), args.json);
        if !is_current {
            current = Reader::open(&log::path())?;
        }
    }
    Ok(Exit::Done)
}

fn print(lines: &[String], json: bool) {
    for line in lines {
        match json.then(|| log::parse(line)) {
            None => say!("{line}"),
            Some(Some(entry)) => say!("{}", serde_json::json!(entry)),
            Some(None) => {}
        }
    }
}
