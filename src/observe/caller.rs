//! Which agent a hook was called by. It is found by ancestry: variables are inherited and prove nothing.

use super::agent::Agent;
use super::hook_record::HOOK_RECORDS;
use super::snapshot::Snapshot;
use crate::clients::{self, Client};
use crate::sys::process::{self, Env, Info, ProcessId, kind};

const PROFILE_READ_WITHIN: std::time::Duration = std::time::Duration::from_secs(30);

pub enum Caller {
    Agent(Info),
    /// The nearest ancestor that is no shell, with nothing to show that it is an agent.
    Unidentified(Info),
    /// A client's daemon, which serves many panes.
    Daemon,
    /// A person at a shell, or another client that reads this one's settings.
    Other,
}

pub fn identify(client: &'static dyn Client, session: Option<&str>) -> Caller {
    let parent = rustix::process::getppid().and_then(|pid| Info::of(pid.as_raw_pid() as u32));
    let mut unknown: Option<Info> = None;
    for info in parent.into_iter().flat_map(Info::lineage) {
        let record = HOOK_RECORDS.at(&info.id().key()).load();
        if record.as_ref().is_some_and(|record| record.client != client.name()) {
            break;
        }
        let is_agent = record.is_some() || {
            let argv = process::argv(info.pid);
            match clients::running(&argv) {
                Some(running) if running.is_daemon(&argv) && unknown.is_none() => return Caller::Daemon,
                Some(running) if running.name() != client.name() => break,
                Some(_) => true,
                None if kind::is_interactive_shell(&argv) || info.name.starts_with("tmux") => break,
                None if kind::is_wrapper(&argv) => continue,
                None if passes_for_agent(&info, client) => true,
                None if kind::is_shell(&argv) => continue,
                None => false,
            }
        };
        if !is_agent {
            unknown.get_or_insert(info);
            continue;
        }
        // An unknown program in between is the user's own hook script only if it speaks of this agent's session.
        let is_same_session = || match &record {
            Some(record) => record.state.sessions.iter().any(|known| Some(known.as_str()) == session),
            None => true,
        };
        if unknown.is_none() || is_same_session() {
            return Caller::Agent(info);
        }
        break;
    }
    unknown.map_or(Caller::Other, Caller::Unidentified)
}

/// For a program that we do not know by name. A hook's own helpers read a pipe; an agent reads a terminal.
fn passes_for_agent(info: &Info, client: &'static dyn Client) -> bool {
    let is_subshell =
        || process::argv(info.parent) == process::argv(info.pid) && kind::is_shell(&process::argv(info.pid));
    process::stdin_is_terminal(info.pid) && !is_subshell()
        || client.vouches_for(&info.id(), &client.home(&Env::own()))
        || client.teams().is_some_and(|teams| teams.own_server(info.pid).exists())
}

/// Whether this command runs in an agent's sandbox.
pub fn is_sandboxed() -> bool {
    sandbox().is_some()
}

/// Why a watcher that was started from here could not see the other agents, if that is so.
pub fn blindness() -> Option<String> {
    sandbox().or_else(|| {
        let tmux = crate::sys::tmux::Inherited::from(&Env::own())?;
        process::is_out_of_sight(tmux.server_pid).then(|| "what runs outside it cannot be read".into())
    })
}

/// What shows that this command runs in an agent's sandbox, if anything does.
fn sandbox() -> Option<String> {
    let env = Env::own();
    if let Some(name) = clients::sandbox_variable(&env) {
        return Some(format!("{name} is set as a client's sandbox sets it"));
    }
    let tmux = crate::sys::tmux::Inherited::from(&env)?;
    let is_hidden = Info::of(tmux.server_pid).is_none_or(|server| !server.name.contains("tmux"))
        && !crate::sys::tmux::is_stale(&tmux.socket)
        && tmux.socket.exists()
        // `TMUX` may only have outlived its server, and a new one taken over the socket.
        && crate::sys::tmux::list(&tmux.socket).is_err();
    is_hidden.then(|| "the tmux server's processes cannot be seen".into())
}

/// Who is running this command. It guards against mistakes, not against a hostile process.
pub enum Asker<'a> {
    /// On a terminal that is no agent's, with no agent among its ancestors.
    Person,
    Agent(&'a Agent),
    /// With no terminal, and no sign of an agent.
    Script,
    /// In a sandbox, under an agent that is not listed, or acting for a caller that is no person.
    Unknown,
}

impl<'a> Asker<'a> {
    /// For the log and the ledger.
    pub fn name(&self) -> String {
        let env = Env::own();
        let user = env.get("USER").or(env.get("LOGNAME")).map(str::to_owned);
        match self {
            Self::Agent(agent) => format!("agent {}", agent.label()),
            Self::Person => user.unwrap_or("the user".into()),
            Self::Script | Self::Unknown => user.unwrap_or("a script".into()),
        }
    }

    pub fn may_be_agent(&self) -> bool {
        matches!(self, Self::Agent(_) | Self::Unknown)
    }

    pub fn of(snapshot: &'a Snapshot) -> Self {
        let lineage: Vec<Info> = process::own_lineage().collect();
        for info in &lineage {
            if let Some(agent) = snapshot.agents.iter().find(|agent| agent.process == Some(info.id())) {
                return Self::Agent(agent);
            }
            if HOOK_RECORDS.at(&info.id().key()).exists()
                || clients::running(&process::argv(info.pid)).is_some()
            {
                return Self::Unknown;
            }
        }
        let terminal = lineage.first().and_then(|me| me.terminal);
        let is_on_it = |agent: &Agent| {
            agent.process.as_ref().and_then(ProcessId::info).is_some_and(|info| info.terminal == terminal)
        };
        // What has detached itself from an agent still has that agent's variables.
        let was_started_by_agent = || {
            let env = Env::own();
            clients::SESSION_VARIABLES.iter().any(|name| env.get(name).is_some())
        };
        match terminal {
            _ if is_sandboxed() => Self::Unknown,
            None if was_started_by_agent() => Self::Unknown,
            None => Self::Script,
            Some(_) if snapshot.agents.iter().any(is_on_it) => Self::Unknown,
            Some(_) => Self::Person,
        }
    }
}

/// True if this command is run by a login shell that is reading its profile, as at the start of every pane.
pub fn is_in_profile() -> bool {
    let lineage: Vec<Info> = process::own_lineage().take(2).collect();
    let [me, shell] = &lineage[..] else { return false };
    let argv = process::argv(shell.pid);
    let is_login = argv.first().is_some_and(|name| name.starts_with('-'))
        || argv.iter().any(|word| ["-l", "--login", "-lc", "-il", "-li"].contains(&word.as_str()));
    if !kind::is_shell(&argv) || !is_login {
        return false;
    }
    if !kind::is_interactive_shell(&argv) {
        // Unless its own command calls us, only its profile can have.
        let own = process::argv(me.pid);
        return kind::is_wrapper(&argv)
            && own.get(1).is_some_and(|verb| argv.iter().all(|word| !word.contains(verb)));
    }
    // Bash makes no job of a profile's command, and the other shells keep the file open meanwhile.
    let is_profile = |file: &std::path::PathBuf| {
        file.file_name().is_some_and(|name| {
            [".profile", ".zprofile", ".zlogin", ".zshrc"].iter().any(|known| name == *known)
        })
    };
    me.group == shell.group && shell.start.elapsed() < PROFILE_READ_WITHIN
        || process::open_files(shell.pid).iter().any(is_profile)
}
