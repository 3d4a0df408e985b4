//! How a running agent was started, as far as it takes to start it again.

use super::index::Tracked;
use super::processes::occupancy;
use crate::clients::{self, Client};
use crate::model::record::Launch;
use crate::sys::process::{self, Env, Info, kind};
use crate::sys::text;
use crate::sys::tmux::PaneRef;

/// `None` if its process cannot be read any more.
pub fn read(tracked: &Tracked) -> Option<Launch> {
    let (client, info) = (clients::named(&tracked.client)?, tracked.process.as_ref()?.info()?);
    let (command, env) = (process::command_line(info.pid), Env::of(info.pid));
    let pane = tracked.at.as_ref().filter(|_| tracked.hosting.is_none());
    let mut variables = client
        .resume()
        .map_or(Vec::new(), |client| client.provider_variables(&env, &tracked.home, &tracked.cwd));
    let limits = client.resume().into_iter().flat_map(|client| client.limit_variables());
    variables.extend(limits.filter(|name| env.get(name).is_some()).map(|&name| name.into()));
    variables.sort();
    variables.dedup();
    let launch = Launch {
        folder: tracked.cwd.clone(),
        config_folder: tracked.home.clone(),
        // A daemon starts its conversations with flags of its own.
        hides_flags: tracked.hosting.is_some() || is_overwritten(&command, &info),
        has_config_variable: client
            .resume()
            .is_some_and(|client| env.get(client.config_variable(&tracked.home).0).is_some()),
        provider_variables: variables,
        wrapper: wrapper(client, &info, pane, &env),
        under_shell: pane
            .and_then(PaneRef::process)
            .is_some_and(|first| kind::is_interactive_shell(&process::argv(first.pid))),
        is_headless: client.is_headless(kind::arguments(&command)),
        command: Some(command),
    };
    // Checked after the reads, so that they were not of a process on its way out, or of a later owner of its pid.
    (!process::argv(info.pid).is_empty() && info.id().is_alive()).then_some(launch)
}

/// A program that sets its own title leaves padding in place of its arguments, and no longer names its interpreter.
fn is_overwritten(command: &[String], info: &Info) -> bool {
    let is_padded = command.len() > 1 && command[1..].iter().all(String::is_empty);
    let is_interpreted =
        process::executable(info.pid).is_some_and(|path| kind::is_interpreter(&path.to_string_lossy()));
    is_padded || is_interpreted && !kind::is_interpreter(kind::program(command))
}

/// Any program above the agent may have confined it, unless it is known only to start others.
fn wrapper(client: &dyn Client, agent: &Info, pane: Option<&PaneRef>, env: &Env) -> Option<String> {
    let may_confine = |pid: u32| {
        let argv = process::argv(pid);
        let script = argv.get(1).filter(|word| kind::is_shell(&argv) && !word.starts_with('-'));
        let name = script.map_or(kind::script(&argv), |path| path.rsplit('/').next().unwrap_or(path));
        (!kind::is_wrapper(&argv) && !client.runs_as(&argv)).then(|| text::line(name, 40))
    };
    let above = pane.into_iter().flat_map(|pane| occupancy::launchers(agent, pane));
    let named = above.into_iter().find_map(|launcher| may_confine(launcher.process.pid));
    // Some sandboxes replace themselves with what they run.
    let is_confined = || {
        clients::sandbox_variable(env).is_some()
            || pane.is_some_and(|pane| process::is_confined(agent.pid, pane.server.pid))
    };
    named.or_else(|| is_confined().then(|| "a program that confined it".into()))
}
