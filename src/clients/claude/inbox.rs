//! The socket on which a running session takes messages, past its input box and its dialogs.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::session::SessionFile;
use super::{Claude, settings_files};
use crate::clients::inbox::Inbox;
use crate::clients::instance::Instance;
use crate::clients::json::Fields;
use crate::model::screen::{FooterMode, Screen};
use crate::sys::process;

const BYPASS: &str = "bypassPermissions";

impl Inbox for Claude {
    fn socket(&self, agent: &Instance) -> Option<PathBuf> {
        let session =
            SessionFile::of(agent.process, agent.home).filter(|session| session.parked_job().is_none())?;
        let socket = PathBuf::from(session.0.first(&["/messagingSocketPath"])?);
        socket.exists().then_some(socket)
    }

    fn is_open(&self, agent: &Instance, last_mode: Option<&str>, screen: &Screen) -> bool {
        let setting = |pointer| settings_files::value(agent.home, agent.cwd, pointer);
        let may_bypass = || {
            let is_flag = |arg: &String| arg.contains("skip-permissions") || arg.contains(BYPASS);
            last_mode == Some(BYPASS)
                || process::argv(agent.process.pid).iter().any(is_flag)
                || SessionFile::of(agent.process, agent.home)
                    .is_some_and(|session| super::daemon::flags(&session, agent.home).iter().any(is_flag))
                || setting("/permissions/defaultMode").is_some_and(|mode| mode == BYPASS)
        };
        // The mode can change between turns, and then only the footer says so.
        match (setting("/crossSessionInbound"), screen.mode) {
            (Some(Value::String(policy)), _) => policy == "accept",
            (_, Some(FooterMode::Bypass)) => false,
            (_, Some(FooterMode::Other)) => true,
            // Where bypass mode is available, plan mode counts as that.
            (_, Some(FooterMode::Plan) | None) => !may_bypass(),
        }
    }

    fn encode(&self, text: &str) -> String {
        format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": text}}))
    }
}
