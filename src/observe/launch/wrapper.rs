//! What a client runs under. Any such program may be a sandbox, unless it is known only to start others.

use std::path::{Path, PathBuf};

use super::program;
use crate::clients::{self, Client};
use crate::model::record::{Invocation, Wrapping};
use crate::sys::process::{self, Env, Info, kind};
use crate::sys::tmux::PaneRef;
use crate::sys::{secrets, store, text};

/// It gives up its own right to gain privileges, and cannot run inside a sandbox that leaves only that trace.
const SHEDS_PRIVILEGES: &str = "bwrap";

pub enum Wrapped {
    No,
    /// `outer`, with the client's `arguments` after it, starts the client in the same confinement.
    Whole {
        name: String,
        outer: Box<Invocation>,
        arguments: Vec<String>,
    },
    Unknown {
        name: String,
    },
}

/// `above` are the client's launchers, nearest first. `arguments` is `None` if the client hides them.
pub fn find(
    client: &dyn Client,
    agent: &Info,
    arguments: Option<&[String]>,
    above: &[Info],
    pane: &PaneRef,
    salt: &str,
) -> Wrapped {
    // Some sandboxes replace themselves with what they run, and show only in what they have done to it.
    let is_confined = |info: &Info| {
        clients::sandbox_variable(&Env::of(info.pid)).is_some()
            || process::is_confined(info.pid, pane.server.pid, info.name != SHEDS_PRIVILEGES)
    };
    let mut outermost = None;
    for launcher in above.iter().rev() {
        let argv = process::command_line(launcher.pid);
        if kind::is_wrapper(&argv) || client.runs_as(&argv) {
            continue;
        }
        let name = outermost.get_or_insert(name_of(&argv)).clone();
        if is_confined(launcher) {
            return Wrapped::Unknown { name };
        }
        match whole(client, agent, arguments, launcher, salt) {
            Some((outer, arguments)) => return Wrapped::Whole { name, outer: outer.into(), arguments },
            // A shell confines nothing by staying, so what its script has started can be started without it.
            None if kind::is_shell(&argv) => {}
            None => return Wrapped::Unknown { name },
        }
    }
    if is_confined(agent) {
        return Wrapped::Unknown { name: outermost.unwrap_or("a program that confined it".into()) };
    }
    Wrapped::No
}

/// The script that a shell or an interpreter runs, as it was named.
fn script_of(argv: &[String]) -> Option<&String> {
    let runs_script = kind::is_shell(argv) || kind::is_interpreter(kind::program(argv));
    argv.iter().skip(1).find(|word| runs_script && !word.starts_with('-'))
}

fn name_of(argv: &[String]) -> String {
    let script = script_of(argv).and_then(|path| path.rsplit('/').next());
    text::line(script.unwrap_or(kind::program(argv)), 40)
}

/// How to start `wrapper` again, and the client's arguments. `None` unless it passes those on as they are.
fn whole(
    client: &dyn Client,
    agent: &Info,
    arguments: Option<&[String]>,
    wrapper: &Info,
    salt: &str,
) -> Option<(Invocation, Vec<String>)> {
    let (argv, env) = (process::command_line(wrapper.pid), Env::of(wrapper.pid));
    // A script may have changed its folder since it started.
    let started_in =
        env.path("PWD").filter(|folder| kind::is_shell(&argv) && folder.is_absolute() && folder.is_dir());
    let folder = started_in.or_else(|| process::cwd(wrapper.pid))?;
    let is_client = |word: &String| client.runs_as(std::slice::from_ref(word));
    let own_words = match arguments {
        Some(arguments) => argv.strip_suffix(arguments)?,
        None => &argv[..=argv.iter().rposition(is_client)?],
    };
    let script: Option<PathBuf> = script_of(own_words).map(|path| folder.join(path));
    let shell_text = script.as_deref().and_then(program::script_text).unwrap_or_default();
    let names_client =
        own_words.last().is_some_and(|last| is_client(last) && Some(last) != script_of(own_words));
    let passes_on = names_client || ["\"$@\"", "\"${@}\""].iter().any(|all| shell_text.contains(all));
    if !passes_on || arguments.is_none() && program::sets_mode(&shell_text) || holds_secret(own_words, agent)
    {
        return None;
    }
    // What it takes from a file or a program could be something else by the time that it runs again.
    let chosen = choices(client, agent, &env);
    if !chosen
        .iter()
        .all(|value| shell_text.contains(value) || own_words.iter().any(|word| word.contains(value)))
    {
        return None;
    }
    let script = match script {
        Some(path) => Some((path.clone(), digest_of(&path)?)),
        None => None,
    };
    folder.to_str()?;
    let outer = Invocation {
        wrapping: Some(Wrapping { folder, script, chooses_provider: !chosen.is_empty() }),
        ..program::of_words(wrapper, own_words, salt)
    };
    (outer.program.is_some() && outer.environment.is_some())
        .then(|| (outer, argv[own_words.len()..].to_vec()))
}

/// The values, other than keys, that a wrapper with this environment has given to the provider's variables.
fn choices(client: &dyn Client, agent: &Info, outside: &Env) -> Vec<String> {
    let (env, folder) = (Env::of(agent.pid), process::cwd(agent.pid).unwrap_or_default());
    let names =
        client.resume().map_or(Vec::new(), |it| it.provider_variables(&env, &client.home(&env), &folder));
    let choice = |name: &String| {
        let value = env.get(name).filter(|&value| outside.get(name) != Some(value))?;
        if secrets::is_secret(name, value) { secrets::address(value) } else { Some(value) }.map(String::from)
    };
    names.iter().filter_map(choice).collect()
}

/// A wrapper's words may set the agent's keys, as `--setenv NAME VALUE` does, and those are never stored.
fn holds_secret(words: &[String], agent: &Info) -> bool {
    let env = Env::of(agent.pid);
    let mut values =
        env.iter().filter(|(name, value)| secrets::is_secret(name, value)).map(|(_, value)| value);
    words.iter().any(|word| secrets::looks_secret(word))
        || values.any(|value| words.iter().any(|word| word == value))
}

pub fn digest_of(script: &Path) -> Option<String> {
    Some(secrets::digest("", store::read_plain(script, 16 << 20).ok()?))
}
