//! The socket on which a running session takes messages, past its input box and its dialogs.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::session::Session;
use super::settings;
use crate::clients::json::Fields;
use crate::clients::{Input, Instance, Screen};
use crate::process;

/// The socket, unless the client would hold a message behind a dialog or refuse it.
pub fn find(agent: &Instance, mode: Option<&str>, screen: &Screen) -> Option<PathBuf> {
    let socket = PathBuf::from(Session::of(agent.process, agent.home)?.0.first(&["/messagingSocketPath"])?);
    let setting = |pointer| {
        settings::value(agent.home, agent.cwd, pointer).and_then(|value| value.as_str().map(str::to_owned))
    };
    let started_so = || {
        let has_flag = process::argv(agent.process.pid)
            .iter()
            .any(|arg| arg.contains("skip-permissions") || arg.ends_with("bypassPermissions"));
        has_flag || setting("/permissions/defaultMode").as_deref() == Some("bypassPermissions")
    };
    // The mode can change between turns, and then only the footer says so.
    let footer_is_hidden = screen.input == Input::Absent;
    let bypasses = screen.guarded_inbox
        || mode
            .map_or_else(started_so, |mode| mode == "bypassPermissions" || footer_is_hidden && started_so());
    let is_open = setting("/crossSessionInbound").map_or(!bypasses, |policy| policy == "accept");
    (is_open && socket.exists()).then_some(socket)
}

pub fn post(socket: &Path, text: &str) -> io::Result<()> {
    let mut stream = UnixStream::connect(socket)?;
    stream.set_write_timeout(Some(Duration::from_secs(1)))?;
    stream.write_all(
        format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": text}})).as_bytes(),
    )
}
