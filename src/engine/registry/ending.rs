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
    /// The end that we are giving it.
    pub ordered: Option<End>,
    pub last_word: LastWord,
    pub pane: PaneFate,
}

pub fn decide(evidence: &Evidence) -> End {
    match (evidence.last_word, evidence.pane) {
        _ if let Some(end) = evidence.ordered => end,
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

/// True if a signal from a shutdown would have left the same evidence.
pub fn is_doubtful(evidence: &Evidence) -> bool {
    evidence.has_started
        && matches!(evidence.last_word, LastWord::Other | LastWord::NotExpected)
        && matches!(decide(evidence), End::Unknown | End::Closed | End::Quit)
}

/// What has become of an agent's surroundings, in the moments after its doubtful end.
#[derive(Clone, Copy, Debug)]
pub struct Aftermath {
    pub has_rebooted: bool,
    pub is_server_gone: bool,
    /// A person may have quit the agent and then its shell, and the server would have ended with that pane.
    pub may_have_left_server: bool,
}

/// The loss that a doubtful end turns out to have been, if any.
pub fn revise(end: End, after: Aftermath) -> Option<End> {
    if after.has_rebooted {
        return Some(End::Reboot);
    }
    (after.is_server_gone && end != End::Closed && !after.may_have_left_server).then_some(End::ServerLost)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_end_that_a_signal_explains_becomes_a_loss_when_the_server_follows() {
        let evidence = |last_word, has_started| Evidence {
            has_started,
            is_from_earlier_boot: false,
            ordered: None,
            last_word,
            pane: PaneFate::Exited(Some(0)),
        };
        assert!(is_doubtful(&evidence(LastWord::Other, true)));
        assert!(
            !is_doubtful(&evidence(LastWord::Quit, true)) && !is_doubtful(&evidence(LastWord::Other, false))
        );
        assert!(!is_doubtful(&Evidence { ordered: Some(End::Stopped), ..evidence(LastWord::Other, true) }));

        let gone = Aftermath { has_rebooted: false, is_server_gone: true, may_have_left_server: false };
        assert_eq!([End::Unknown, End::Closed].map(|end| revise(end, gone)), [Some(End::ServerLost), None]);
        assert_eq!(revise(End::Closed, Aftermath { has_rebooted: true, ..gone }), Some(End::Reboot));
        assert_eq!(revise(End::Unknown, Aftermath { is_server_gone: false, ..gone }), None);
        assert_eq!(revise(End::Unknown, Aftermath { may_have_left_server: true, ..gone }), None);
    }

    #[test]
    fn each_end_needs_its_evidence() {
        let end = |last_word, pane, is_from_earlier_boot| {
            let evidence =
                Evidence { has_started: true, is_from_earlier_boot, ordered: None, last_word, pane };
            assert!(!decide(&Evidence { has_started: false, ..evidence }).is_loss());
            assert_eq!(decide(&Evidence { ordered: Some(End::Stopped), ..evidence }), End::Stopped);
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
