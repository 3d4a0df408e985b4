//! Reading the log back, across its rotations.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;

use anyhow::Result;

use super::log;

/// One of the log's files, read a whole line at a time.
pub struct LogReader {
    file: BufReader<File>,
    partial: Vec<u8>,
}

impl LogReader {
    pub fn open(path: &std::path::Path) -> Result<Option<Self>> {
        match File::open(path) {
            Ok(file) => Ok(Some(Self { file: BufReader::new(file), partial: Vec::new() })),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => anyhow::bail!("cannot read {}: {error}", path.display()),
        }
    }

    pub fn new_lines(&mut self, is_wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
        let mut lines = Vec::new();
        while self.file.read_until(b'\n', &mut self.partial).is_ok() && self.partial.ends_with(b"\n") {
            lines.push(
                String::from_utf8_lossy(&std::mem::take(&mut self.partial))
                    .trim_end()
                    .replace(char::is_control, " "),
            );
        }
        lines.retain(|line| is_wanted(line));
        lines
    }

    pub fn is_current(&self) -> bool {
        self.file.get_ref().metadata().ok().map(|meta| meta.ino())
            == log::path().metadata().ok().map(|meta| meta.ino())
    }
}

/// The last `count` lines, and a reader that stands just after them.
pub fn last_log_lines(
    count: usize,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<(Vec<String>, Option<LogReader>)> {
    let mut current = LogReader::open(&log::path())?;
    let mut lines = current.as_mut().map(|reader| reader.new_lines(is_wanted)).unwrap_or_default();
    for older in log::files().iter().rev().skip(1) {
        if lines.len() < count {
            lines.splice(
                ..0,
                LogReader::open(older)?.map(|mut reader| reader.new_lines(is_wanted)).unwrap_or_default(),
            );
        }
    }
    Ok((lines.split_off(lines.len().saturating_sub(count)), current))
}
