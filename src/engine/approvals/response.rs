//! From a person's answer to what the client is told.

use anyhow::{Result, bail, ensure};

use crate::model::action;
use crate::model::choice::{self, AskedQuestion, Choice, Picked};
use crate::model::request::{Decision, Response};
use crate::model::status::RequestView;
use crate::sys::refusal::refusal;
use crate::sys::{suggest, text};

const LONGEST_TEXT: usize = 32 << 10;
pub const TOO_LONG: &str = "it is too long to be shown whole, so it can be approved only in its pane";

fn is_among(word: &str, words: [&str; 2]) -> bool {
    words.contains(&word.trim().to_lowercase().as_str())
}

/// A dialog with no questions takes Yes, No, or words that go with a no.
pub fn of(answer: &action::Answer, view: &RequestView) -> Result<Response> {
    let mut response = Response {
        decision: answer.decision,
        reason: answer.reason.clone(),
        picked: Vec::new(),
        is_always: answer.always.is_some(),
    };
    let pick = |questions: &[AskedQuestion]| choice::pick(questions, &answer.choices);
    match view.is_question {
        true if answer.decision == Decision::Deny && answer.choices.is_empty() => {}
        true if answer.choices.is_empty() => {
            let what =
                refusal!("a question takes an answer and not a yes:\n{}", choice::shown(&view.questions));
            bail!(what.shell_hint(suggest::for_target("answer", &view.id) + " CHOICE"))
        }
        true => {
            response = Response { decision: Decision::Approve, picked: pick(&view.questions)?, ..response }
        }
        false if answer.choices.is_empty() => {}
        false => match &answer.choices[..] {
            [Choice::Options(word)] if is_among(word, ["y", "yes"]) => response.decision = Decision::Approve,
            [Choice::Options(word)] if is_among(word, ["n", "no"]) => response.decision = Decision::Deny,
            [Choice::Text(reason)] if !reason.trim().is_empty() => {
                response = Response { decision: Decision::Deny, reason: reason.clone(), ..response }
            }
            // A number could mean another thing in the pane.
            _ => bail!(
                refusal!("this dialog takes yes or no").shell_hint("or --text WORDS, for a no with a reason")
            ),
        },
    }
    ensure!(!view.is_cut || response.decision == Decision::Deny, TOO_LONG);
    let texts = response
        .picked
        .iter()
        .filter_map(|picked| if let Picked::Text(text) = picked { Some(text) } else { None });
    ensure!(
        texts.chain([&response.reason]).all(|text| text.len() <= LONGEST_TEXT),
        "the answer is over the limit of 32 KiB"
    );
    response.reason = text::without_controls(response.reason.trim());
    Ok(response)
}
