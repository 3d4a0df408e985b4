//! The sandbox, the approval policy and the model that a thread last had, as flags.
//!
//! Left to itself, Codex drops a thread's sandbox at any flag that touches on it, and under some
//! configurations and releases always does.

use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::clients::flags::CommandLine;
use crate::clients::json::{self, Fields};
use crate::sys::store;

/// A person may have changed these in the session, and given again they would undo that.
const FLAGS: &str = "-a --ask-for-approval -s --sandbox --add-dir --approve-for-me --full-auto --yolo \
    --dangerously-bypass-approvals-and-sandbox -m --model";
/// The same as keys of `-c`.
const KEYS: [&str; 6] = [
    "sandbox_mode",
    "sandbox_workspace_write",
    "default_permissions",
    "approval_policy",
    "approvals_reviewer",
    "model",
];

/// The settings of its last turn, or of a later change by `/permissions` or `/model`.
pub fn last_settings(rollout: &Path) -> Option<Value> {
    let read = |line: &str| {
        if !line.contains(r#""turn_context""#) && !line.contains(r#""thread_settings_applied""#) {
            return None;
        }
        let mut line: Value = serde_json::from_str(line).ok()?;
        let pointer = if line["type"] == "turn_context" { "/payload" } else { "/payload/thread_settings" };
        line.pointer_mut(pointer).map(Value::take)
    };
    // One long turn can push its own beginning out of the tail.
    json::tail(rollout, 1 << 20)?.lines().rev().find_map(read).or_else(|| {
        let lines = BufReader::new(store::open_plain(rollout).ok()?).lines().map_while(Result::ok);
        lines.filter_map(|line| read(&line)).last()
    })
}

fn key_of(setting: &str) -> &str {
    setting.split(['=', '.']).next().unwrap_or(setting).trim()
}

/// Takes the flags that it was started with off `line`, and returns those that give it `settings`.
/// `configured` is the table `sandbox_workspace_write` that is now in force.
pub fn flags(line: &mut CommandLine, settings: &Value, configured: &Value) -> Result<Vec<String>> {
    // With any `-c`, Codex runs without its daemon, and is then locked out of a thread that the daemon still holds.
    let is_alone = line.has("-c --config --no-daemon");
    let is_replaced = |setting: &String| KEYS.contains(&key_of(setting));
    line.remove(FLAGS);
    line.flags.retain(|flag| !flag.is("-c --config") || !flag.values.iter().any(is_replaced));
    let approval =
        settings.first(&["/approval_policy"]).filter(|policy| matches!(*policy, "on-request" | "never"));
    let mut flags: Vec<(&str, String)> = Vec::new();
    match Sandbox::of(settings) {
        Some(sandbox) => {
            flags.push(("-s", sandbox.mode.into()));
            flags.extend(sandbox.roots.iter().map(|root| ("--add-dir", root.to_string())));
            let needed =
                sandbox.switches.iter().filter(|(key, had)| is_alone || (configured[key] == true) != *had);
            flags.extend(needed.map(|(key, had)| ("-c", format!("sandbox_workspace_write.{key}={had}"))));
            let mut configured_roots = configured["writable_roots"].as_array().into_iter().flatten();
            if !sandbox.switches.is_empty()
                && configured_roots.any(|root| !sandbox.roots.iter().any(|had| root == had))
            {
                flags.push(("-c", "sandbox_workspace_write.writable_roots=[]".into()));
            }
        }
        None => {
            let profile = settings.pointer("/active_permission_profile/id");
            flags.push((
                "-c",
                format!(
                    "default_permissions={}",
                    profile.context("no flag can name the sandbox that it last had")?
                ),
            ));
        }
    }
    flags.extend(approval.map(|policy| ("-a", policy.into())));
    flags.extend(settings.owned("/model").map(|model| ("-m", model)));
    let reviewer = settings.get("approvals_reviewer").filter(|_| is_alone);
    flags.extend(reviewer.map(|who| ("-c", format!("approvals_reviewer={who}"))));
    Ok(flags.into_iter().flat_map(|(flag, value)| [flag.into(), value]).collect())
}

/// A sandbox that `-s` can name.
struct Sandbox<'a> {
    mode: &'a str,
    /// The folders that it may write in, besides its own.
    roots: Vec<&'a str>,
    /// The keys of `sandbox_workspace_write`, if that applies.
    switches: Vec<(&'static str, bool)>,
}

