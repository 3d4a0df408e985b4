//! Which terminal a process was started from, by the variables that it inherited.

use crate::sys::process::Env;
use crate::sys::tmux::{Inherited, PaneRef};

/// Each names one terminal outside tmux.
const TERMINAL_VARIABLES: [&str; 10] = [
    "SSH_TTY",
    "STY",
    "ZELLIJ_PANE_ID",
    "TERM_SESSION_ID",
    "ITERM_SESSION_ID",
    "KITTY_WINDOW_ID",
    "WEZTERM_PANE",
    "GNOME_TERMINAL_SCREEN",
    "KONSOLE_DBUS_SESSION",
    "VSCODE_GIT_IPC_HANDLE",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    ThisPane,
    OtherPane,
    /// The variables were cleared or overwritten, or there is no pane to compare them with.
    Unknown,
}

pub fn of(env: &Env, pane: Option<&PaneRef>) -> Origin {
    let claimed = Inherited::from(env).and_then(|tmux| Some((tmux.server_pid, tmux.pane?)));
    match claimed.zip(pane) {
        Some((claimed, pane)) if claimed == (pane.server.pid, pane.id) => Origin::ThisPane,
        Some(_) => Origin::OtherPane,
        None => Origin::Unknown,
    }
}

/// Whether `job` names a pane or terminal that it cannot have inherited from `server`, its ancestor.
pub fn is_from_elsewhere(job: &Env, server: &Env, pane: Option<&PaneRef>) -> bool {
    let differs = |name: &&str| job.get(name).is_some() && job.get(name) != server.get(name);
    let has_other_pane = job.get("TMUX_PANE").is_some() && ["TMUX", "TMUX_PANE"].iter().any(differs);
    // A server that has overwritten its own variables gives nothing to compare a terminal with.
    let has_other_terminal = server.get("PATH").is_some() && TERMINAL_VARIABLES.iter().any(differs);
    of(job, pane) != Origin::ThisPane && (has_other_pane || has_other_terminal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_variables_that_name_another_terminal_make_a_job_someone_elses() {
        let server = crate::sys::process::own_lineage().next().unwrap().id();
        let tmux = format!("PATH=/bin TMUX=/s,{},0", server.pid);
        let pane = PaneRef::example(server);
        let (own, other) = (format!("{tmux} TMUX_PANE=%1"), format!("{tmux} TMUX_PANE=%2"));
        let is_others = |job: &str, server: &str| {
            is_from_elsewhere(&Env::parse(job.split(' ')), &Env::parse(server.split(' ')), Some(&pane))
        };
        assert!(is_others(&other, &own) && is_others(&other, "") && is_others("SSH_TTY=/dev/pts/4", &own));
        assert!(is_others("TMUX=/other,1,0 TMUX_PANE=%1", &own));
        assert!(!is_others(&own, &own) && !is_others(&own, "") && !is_others("", &own));
        assert!(!is_others("SSH_TTY=/dev/pts/4", ""));
    }
}
