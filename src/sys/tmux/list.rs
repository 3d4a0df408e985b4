//! One server's panes and attached terminals, in one call.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::act::Mark;
use super::request::Error;
use super::{Capture, Pane, PaneId, PaneRef};
use crate::sys::process::{self, Info, ProcessId, Tick};

/// Fixed ASCII fields first; then free text, with the separators taken out by the server.
const PANE_FORMAT: &str = concat!(
    "P|#{pid}|#{start_time}|#{pane_id}|#{pane_pid}|#{pane_dead}|#{pane_dead_time}|#{pane_dead_status}|",
    "#{pane_in_mode}|#{pane_input_off}|#{pane_pipe}#{automatic-rename}|#{pane_active}#{window_active}|#{window_activity}|#{pane_width}|",
    "#{pane_height}|#{session_id}|#{window_id}|#{window_index}.#{pane_index}|#{pane_tty}",
    "\t#{session_name}\t#{s/[\t\n]/?/:window_name}\t#{?@supervise_state,#{s/[\t\n]/?/:@supervise_state},}",
    "\t#{?@supervise_name,#{s/[\t\n]/?/:@supervise_name},}\t#{pane_start_command}\t#{pane_title}"
);
const VIEWER_FORMAT: &str =
    "V|#{session_id}|#{client_activity}|#{client_flags}|#{client_pid}\t#{client_name}";

/// An attached terminal: what tmux calls a client.
#[derive(Clone, Debug)]
pub struct Viewer {
    pub(super) name: String,
    pub(super) session_id: String,
    pub(super) activity: i64,
    focused: bool,
    /// A program that speaks tmux's control protocol, as iTerm2 does with `-CC`.
    pub(super) is_control: bool,
}

#[derive(Clone, Debug)]
pub struct Server {
    pub socket: PathBuf,
    /// `None` for a server without panes, which does not say who it is.
    pub process: Option<ProcessId>,
    pub panes: BTreeMap<PaneId, Pane>,
    /// The panes whose rows could not be read, of which nothing is known. `None` if not even the id could.
    pub(super) unreadable: Vec<Option<PaneId>>,
    pub viewers: Vec<Viewer>,
    /// When the question was asked. A pane born since may be missing.
    pub asked: Tick,
    /// `automatic-rename` is on for all windows but those that have been named.
    pub(super) renames_windows: bool,
    /// The screens that were asked for with the listing.
    pub(super) screens: BTreeMap<PaneId, String>,
}

pub fn list(socket: &Path) -> Result<Server, Error> {
    list_showing(socket, &[])
}

/// Also captures these panes, known from an earlier listing, in the same call.
pub(super) fn list_showing(socket: &Path, panes: &[&Pane]) -> Result<Server, Error> {
    let mut server = Server::empty(socket);
    // The user's hooks may print among the rows, so ours begin with a tag.
    let tag = crate::sys::text::random(4);
    let (viewer_format, pane_format) = (format!("{tag}{VIEWER_FORMAT}"), format!("{tag}{PANE_FORMAT}"));
    let mut args = vec!["list-clients", "-F", &viewer_format, ";", "list-panes", "-a", "-F", &pane_format];
    args.extend([";", "show-options", "-gw", "automatic-rename"]);
    args.extend([";", "source-file", "-"].into_iter().filter(|_| !panes.is_empty()));
    let mark = Mark::new();
    let script: String =
        panes.iter().enumerate().map(|(n, pane)| mark.line(n, &Capture::Screen.job(pane))).collect();
    let (output, complaint) = super::request::request(socket, &args, script.as_bytes())?;
    mark.before(&output)
        .lines()
        .filter_map(|line| line.strip_prefix(&tag))
        .try_for_each(|row| server.add(row))?;
    server.renames_windows = !mark.before(&output).lines().any(|line| line == "automatic-rename off");
    match complaint {
        // The panes are listed all at once. What failed is a hook, or the capture of a pane that has closed.
        _ if !server.panes.is_empty() => {}
        Some(Error::Failed(said)) if said == "no current target" => return Ok(server),
        Some(error) => return Err(error),
        None if !server.unreadable.is_empty() => {
            return Err(Error::Failed("tmux listed its panes in a form that cannot be read".into()));
        }
        // A client that is terminated while it waits exits 0 and prints nothing.
        None => return Err(Error::Failed("tmux listed nothing".into())),
    }
    let screen = |(n, output): (usize, &str)| {
        let pane = server.panes.get(&panes.get(n)?.at.id)?;
        Some((pane.at.id, Capture::Screen.trim(pane, output)))
    };
    server.screens = mark.outputs(&output).filter_map(screen).collect();
    Ok(server)
}

impl Server {
    fn empty(socket: &Path) -> Self {
        let (panes, screens) = Default::default();
        Self {
            socket: socket.into(),
            process: None,
            panes,
            unreadable: Vec::new(),
            viewers: Vec::new(),
            asked: Tick::now(),
            renames_windows: true,
            screens,
        }
    }

    /// Rings the bell of every attached terminal. A control client would take it for a broken line.
    pub fn ring(&self) {
        use rustix::fs::{Mode, OFlags};
        for viewer in
            self.viewers.iter().filter(|viewer| !viewer.is_control && viewer.name.starts_with("/dev/"))
        {
            let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let _ = rustix::fs::open(&viewer.name, flags, Mode::empty())
                .and_then(|tty| rustix::io::write(tty, b"\x07"));
        }
    }

