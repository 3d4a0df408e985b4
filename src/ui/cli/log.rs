use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::Result;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{Host, Options};
use crate::model::outcome::Progress;
use crate::model::question::{FollowLog, Log};
use crate::model::report::LogLine;
use crate::sys::clock;

#[derive(clap::Args)]
pub struct Args {
    /// Go on printing lines as they come
    #[arg(short, long)]
    follow: bool,
    /// How many of the last lines to show; by default 50, and with --since all
    #[arg(short = 'n', long, value_name = "N")]
    lines: Option<usize>,
    /// Only the lines of this last length of time, such as 2h or 3d
    #[arg(long, value_name = "TIME", value_parser = clock::parse_span)]
    since: Option<Duration>,
    /// Only the lines about this agent, which may have ended
    #[arg(long, value_name = "TARGET")]
    agent: Option<String>,
    /// Only the lines about this team
    #[arg(long, value_name = "TEAM")]
    team: Option<String>,
    #[command(flatten)]
    pub(super) on: super::common::OnHost,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let lines = args.lines.unwrap_or(if args.since.is_some() { usize::MAX } else { 50 });
    let log = Log { lines, team: args.team.clone(), agent: args.agent.clone(), since: args.since };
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
