//! How a run ended, as far as the evidence says. Without evidence, the answer is that it is unknown.

use crate::model::record::End;

/// What a client says on its way out, by a hook or by clearing its status report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LastWord {
    /// A person told it to quit.
    Quit,
    /// It was leaving. A signal, a closed pane and a lost server all give this.
    Other,
    /// It would have told of any exit but a crash, and it told of none.
    Missing,
    NotExpected,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PaneFate {
    /// It had none, or the pane lives on.
    Unchanged,
    /// It is dead, with this status unless a signal ended it, and had no shell.
    Exited(Option<i32>),
    /// It is gone. It had a shell, so the agent's end alone would not have closed it.
    Closed,
    /// It is gone, as it would be after any end of the agent's.
    Gone,
    ServerGone,
}

#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    pub has_started: bool,
    pub is_from_earlier_boot: bool,
    pub is_being_stopped: bool,
    pub last_word: LastWord,
    pub pane: PaneFate,
}

pub fn decide(evidence: &Evidence) -> End {
    match (evidence.last_word, evidence.pane) {
        _ if evidence.is_being_stopped => End::Stopped,
        (LastWord::Quit, _) => End::Quit,
        // A client that gives up at its start, or is turned away from its first dialog, has not crashed.
        _ if !evidence.has_started => End::Unknown,
        _ if evidence.is_from_earlier_boot => End::Reboot,
        (_, PaneFate::ServerGone) => End::ServerLost,
        (_, PaneFate::Exited(Some(0))) => End::Quit,
        (_, PaneFate::Closed) | (LastWord::Other, PaneFate::Gone) => End::Closed,
        (LastWord::Missing, _) | (LastWord::NotExpected, PaneFate::Exited(_)) => End::Crashed,
        _ => End::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_end_needs_its_evidence() {
        let end = |last_word, pane, is_from_earlier_boot| {
            let evidence = Evidence {
                has_started: true,
                is_from_earlier_boot,
                is_being_stopped: false,
                last_word,
                pane,
            };
            assert!(!decide(&Evidence { has_started: false, ..evidence }).is_loss());
            assert_eq!(decide(&Evidence { is_being_stopped: true, ..evidence }), End::Stopped);
            decide(&evidence)
        };
        assert_eq!(end(LastWord::Quit, PaneFate::ServerGone, true), End::Quit);
        assert_eq!(end(LastWord::Other, PaneFate::ServerGone, true), End::Reboot);
        assert_eq!(end(LastWord::Missing, PaneFate::ServerGone, false), End::ServerLost);
        assert_eq!(end(LastWord::Other, PaneFate::Gone, false), End::Closed);
        assert_eq!(end(LastWord::Missing, PaneFate::Closed, false), End::Closed);
        assert_eq!(end(LastWord::Missing, PaneFate::Unchanged, false), End::Crashed);
        assert_eq!(end(LastWord::NotExpected, PaneFate::Exited(None), false), End::Crashed);
        assert_eq!(end(LastWord::NotExpected, PaneFate::Exited(Some(0)), false), End::Quit);
        for pane in [PaneFate::Unchanged, PaneFate::Gone] {
            assert_eq!(end(LastWord::NotExpected, pane, false), End::Unknown);
        }
        assert_eq!(end(LastWord::Other, PaneFate::Exited(Some(143)), false), End::Unknown);
    }
}
