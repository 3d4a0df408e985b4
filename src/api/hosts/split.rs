//! Takes a request apart, by the hosts that its targets are on.

use std::collections::BTreeMap;

use super::route::{HostIndex, Router};
use crate::api::reach::Named;
use crate::api::requests::Request;
use crate::model::action::{self, Action, Target};
use crate::sys::refusal::{Code, Refusal};

/// The request for each host that it concerns. Every target is placed before anything is done.
pub fn split(router: &Router, request: &mut Request) -> Result<Vec<(HostIndex, Request)>, Refusal> {
    let (mut place, mut groups) = (None, BTreeMap::<HostIndex, Vec<Target>>::new());
    match request.reach().named {
        Named::Nothing | Named::Everything => {}
        Named::One(target) => (place, *target) = router.find(target)?,
        Named::Word(word) => {
            let (found, target) = router.find(&Target::Word(word.clone()))?;
            (place, *word) = (found, target.label().into());
        }
        Named::Many { targets, takes_lists } => {
            for target in targets.iter() {
                let list =
                    target.label().split(',').map(|word| router.find(&Target::Word(word.trim().into())));
                let list = (takes_lists && target.label().contains(','))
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
        if let Named::Many { targets: all, .. } = part.reach().named {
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
