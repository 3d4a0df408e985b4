//! A process as reports and records name it.

use serde::{Deserialize, Serialize};

use crate::sys::process::{Info, ProcessId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedProcess {
    pub process: ProcessId,
    pub name: String,
    /// Why it is spared or suspected.
    pub why: Option<String>,
}

impl NamedProcess {
    pub fn of(info: &Info) -> Self {
        Self { process: info.id(), name: info.name.clone(), why: None }
    }

    pub fn because(info: &Info, why: &str) -> Self {
        Self { why: Some(why.into()), ..Self::of(info) }
    }

    /// `node (pid 12), ssh-agent (pid 14, a key agent)`.
    pub fn list(all: &[Self]) -> String {
        let one = |named: &Self| {
            let why = named.why.as_ref().map_or(String::new(), |why| format!(", {why}"));
            format!("{} (pid {}{why})", crate::sys::text::line(&named.name, 40), named.process.pid)
        };
        all.iter().map(one).collect::<Vec<_>>().join(", ")
    }
}
