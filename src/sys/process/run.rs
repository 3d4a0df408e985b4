//! Running a program that may never answer.

use std::io::{self, ErrorKind, Read, Seek, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use bstr::ByteVec;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub struct Ran {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

/// Feeds `input` to `command` and collects its output. After `limit` it is killed: `TimedOut`.
pub fn run(command: &mut Command, input: &[u8], limit: Duration) -> io::Result<Ran> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let ran = converse(&mut child, input, Instant::now() + limit);
    if ran.is_err() {
        let _ = child.kill();
        let _ = child.wait();
    }
    ran
}

/// Never reads to the end in one go: a stopped tmux server holds its dead client's pipes open.
fn converse(child: &mut Child, mut input: &[u8], deadline: Instant) -> io::Result<Ran> {
    let (mut stdin, mut stdout, mut stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (mut out, mut err) = (Vec::new(), Vec::new());
    if let Some(pipe) = &stdin {
        rustix::io::ioctl_fionbio(pipe, true)?;
    }
    while stdout.is_some() || stderr.is_some() {
        match stdin.as_mut().map(|pipe| pipe.write(input)) {
            Some(Ok(written)) if written < input.len() => input = &input[written..],
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
            _ => stdin = None,
        }
        let left = deadline.checked_duration_since(Instant::now()).ok_or(ErrorKind::TimedOut)?;
        let mut fds = Vec::new();
        fds.extend(stdout.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        fds.extend(stderr.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        fds.extend(stdin.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
        let _ = poll(&mut fds, Timespec::try_from(left).ok().as_ref());
        let mut ready = fds.iter().map(|fd| !fd.revents().is_empty()).collect::<Vec<_>>().into_iter();
        take(&mut stdout, &mut ready, &mut out)?;
        take(&mut stderr, &mut ready, &mut err)?;
    }
    let left = deadline.saturating_duration_since(Instant::now());
    let status =
        crate::sys::clock::poll(left, || child.try_wait().transpose()).ok_or(ErrorKind::TimedOut)??;

    Ok(Ran { success: status.success(), stdout: out.into_string_lossy(), stderr: err.into_string_lossy() })
}

fn take(
    pipe: &mut Option<impl Read>,
    ready: &mut impl Iterator<Item = bool>,
    into: &mut Vec<u8>,
) -> io::Result<()> {
    if let Some(open) = pipe
        && ready.next() == Some(true)
    {
        let mut buffer = [0; 16384];
        match open.read(&mut buffer)? {
            0 => *pipe = None,
            length => into.extend(&buffer[..length]),
        }
    }
    Ok(())
}

/// For a program that may leave a job in the background. With pipes, we would wait for that job, or break its output.
pub fn run_with_files(command: &mut Command, limit: Duration) -> io::Result<Ran> {
    let (mut out, mut err) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child = command.stdin(Stdio::null()).stdout(out.try_clone()?).stderr(err.try_clone()?).spawn()?;
    let Some(status) = crate::sys::clock::poll(limit, || child.try_wait().transpose()) else {
        let _ = child.kill().and_then(|()| child.wait());
        return Err(ErrorKind::TimedOut.into());
    };
    let text = |file: &mut std::fs::File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes.into_string_lossy())
    };
    Ok(Ran { success: status?.success(), stdout: text(&mut out)?, stderr: text(&mut err)? })
}
