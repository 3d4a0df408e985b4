//! How a run ended, as far as the evidence says. Without evidence, the answer is that it is unknown.

use crate::model::record::End;

/// What the hook that a client runs on its way out has said.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitHook {
    /// Its hook said that a person told it to quit.
    Quit,
    /// Its hook said that it was leaving. A signal, a closed pane and a lost server all give this.
    Other,
    /// Its hooks would have told of any exit but a crash, and they told of none.
    Missing,
    NotExpected,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PaneFate {
    /// It had none, or the pane lives on.
    Unchanged,
    /// It is dead, and the agent was its own process.
    Exited(Option<i32>),
    Closed,
    ServerGone,
}

pub struct Evidence {
    pub is_from_earlier_boot: bool,
    pub is_being_stopped: bool,
    pub exit_hook: ExitHook,
    pub pane: PaneFate,
}

pub fn decide(evidence: &Evidence) -> End {
    match (evidence.exit_hook, evidence.pane) {
        _ if evidence.is_being_stopped => End::Stopped,
        (ExitHook::Quit, _) => End::Quit,
        _ if evidence.is_from_earlier_boot => End::Reboot,
        (_, PaneFate::ServerGone) => End::ServerLost,
        (_, PaneFate::Exited(Some(0))) => End::Quit,
        (ExitHook::Missing, _) | (ExitHook::NotExpected, PaneFate::Exited(Some(_))) => End::Crashed,
        (ExitHook::Other, PaneFate::Closed) => End::Closed,
        _ => End::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_end_needs_its_evidence() {
        let end = |exit_hook, pane, is_from_earlier_boot| {
            decide(&Evidence { is_from_earlier_boot, is_being_stopped: false, exit_hook, pane })
        };
        assert_eq!(end(ExitHook::Quit, PaneFate::ServerGone, true), End::Quit);
        assert_eq!(end(ExitHook::Other, PaneFate::ServerGone, true), End::Reboot);
        assert_eq!(end(ExitHook::Missing, PaneFate::ServerGone, false), End::ServerLost);
        assert_eq!(end(ExitHook::Other, PaneFate::Closed, false), End::Closed);
        assert_eq!(end(ExitHook::Missing, PaneFate::Unchanged, false), End::Crashed);
        for pane in [PaneFate::Unchanged, PaneFate::Closed, PaneFate::Exited(None)] {
            assert_eq!(end(ExitHook::NotExpected, pane, false), End::Unknown);
        }
    }
}
