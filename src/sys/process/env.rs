//! A process's environment, and which of its variables belong to the place where it runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::system;
use crate::sys::paths;

/// tmux or a shell sets these for each pane. A `*` stands for any ending.
const OF_PANE: &str = "TMUX TMUX_PANE TERM TERM_PROGRAM TERM_PROGRAM_VERSION PWD OLDPWD SHLVL _ LINES COLUMNS GPG_TTY \
    STARSHIP_SESSION_KEY ATUIN_SESSION ATUIN_HISTORY_ID MCFLY_SESSION_ID P9K_* _P9K_* \
    DIRENV_DIFF DIRENV_DIR DIRENV_FILE DIRENV_WATCHES __MISE_* __fish_*";
/// These name the terminal, the display, the key agents and the session of one login, and die with it.
const OF_LOGIN: &str = "COLORTERM COLORFGBG TERM_SESSION_ID LC_TERMINAL* WINDOWID VTE_VERSION STY \
    ALACRITTY_* GHOSTTY_* GNOME_TERMINAL_* ITERM_* KITTY_* KONSOLE_* WEZTERM_* WT_* VSCODE_* WSL_INTEROP \
    DISPLAY WAYLAND_DISPLAY XAUTHORITY SWAYSOCK I3SOCK HYPRLAND_* DBUS_SESSION_BUS_ADDRESS SESSION_MANAGER \
    SSH_AUTH_SOCK SSH_AGENT_PID SSH_CLIENT SSH_CONNECTION SSH_TTY GPG_AGENT_INFO GNOME_KEYRING_* KRB5CCNAME \
    XDG_SESSION_* XDG_SEAT* XDG_VTNR XDG_ACTIVATION_TOKEN DESKTOP_STARTUP_ID INVOCATION_ID JOURNAL_STREAM \
    DESKTOP_SESSION GNOME_DESKTOP_SESSION_ID GNOME_SHELL_SESSION_MODE KDE_SESSION_* MEMORY_PRESSURE_* \
    SYSTEMD_EXEC_PID MANAGERPID SECURITYSESSIONID LaunchInstanceID XPC_* __CFBundleIdentifier";

fn is_among(name: &str, patterns: &str) -> bool {
    let fits =
        |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
    patterns.split_whitespace().any(fits)
}

pub fn is_of_pane(name: &str) -> bool {
    is_among(name, OF_PANE)
}

pub fn is_of_login(name: &str) -> bool {
    is_among(name, OF_LOGIN)
}

/// It holds keys, so it has no `Debug`, and is serialised only into a pipe.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Env(BTreeMap<String, String>);

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl Env {
    /// As it was when the process started; empty where the system will not say.
    pub fn of(pid: u32) -> Self {
        Self::read(pid).unwrap_or_default()
    }

    /// `None` where the system will not say: for another user's process, and on macOS for its own programs.
    pub fn read(pid: u32) -> Option<Self> {
        system::environ(pid).map(|entries| Self::parse(entries.iter().map(String::as_str)))
    }

    pub fn parse<'a>(entries: impl IntoIterator<Item = &'a str>) -> Self {
        entries.into_iter().filter_map(|entry| entry.split_once('=')).collect()
    }

    pub fn own() -> Self {
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect()
    }

    /// An environment that holds nothing but a home folder.
    pub fn with_home(home: &Path) -> Self {
        [("HOME", home.to_string_lossy())].into_iter().collect()
    }

    /// An empty value counts as none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Every variable, the empty ones too, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The names of the variables that are not empty.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().filter(|(_, value)| !value.is_empty()).map(|(name, _)| name)
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        self.iter().chain([(name, value)]).collect()
    }

    /// Only the variables whose names pass `test`.
    pub fn only(&self, test: impl Fn(&str) -> bool) -> Self {
        self.iter().filter(|(name, _)| test(name)).collect()
    }

    /// Only those that a login has, whatever it works on. They hold no key, and choose no provider.
    pub fn basics(&self) -> Self {
        let basics = "HOME USER LOGNAME SHELL PATH LD_LIBRARY_PATH LANG LC_* TZ TERM TERMINFO* TMPDIR TMUX_TMPDIR \
            TMUX_PANE XDG_* EDITOR VISUAL ZDOTDIR SUPERVISE_HOME SUPERVISE_CONFIG";
        self.only(|name| is_among(name, basics) || is_of_login(name))
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    pub fn home(&self) -> PathBuf {
        self.path("HOME").unwrap_or_else(paths::user_home)
    }

    /// Every program called `name` on its `PATH`, first to last.
    pub fn programs(&self, name: &str) -> Vec<PathBuf> {
        programs_in(self.get("PATH").unwrap_or_default().as_ref(), name)
    }
}

pub fn is_runnable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

fn programs_in(folders: &std::ffi::OsStr, name: &str) -> Vec<PathBuf> {
    std::env::split_paths(folders).map(|folder| folder.join(name)).filter(|path| is_runnable(path)).collect()
}

/// Every program called `name` on our own `PATH`, first to last.
pub fn on_path(name: &str) -> Vec<PathBuf> {
    programs_in(&std::env::var_os("PATH").unwrap_or_default(), name)
}
