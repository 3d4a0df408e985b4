//! Whether a host can be reached, and what to do if not.

use std::time::Duration;

use super::far::{self, Far};
use crate::model::host::{Problem, Trouble};
use crate::model::setup::Check;

/// ssh gives up on a host after ten seconds, and says why.
const TIMEOUT: Duration = Duration::from_secs(12);

/// It has the link try again now, whatever its pause.
pub fn check(far: &Far) -> Check {
    let name = &far.name;
    let Err(Trouble { problem, reason }) = far.ping_with(&far::retry(true), TIMEOUT) else {
        return Check::ok("hosts", format!("{name} answers"));
    };
    let fix = match problem {
        Problem::Unreachable => format!("see that it is up, and that `ssh {name}` reaches it"),
        Problem::LoginRefused => {
            format!(
                "run `ssh {name}` once to accept its key, and `ssh-copy-id {name}` or `ssh-add` so that it asks for nothing"
            )
        }
        Problem::NotInstalled => {
            format!("install supervise on {name}, or give its path as `command` under [[hosts]]")
        }
        Problem::WrongVersion => "install the same version of supervise on both machines".into(),
    };
    Check::problem("hosts", format!("{name} {reason}"), fix)
}
