use anyhow::Result;
use serde_json::json;

use super::common::Exit;
use super::out::{self, say};
use crate::api::Host;
use crate::model::question::Doctor;
use crate::model::setup::{Check, CheckVerdict};
use crate::model::state::State;

#[derive(clap::Args)]
pub struct Args {
    /// Send one alert on every channel that is switched on
    #[arg(long)]
    test_alerts: bool,
    #[command(flatten)]
    pub(super) on: super::common::OnHost,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let checks = host.request(Doctor { test_alerts: args.test_alerts })?;
    let is_healthy = checks.iter().all(|check| check.verdict != CheckVerdict::Problem);
    if args.json {
        out::json(json!({"ok": is_healthy, "checks": checks}));
    } else {
        checks.iter().for_each(print);
    }
    Ok(Exit::done_if(is_healthy))
}

fn print(check: &Check) {
    let verdict = match check.verdict {
        CheckVerdict::Ok => out::paint("ok     ", State::Done),
        CheckVerdict::Note => out::paint("note   ", State::Waiting),
        CheckVerdict::Problem => out::paint("PROBLEM", State::Error),
    };
    say!("{verdict}  {:<11}{}", check.topic, check.text);
    check.fix.iter().for_each(|fix| say!("{:20}fix: {fix}", ""));
}
