use std::time::Duration;

use anyhow::Result;

use super::Exit;
use super::out::{self, say};
use crate::sys::store::log::{self, Reader};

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

pub fn run(args: &Args) -> Result<Exit> {
    let team = args.team.as_deref();
    let (lines, mut current) = log::last(args.lines, team)?;
    print(&lines, args.json);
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
