//! Shows an agent's dialog at the terminal, and asks the person there. It all goes to standard error.

use std::io::{IsTerminal, Write};

use anyhow::{Context, Result, bail, ensure};

use crate::model::action::Answer;
use crate::model::choice::{AskedQuestion, Choice};
use crate::model::request::Decision;
use crate::model::status::RequestView;
use crate::sys::refusal::refusal;

const NOTHING: &str = "nothing was answered";

pub fn is_possible() -> bool {
    std::io::stdin().is_terminal()
}

fn tell(words: &str) {
    let _ = write!(std::io::stderr(), "{words}");
}

/// Fails at the end of the input.
fn read_line(prompt: &str) -> Result<String> {
    tell(prompt);
    Ok(std::io::stdin().lines().next().context(NOTHING)?.context("cannot read the answer")?.trim().into())
}

pub fn confirm(prompt: &str) -> Result<()> {
    ensure!(matches!(read_line(&format!("{prompt} [y/N] "))?.to_lowercase().as_str(), "y" | "yes"), NOTHING);
    Ok(())
}

/// Fails unless there is a person to ask, and the request can be answered from here.
fn show(request: &RequestView) -> Result<()> {
    let Some(text) = &request.text else {
        bail!(
            refusal!("the request of {} cannot be answered from here", request.asker)
                .shell_hint(request.hint_with_command())
        )
    };
    ensure!(is_possible(), "there is no terminal to ask at, so give the answer as an argument:\n{text}");
    tell(&format!("{} asks:\n", request.asker));
    if !request.is_question {
        text.lines().for_each(|line| tell(&format!("  {line}\n")));
    }
    Ok(())
}

pub fn ask(request: &RequestView) -> Result<Answer> {
    show(request)?;
    let mut answer = Answer::new(request.id.clone(), Decision::Approve, String::new());
    if request.is_question {
        answer.choices = request.questions.iter().map(choose).collect::<Result<_>>()?;
        return Ok(answer);
    }
    let no = if request.is_plan { "No, and say what to change" } else { "No" };
    // Letters, since a number would mean something else in the pane.
    tell(&format!("\n  y  Yes\n  n  {no}\n"));
    request
        .always
        .iter()
        .for_each(|always| tell(&format!("  A  Yes, and do not ask again, which allows {always}\n")));
    match read_line("Your answer: ")?.to_lowercase().as_str() {
        "y" | "yes" => {}
        "n" | "no" => {
            answer.decision = Decision::Deny;
            answer.reason = read_line("What to tell it (Enter for nothing): ")?;
        }
        "a" if request.always.is_some() => answer.always = request.always.clone(),
        _ => bail!(NOTHING),
    }
    Ok(answer)
}

fn choose(question: &AskedQuestion) -> Result<Choice> {
    tell(&format!("\n{}\n", question.shown()));
    loop {
        let words = read_line("A number, a label, or words of your own: ")?;
        ensure!(!words.is_empty(), NOTHING);
        match question.read(&words) {
            Ok(choice) => return Ok(choice),
            Err(why) => tell(&format!("{why}\n")),
        }
    }
}

pub fn confirm_always(request: &RequestView) -> Result<Answer> {
    show(request)?;
    let always =
        request.always.clone().context("its client offers no way not to be asked again from here")?;
    confirm(&format!("\nFrom now on this would allow {always}.\nApprove, and do not ask again?"))?;
    Ok(Answer { always: Some(always), ..Answer::new(request.id.clone(), Decision::Approve, String::new()) })
}

pub fn confirm_denial(request: &RequestView) -> Result<()> {
    show(request)?;
    request.questions.iter().for_each(|question| tell(&format!("{}\n", question.shown())));
    confirm("\nDeny this?")
}
