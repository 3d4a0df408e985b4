//! The steps of a stop, from the gentlest.

use serde::{Deserialize, Serialize};

/// The last thing done, from gentlest to hardest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// The processes are recorded and the scrollback is saved.
    Record,
    Interrupt,
    InterruptAgain,
    /// TERM to the agent alone, in place of the interrupts.
    TermAgent,
    Exit,
    KillPane,
    Term,
    Kill,
    KillAgain,
}