impl<'a> Sandbox<'a> {
    /// `None` for one that hides files, or is a profile of the user's own.
    fn of(settings: &'a Value) -> Option<Self> {
        let (profile, policy) = (&settings["permission_profile"], &settings["sandbox_policy"]);
        let entries = profile["file_system"]["entries"].as_array().map_or(&[][..], Vec::as_slice);
        let is_custom = settings
            .first(&["/active_permission_profile/id"])
            .is_some_and(|id| !id.starts_with(':'))
            || entries.iter().any(|entry| !matches!(entry.text("/access"), "read" | "write"))
            || !entries.is_empty() && !entries.iter().any(|entry| entry.text("/path/value/kind") == "root");
        let writable: Vec<&Value> = entries.iter().filter(|entry| entry["access"] == "write").collect();
        let by_profile = match profile.text("/type") {
            "disabled" => Some("danger-full-access"),
            "managed" if !entries.is_empty() => {
                Some(if writable.is_empty() { "read-only" } else { "workspace-write" })
            }
            _ => None,
        };
        let mode = policy.first(&["/type", "/mode"]).or(by_profile).filter(|_| !is_custom)?;
        match mode {
            "read-only" | "danger-full-access" => {
                return Some(Self { mode, roots: Vec::new(), switches: Vec::new() });
            }
            "workspace-write" => {}
            _ => return None,
        }
        let mut roots: Vec<&str> = match policy["writable_roots"].as_array() {
            Some(roots) => roots.iter().filter_map(Value::as_str).collect(),
            None => writable.iter().filter_map(|entry| entry.first(&["/path/path"])).collect(),
        };
        roots.retain(|root| *root != settings.text("/cwd"));
        let lacks = |kind: &str| !writable.iter().any(|entry| entry.text("/path/value/kind") == kind);
        let switches = [
            ("network_access", profile["network"] == "enabled"),
            ("exclude_tmpdir_env_var", lacks("tmpdir")),
            ("exclude_slash_tmp", lacks("slash_tmp")),
        ];
        let switches = switches.map(|(key, by_profile)| (key, policy[key].as_bool().unwrap_or(by_profile)));
        Some(Self { mode, roots, switches: switches.into() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn given(line: &str, settings: Value) -> Result<String> {
        let mut line = super::super::grammar::GRAMMAR.parse(&shlex::split(line).unwrap())?;
        Ok([flags(&mut line, &settings, &json!({"network_access": true}))?, line.words()?].concat().join(" "))
    }

    #[test]
    fn the_last_policy_replaces_every_flag_that_would_choose_another() {
        let settings =
            json!({"sandbox_policy": {"type": "read-only"}, "approval_policy": "never", "model": "m"});
        let line =
            "--yolo --add-dir /a -c sandbox_workspace_write.network_access=true -c model=old -c tui.x=1";
        assert_eq!(given(line, settings.clone()).unwrap(), "-s read-only -a never -m m -c tui.x=1");
        assert_eq!(
            given("--yolo --add-dir /a --search", settings).unwrap(),
            "-s read-only -a never -m m --search"
        );
    }

    #[test]
    fn a_change_between_turns_is_read_from_its_profile() {
        let root = json!({"path": {"value": {"kind": "root"}}, "access": "read"});
        let write = |path: &str| json!({"path": {"path": path}, "access": "write"});
        let settings = |entries: Value| json!({"cwd": "/work", "permission_profile": {"type": "managed", "file_system": {"entries": entries}}});
        let flags = given("", settings(json!([root, write("/work"), write("/b")]))).unwrap();
        assert!(
            flags.starts_with("-s workspace-write") && flags.contains("write --add-dir /b -c"),
            "{flags}"
        );
        assert!(flags.contains("network_access=false") && flags.contains("slash_tmp=true"), "{flags}");

        let mut hiding = settings(json!([root, {"path": {"path": "/keys"}, "access": "deny"}]));
        assert!(given("-s read-only", hiding.clone()).is_err());
        hiding["active_permission_profile"] = json!({"id": "shy"});
        assert_eq!(given("-c default_permissions=wide", hiding).unwrap(), r#"-c default_permissions="shy""#);
    }
}
