//! Takes a request apart, by the hosts that its targets are on.

use std::collections::BTreeMap;

use super::route::{Place, Router};
use crate::api::host::Request;
use crate::model::action::{self, Action, Target};
use crate::model::question::{self, Question};
use crate::sys::refusal::{Code, Refusal};

/// Where a request names what it is for.
enum Named<'a> {
    Nothing,
    One(&'a mut Target),
    Many(&'a mut Vec<Target>),
    /// The id of a request, a proposal or a message, or a name.
    Word(&'a mut String),
}

fn named_in_action(action: &mut Action) -> Named<'_> {
    use action::*;
    match action {
        Action::Ask(Ask { target, .. })
        | Action::Interrupt(Interrupt { target })
        | Action::Keys(Keys { target, .. })
        | Action::Rename(Rename { target, .. }) => Named::One(target),
        Action::Send(Send { to: targets, .. })
        | Action::Stop(Stop { targets, .. })
        | Action::Keep(Keep { targets, .. })
        | Action::Cleanup(Cleanup { targets: Some(targets) })
        | Action::Resume(Resume { targets: Some(targets), .. })
        | Action::Forget(Forget { targets: Some(targets) }) => Named::Many(targets),
        Action::Answer(Answer { id, .. })
        | Action::RetryMessage(RetryMessage { id, .. })
        | Action::DropMessage(DropMessage { id })
        | Action::Execute(Execute { id }) => Named::Word(id),
        Action::Propose(Propose { action }) => named_in_action(action),
        _ => Named::Nothing,
    }
}

fn named(request: &mut Request) -> Named<'_> {
    use question::*;
    match request {
        Request::Action(action) => named_in_action(action),
        Request::Question(
            Question::Explain(Explain { target })
            | Question::Screen(Screen { target, .. })
            | Question::FollowScreen(FollowScreen { target })
            | Question::Scrollback(Scrollback { target })
            | Question::Last(Last { target })
            | Question::OpenRequest(OpenRequest { target }),
        ) => Named::One(target),
        Request::Question(Question::Wait(wait)) => Named::Many(&mut wait.targets),
        Request::Question(
            Question::History(History { target: Some(word), .. })
            | Question::Proposals(Proposals { id: Some(word) }),
        ) => Named::Word(word),
        Request::Question(_) => Named::Nothing,
    }
}

/// Whether it can be for an agent that has ended.
pub fn takes_ended(request: &Request) -> bool {
    match request {
        Request::Action(Action::Propose(proposal)) => matches!(*proposal.action, Action::Resume(_)),
        other => matches!(
            other,
            Request::Action(Action::Resume(_) | Action::Forget(_))
                | Request::Question(Question::History(_) | Question::Last(_))
        ),
    }
}

/// Whether it stops, interrupts, types raw or removes.
pub fn is_drastic(request: &Request) -> bool {
    fn is_so(action: &Action) -> bool {
        match action {
            Action::Propose(proposal) => is_so(&proposal.action),
            Action::Send(send) => send.voice == action::Voice::Raw,
            Action::Stop(_)
            | Action::Cleanup(_)
            | Action::Interrupt(_)
            | Action::Keys(_)
            | Action::Forget(_) => true,
            _ => false,
        }
    }
    matches!(request, Request::Action(action) if is_so(action))
}

/// The request for each host that it concerns. Every target is placed before anything is done.
pub fn split(router: &Router, request: &mut Request) -> Result<Vec<(Place, Request)>, Refusal> {
    let is_send = matches!(request, Request::Action(Action::Send(_)));
    let (mut place, mut groups) = (None, BTreeMap::<Place, Vec<Target>>::new());
    match named(request) {
        Named::Nothing => {}
        Named::One(target) => (place, *target) = router.find(target)?,
        Named::Word(word) => {
            let (found, target) = router.find(&Target::Word(word.clone()))?;
            (place, *word) = (found, target.label().into());
        }
        Named::Many(targets) => {
            for target in targets.iter() {
                let list =
                    target.label().split(',').map(|word| router.find(&Target::Word(word.trim().into())));
                let list = (is_send && target.label().contains(','))
                    .then(|| list.collect::<Result<Vec<_>, _>>())
                    .transpose()?;
                let found = match list.filter(|list| list.iter().any(|(place, _)| place.is_some())) {
                    Some(list) => list,
                    None => vec![router.find(target)?],
                };
                found.into_iter().for_each(|(place, target)| groups.entry(place).or_default().push(target));
            }
        }
    }
    if let Request::Action(Action::RetryMessage(action::RetryMessage { to: Some(to), .. })) = request {
        let (its_place, there) = router.find(to)?;
        if its_place != place {
            let why = "a message can be given only to an agent on the machine that holds it";
            return Err(Refusal::new(Code::Refused, why).hint("send it again"));
        }
        *to = there;
    }
    let part = |(place, targets)| {
        let mut part = request.clone();
        if let Named::Many(all) = named(&mut part) {
            *all = targets;
        }
        (place, part)
    };
    Ok(if groups.is_empty() {
        vec![(place, request.clone())]
    } else {
        groups.into_iter().map(part).collect()
    })
}
