use std::ops::ControlFlow;

use anyhow::Result;

use super::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::outcome::Progress;
use crate::model::question::{FollowLog, Log};
use crate::model::report::LogLine;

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

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let log = Log { lines: args.lines, team: args.team.clone() };
    if args.follow {
        host.follow(FollowLog(log), Options::default(), &mut |progress| {
            if let Progress::Log(lines) = progress {
                print(&lines, args.json);
            }
            if out::is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
    } else {
        print(&host.request(log)?, args.json);
    }
    Ok(Exit::Done)
}

fn print(lines: &[LogLine], json: bool) {
    for line in lines {
        if !json {
            say!("{}", line.text);
        } else if let Some(entry) = &line.entry {
            say!("{}", serde_json::json!(entry));
        }
    }
}