    fn add(&mut self, row: &str) -> Result<(), Error> {
        let (fixed, free) = row.split_once('\t').unwrap_or((row, ""));
        let fixed: Vec<&str> = fixed.split('|').collect();
        match fixed[..] {
            ["V", session_id, activity, flags, pid] => self.viewers.push(Viewer {
                name: free.into(),
                session_id: session_id.into(),
                activity: activity.parse().unwrap_or(0),
                focused: flags.split(',').any(|flag| flag == "focused") && !may_be_hidden(pid, activity),
                is_control: flags.split(',').any(|flag| flag == "control-mode"),
            }),
            ["V", ..] => {}
            _ => {
                let server = fixed.get(1).and_then(|pid| pid.parse().ok()).map(|pid| self.identify(pid));
                match server.transpose()?.and_then(|server| self.parse_pane(server, &fixed[2..], free)) {
                    Some(pane) if pane.process.as_ref().is_some_and(|it| it.parent != pane.at.server.pid) => {
                        return Err(foreign());
                    }
                    Some(pane) => self.merge(pane),
                    None => self.unreadable.push(fixed.iter().find_map(|field| field.parse().ok())),
                }
            }
        }
        Ok(())
    }

    fn identify(&mut self, pid: u32) -> Result<ProcessId, Error> {
        if self.process.is_none() {
            let is_tmux = |info: &Info| {
                info.name.contains("tmux") || process::kind::program(&process::argv(pid)).contains("tmux")
            };
            self.process = Info::of(pid).filter(is_tmux).map(|info| info.id());
        }
        self.process.clone().ok_or_else(foreign)
    }

    fn parse_pane(&self, server: ProcessId, fixed: &[&str], free: &str) -> Option<Pane> {
        let [
            born,
            id,
            pid,
            dead,
            died,
            status,
            in_mode,
            input_off,
            options,
            active,
            activity,
            width,
            height,
            session_id,
            window_id,
            index,
            tty,
        ] = *fixed
        else {
            return None;
        };
        let [session, window, mark, given_name, command, title] =
            free.splitn(6, '\t').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (id, born): (PaneId, u64) = (id.parse().ok()?, born.parse().ok()?);
        let pane_pid: Option<u32> = if pid.is_empty() { None } else { Some(pid.parse().ok()?) };
        let process = pane_pid.filter(|_| dead != "1").and_then(Info::of);
        // Some versions of tmux leave a dead pane's process unreaped, and then know no status.
        let unreaped =
            || process::unreaped_status(pane_pid?).filter(|status| status & 0x7f == 0).map(|s| s >> 8);
        // A pane that was respawned and has died again has another time of death.
        let (occupant, value) = match (pane_pid, dead) {
            (None, "1") if died.bytes().all(|byte| byte.is_ascii_digit()) => {
                ("#{pane_dead}#{pane_dead_time}", format!("1{died}"))
            }
            _ => ("#{pane_pid}", pid.into()),
        };
        Some(Pane {
            guard: (occupant, format!("{}/{born}/{id}/{value}", server.pid)),
            at: PaneRef {
                id,
                socket: self.socket.clone(),
                server,
                pane_pid,
                pane_start: process.as_ref().map(|p| p.start),
                pane_command: Some(crate::sys::text::digest(command)),
            },
            tty: tty.into(),
            exit_status: if process.is_some() { None } else { status.parse().ok().or_else(unreaped) },
            process,
            in_mode: in_mode != "0",
            input_off: input_off == "1",
            piped: options.starts_with('1'),
            is_renamed_automatically: options.ends_with('1'),
            viewed: active == "11" && self.viewers.iter().any(|v| v.focused && v.session_id == session_id),
            active_in: Vec::from_iter((active == "11").then(|| session_id.into())),
            activity: activity.parse().ok()?,
            width: width.parse().ok()?,
            height: height.parse().ok()?,
            sessions: vec![session.into()],
            session_id: session_id.into(),
            window_id: window_id.into(),
            window_index: index.split_once('.')?.0.parse().ok()?,
            window: window.into(),
            place: crate::sys::text::line(&format!("{session}:{index}"), 200),
            title: title.into(),
            mark: mark.into(),
            given_name: given_name.into(),
        })
    }

    /// A pane is listed once for each session that holds it.
    fn merge(&mut self, pane: Pane) {
        match self.panes.get_mut(&pane.at.id) {
            Some(known) => {
                known.viewed |= pane.viewed;
                known.active_in.extend(pane.active_in);
                known.sessions.extend(pane.sessions);
            }
            None => drop(self.panes.insert(pane.at.id, pane)),
        }
    }
}

/// The terminal that `jump` attaches from another machine counts as focused even while its window there is hidden.
fn may_be_hidden(pid: &str, last_key: &str) -> bool {
    last_key.parse().is_ok_and(|second: i64| crate::sys::clock::now().as_second() - second > 2)
        && pid.parse().is_ok_and(|pid| process::Env::of(pid).get(super::request::NESTED).is_some())
}

fn foreign() -> Error {
    Error::Failed("its processes cannot be seen from here; is this a sandbox or a container?".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_bad_row_costs_only_its_pane_and_a_title_is_only_text(junk in "[PV|%0-9\t_]{0,60}", title in "[^\n]{0,30}") {
            let me = process::own_lineage().next().unwrap().id();
            let mut server =
                Server { process: Some(me), ..Server::empty("s".as_ref()) };
            server.add(&format!("P{junk}")).unwrap();
            server.add("P|1|2|%8|what|0").unwrap();
            assert!(server.panes.is_empty() && server.unreadable[1] == "%8".parse().ok());
            server.add(&format!("P|1|2|%7||1|5|0|0|0|0|11|9|80|24|$0|@4|1.2|/dev/x\ta|b\tw\t\t\t\t{title}")).unwrap();
            let pane = &server.panes[&"%7".parse().unwrap()];
            assert_eq!((pane.place.as_str(), pane.title.as_str(), pane.exit_status), ("a|b:1.2", &*title, Some(0)));
        }
    }
}
