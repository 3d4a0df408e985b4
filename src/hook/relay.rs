//! `supervise relay`: the mod's child, and its only way to us. It stores the mod's reports, and hands it our orders.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::engine::hook_records;
use crate::model::mod_report::{ModReport, ORDERS, RELAYED, Relayed};
use crate::sys::process::{self, ProcessId};
use crate::sys::store::{fifo, log};
use crate::watcher;

pub const SUBCOMMAND: &str = "relay";
/// A mod that runs answers each order within this time.
const ANSWERS_WITHIN: Duration = Duration::from_millis(900);
/// More than can be shown of a request.
const LONGEST_INPUT: usize = 256 << 10;

enum Traffic {
    Report(Box<ModReport>),
    Order,
    End,
}

/// Runs until the client closes our input.
pub fn run() -> Result<()> {
    let lineage: Vec<ProcessId> = process::own_lineage().take(2).map(|info| info.id()).collect();
    let [relay, agent] = <[ProcessId; 2]>::try_from(lineage).ok().context("the agent has already gone")?;
    let (path, (sender, traffic)) = (ORDERS.at(&agent.key()).path, mpsc::channel());
    // With a writer of our own, the pipe does not end when an order's writer leaves.
    let _writer = fifo::open_for_writing(&path)?;
    let (orders, order_sender) = (fifo::open_for_reading(&path)?, sender.clone());
    std::thread::spawn(move || pass_orders(orders, &order_sender));
    std::thread::spawn(move || read_reports(&sender));

    let (mut last, mut asked) = (None::<Relayed>, None::<Instant>);
    loop {
        let patience = asked.map_or(Duration::MAX, |at| ANSWERS_WITHIN.saturating_sub(at.elapsed()));
        match traffic.recv_timeout(patience) {
            Ok(Traffic::Order) => {
                asked.get_or_insert_with(Instant::now);
                continue;
            }
            Ok(Traffic::Report(report)) => {
                if last.as_ref().is_none_or(|last| last.report.mode != report.mode) {
                    log::failure("relay.failed", hook_records::note_mode(&agent, report.mode.as_deref()));
                    log::failure("relay.failed", watcher::ensure());
                }
                last = Some(Relayed {
                    agent: agent.clone(),
                    relay: relay.clone(),
                    is_silent: false,
                    report: *report,
                });
            }
            Err(RecvTimeoutError::Timeout) => last.iter_mut().for_each(|last| last.is_silent = true),
            Ok(Traffic::End) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        asked = None;
        // A report that is out of date would be believed, so it is better to leave.
        last.iter().try_for_each(|last| RELAYED.at(&agent.key()).save(last))?;
    }
}

fn pass_orders(mut orders: File, sender: &Sender<Traffic>) -> Result<()> {
    let (mut piece, mut out) = (vec![0; 16 << 10], std::io::stdout());
    loop {
        let length = orders.read(&mut piece)?;
        sender.send(Traffic::Order)?;
        out.write_all(&piece[..length]).and_then(|()| out.flush())?;
    }
}

fn read_reports(sender: &Sender<Traffic>) {
    for line in BufReader::new(std::io::stdin()).split(b'\n').map_while(Result::ok) {
        let Some(report) = log::failure("relay.failed", parse(line)) else { break };
        let _ = sender.send(Traffic::Report(report.into()));
    }
    let _ = sender.send(Traffic::End);
}

fn parse(line: Vec<u8>) -> Result<ModReport> {
    let is_long = line.len() > LONGEST_INPUT;
    let payload = crate::clients::Payload::parse(line).context("the mod's report is not JSON")?;
    // The parser's own words could quote the report, which may hold a key.
    let mut report: ModReport =
        serde_json::from_value(payload.value).ok().context("the mod's report is not understood")?;
    if let Some(request) = report.on_top.as_mut().filter(|_| is_long || !payload.is_whole) {
        request.is_cut = true;
        for field in request.input.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
            if field.to_string().len() > LONGEST_INPUT / 16 {
                *field = "[too long to be shown here]".into();
            }
        }
    }
    Ok(report)
}
