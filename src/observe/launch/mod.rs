//! How a running agent was started, as far as it takes to start it again.

pub mod obstacles;
mod program;
mod wrapper;

use wrapper::Wrapped;

use super::index::Tracked;
use super::processes::occupancy;
use crate::clients;
use crate::model::record::LaunchRecord;
use crate::sys::process::{self, Env, Info, kind, shell};
use crate::sys::tmux::PaneRef;

/// `None` if its process cannot be read from here, or any more. `salt` is for the digests of its secrets.
pub fn read(tracked: &Tracked, salt: &str) -> Option<LaunchRecord> {
    // From inside a sandbox, an agent's own would not show.
    if tracked.run.at.as_ref().is_some_and(|at| process::is_out_of_sight(at.server.pid)) {
        return None;
    }
    let (client, info) = (clients::named(&tracked.profile.client)?, tracked.run.process.as_ref()?.info()?);
    let (mut command, env) = (process::command_line(info.pid), Env::of(info.pid));
    let pane = tracked.run.at.as_ref().filter(|_| tracked.hosting.is_none());
    let mut variables = client
        .resume()
        .map_or(Vec::new(), |client| client.provider_variables(&env, &tracked.run.home, &tracked.run.cwd));
    let limits = client.resume().into_iter().flat_map(|client| client.limit_variables());
    variables.extend(limits.filter(|name| env.get(name).is_some()).map(|&name| name.into()));
    variables.sort();
    variables.dedup();
    let of_server =
        pane.filter(|_| client.teams().is_some()).map_or(Env::default(), |pane| Env::of(pane.server.pid));
    let server_variables =
        variables.iter().filter(|name| of_server.get(name) == env.get(name)).cloned().collect();
    // A daemon starts its conversations with flags of its own.
    let mut hides_flags = tracked.hosting.is_some() || program::is_overwritten(&command, &info);
    let launchers = pane.into_iter().flat_map(|pane| occupancy::launchers(&info, pane));
    let above: Vec<Info> = launchers.filter_map(|launcher| launcher.process.info()).collect();
    // A client's own launcher sets variables for the client, and would misread them.
    let first = above.iter().take_while(|launcher| client.runs_as(&process::argv(launcher.pid))).last();
    let mut invocation = program::of_client(client, first.unwrap_or(&info), salt);
    if tracked.hosting.is_some() {
        // The process shows the daemon's environment, and not the one that the conversation was given.
        invocation.environment = None;
    }
    let arguments = (!hides_flags).then(|| kind::arguments(&command));
    let wrapper = match pane.map(|pane| wrapper::find(client, &info, arguments, &above, pane, salt)) {
        None | Some(Wrapped::No) => None,
        Some(Wrapped::Unknown { name }) => Some(name),
        Some(Wrapped::Whole { name, outer, arguments }) => {
            if hides_flags {
                (command, hides_flags) = ([vec![client.program().into()], arguments].concat(), false);
            }
            invocation = *outer;
            Some(name)
        }
    };
    let launch = LaunchRecord {
        folder: tracked.run.cwd.clone(),
        config_folder: tracked.run.home.clone(),
        hides_flags,
        has_config_variable: client
            .resume()
            .and_then(|client| client.config_variable(&tracked.run.home))
            .is_some_and(|(name, _)| env.get(name).is_some()),
        provider_variables: variables,
        server_variables,
        wrapper,
        under_shell: pane.and_then(PaneRef::process).is_some_and(|first| shell::script_for(&first).is_some()),
        is_headless: client.is_headless(kind::arguments(&command)),
        command: Some(command),
        invocation: Some(invocation),
    };
    // Checked after the reads, so that they were not of a process on its way out, or of a later owner of its pid.
    (!process::argv(info.pid).is_empty() && info.id().is_alive()).then_some(launch)
}
