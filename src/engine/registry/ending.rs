//! How a run ended, as far as the evidence says. Without evidence, the answer is that it is unknown.

use crate::model::record::End;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Farewell {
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
    pub farewell: Farewell,
    pub pane: PaneFate,
}

pub fn decide(evidence: &Evidence) -> End {
    match (evidence.farewell, evidence.pane) {
        _ if evidence.is_being_stopped => End::Stopped,
        (Farewell::Quit, _) => End::Quit,
        _ if evidence.is_from_earlier_boot => End::Reboot,
        (_, PaneFate::ServerGone) => End::ServerLost,
        (_, PaneFate::Exited(Some(0))) => End::Quit,
        (Farewell::Missing, _) | (Farewell::NotExpected, PaneFate::Exited(Some(_))) => End::Crashed,
        (Farewell::Other, PaneFate::Closed) => End::Closed,
        _ => End::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_end_needs_its_evidence() {
        let end = |farewell, pane, is_from_earlier_boot| {
            decide(&Evidence { is_from_earlier_boot, is_being_stopped: false, farewell, pane })
        };
        assert_eq!(end(Farewell::Quit, PaneFate::ServerGone, true), End::Quit);
        assert_eq!(end(Farewell::Other, PaneFate::ServerGone, true), End::Reboot);
        assert_eq!(end(Farewell::Missing, PaneFate::ServerGone, false), End::ServerLost);
        assert_eq!(end(Farewell::Other, PaneFate::Closed, false), End::Closed);
        assert_eq!(end(Farewell::Missing, PaneFate::Unchanged, false), End::Crashed);
        for pane in [PaneFate::Unchanged, PaneFate::Closed, PaneFate::Exited(None)] {
            assert_eq!(end(Farewell::NotExpected, pane, false), End::Unknown);
        }
    }
}
