//! Running a program that gives an alert.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::sys::{process, text};

pub const CHANNEL_TIMEOUT: Duration = Duration::from_secs(10);

pub fn run(command: &mut Command, input: &[u8]) -> Result<()> {
    let name = command.get_program().display().to_string();
    let ran =
        process::run(command, input, CHANNEL_TIMEOUT).with_context(|| format!("{name} did not finish"))?;
    ensure!(ran.success, "{name} failed: {}", text::line(&ran.stderr, 200));
    Ok(())
}
