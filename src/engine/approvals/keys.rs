//! Passing a person's answer on as keys, for a dialog that no hook holds.
//!
//! Requests stack, and a second key would answer the next one. So each key is sent once, right after a look
//! that shows the form for which it is meant, and a request that has had a key never gets another.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::named::NamedCall;
use super::request::{HeldRequest, Stage};
use super::shown::{Expected, is_same_text};
use super::terms::HANDOVER_TIMEOUT;
use crate::engine::channel::{self, Channel, Purpose, Sight};
use crate::engine::hook_records;
use crate::engine::until::until;
use crate::model::choice::{AskedQuestion, Picked};
use crate::model::form::{Form, FormKind, squeeze};
use crate::model::request::{Decision, Response};
use crate::model::state::State;
use crate::observe::agent::Agent;
use crate::observe::snapshot::Snapshot;
use crate::observe::{presence, preview};
use crate::sys::tmux::{self, Found, Key, Look, Pane, Servers};
use crate::sys::{clock, text};

/// A client drops a key that comes in a dialog's first instant.
const SETTLING: Duration = Duration::from_millis(300);
/// A teammate says that it waits up to a second before its lead shows the dialog.
const DRAWN_WITHIN: Duration = Duration::from_secs(3);
const NO_FORM: &str = "its pane shows no dialog that can be answered from here";
const BEHIND: &str = "the screen shows another request";
const IN_USE: &str = "someone is using the pane that shows it";

/// The form of this agent's request, as the snapshot has it, or why keys cannot answer that.
pub fn form(snapshot: &Snapshot, agent: &Agent, named: Option<&NamedCall>) -> Result<Form, &'static str> {
    let owner = preview::dialog_owner(snapshot, agent);
    match named.filter(|named| !named.protocol.replaces_keys()) {
        Some(named) => return named.form(owner.form()).ok_or(NO_FORM),
        None if owner.on_top().is_some_and(|top| agent.call_id.as_ref().is_some_and(|id| *id != top.id)) => {
            return Err(BEHIND);
        }
        None => {}
    }
    let form = owner.form().ok_or(NO_FORM)?;
    Expected::of(snapshot, agent).check(form)?;
    let is_understood =
        !matches!(form.kind, FormKind::Question { .. }) || !questions(agent, None, form).is_empty();
    is_understood.then(|| form.clone()).ok_or("only one of its questions can be seen at a time")
}

pub fn questions(agent: &Agent, named: Option<&NamedCall>, form: &Form) -> Vec<AskedQuestion> {
    let call = named.map(|named| &named.call).or(agent.asked_call());
    let told = call.map(|call| call.questions.clone()).filter(|all| !all.is_empty());
    told.unwrap_or_else(|| form.question().into_iter().collect())
}

/// Fails if a person may be answering in the pane itself.
pub fn check_unattended(snapshot: &Snapshot, agent: &Agent, form: &Form) -> Result<()> {
    let pane = agent.pane_to_visit().context(NO_FORM)?;
    let is_touched = form.selected != 0 || form.options.iter().any(|option| option.is_ticked == Some(true));
    ensure!(!is_touched, "someone has begun to answer it in its pane");
    channel::check(Purpose::Answer, preview::dialog_owner(snapshot, agent), snapshot)?;
    ensure!(!presence::is_in_use_by_another(&snapshot.servers, pane), IN_USE);
    Ok(())
}

/// Presses keys at the dialogs in one agent's pane.
struct Hand<'a> {
    channel: &'a Channel,
    snapshot: &'a Snapshot,
    owner: &'a Agent,
    pane: &'a Pane,
    /// The request, if the mod names it. No key is then sent unless the mod sees it on top.
    named: Option<&'a NamedCall>,
}

impl Hand<'_> {
    /// Looks, and types at once if the form fits. `None` if it does not, or if tmux refuses because the cursor has moved.
    fn if_shown<T>(
        &self,
        fits: impl Fn(&Form) -> bool,
        send: impl Fn(&Look, &Form) -> Result<T>,
    ) -> Option<Result<T>> {
        if let Some(named) = self.named {
            let on_top = self.channel.protocol(self.owner, self.snapshot).ok()??.on_top();
            on_top.filter(|id| *id == named.request.id)?;
        }
        let sight = Sight::of(self.owner, self.snapshot);
        let keys = self.channel.keys(Purpose::Answer, &sight).ok()?;
        let shown = sight.screen().form.as_deref();
        let form = &shown.cloned().or_else(|| self.named?.form(None)).filter(|form| fits(form))?;
        let is_refused = |error: &anyhow::Error| error.downcast_ref() == Some(&tmux::Error::Refused);
        Some(send(keys, form)).filter(|sent| !sent.as_ref().is_err_and(is_refused))
    }

    /// Types once the form fits, unless a person has come to the pane.
    fn when<T>(&self, fits: impl Fn(&Form) -> bool, send: impl Fn(&Look, &Form) -> Result<T>) -> Result<T> {
        let sent = clock::poll(DRAWN_WITHIN, || {
            let servers = Servers::ask([&self.pane.at.socket]);
            let Found::Same(pane) = servers.find(&self.pane.at) else { return None };
            if presence::has_keys_from_another(&servers, pane) {
                return Some(Err(anyhow!("{IN_USE}, so the rest of the answer was not given")));
            }
            self.if_shown(&fits, &send)
        });
        sent.context("the dialog did not go on as expected, and the rest of the answer was not given")?
    }

    fn answer(&self, question: &AskedQuestion, picked: &Picked) -> Result<()> {
        let is_it = |form: &Form| {
            matches!(form.kind, FormKind::Question { .. }) && is_same_text(&form.text, &question.text)
        };
        let key_of = |form: &Form, n: usize| {
            let (shown, known) = form.options.get(n).zip(question.options.get(n))?;
            // A long label goes on in the next line.
            squeeze(&known.label).starts_with(&squeeze(&shown.label)).then_some(shown.key)
        };
        match picked {
            Picked::Options(all) => {
                let has_ticks = |form: &Form, count| {
                    form.options.iter().filter(|option| option.is_ticked == Some(true)).count() == count
                };
                for (count, &n) in all.iter().enumerate() {
                    let fits = |form: &Form| is_it(form) && has_ticks(form, count);
                    self.when(fits, |look, form| {
                        Ok(look.press(key_of(form, n).context("the screen shows other options")?)?)
                    })?;
                }
                if question.takes_several {
                    let fits = |form: &Form| is_it(form) && has_ticks(form, all.len());
                    self.when(fits, |look, _| Ok(look.press(Key::Right)?))?;
                }
            }
            Picked::Text(words) => {
                let field = self.when(is_it, |look, form| {
                    let FormKind::Question { own_words: Some(field), .. } = form.kind else { bail!(NO_FORM) };
                    look.press(form.options.get(field).context(NO_FORM)?.key)?;
                    Ok(field)
                })?;
                let words = text::line(words, usize::MAX);
                self.when(|form| is_it(form) && form.selected == field, |look, _| Ok(look.paste(&words)?))?;
                let shows_words = |form: &Form| {
                    let shown =
                        form.options.get(field).map_or(String::new(), |option| squeeze(&option.label));
                    is_it(form)
                        && form.selected == field
                        && !shown.is_empty()
                        && squeeze(&words).starts_with(&shown)
                };
                self.when(shows_words, |look, _| Ok(look.press(Key::Enter)?))?;
            }
        }
        Ok(())
    }
}

/// Fails for an answer that this form has no keys for.
pub fn check_response(form: &Form, questions: &[AskedQuestion], response: &Response) -> Result<()> {
    ensure!(
        !response.is_always,
        "only a hook can tell the client not to ask again, and none holds this request"
    );
    let has_field = matches!(form.kind, FormKind::Question { own_words: Some(_), .. });
    let is_typable = |(question, picked): (&AskedQuestion, &Picked)| {
        matches!(picked, Picked::Options(_)) || has_field && !question.takes_several
    };
    ensure!(
        questions.iter().zip(&response.picked).all(is_typable),
        "words of your own cannot be typed into this dialog from here"
    );
    Ok(())
}

/// The key for the option of a permission dialog that has this label, and what that option comes to.
pub fn option(form: &Form, label: &str) -> Option<(Key, Decision)> {
    let FormKind::Permission { no, .. } = form.kind else { return None };
    let n = form.options.iter().position(|option| option.label == label)?;
    let is_no = n == no || label.starts_with("No");
    Some((form.options[n].key, if is_no { Decision::Deny } else { Decision::Approve }))
}

pub fn is_yes_or_no(form: &Form, label: &str) -> bool {
    let FormKind::Permission { yes, no, .. } = form.kind else { return false };
    [yes, no].iter().any(|&n| form.options[n].label == label)
}

/// Gives the answer, by the option with this label if there is one, and returns once the request is seen to be over.
pub fn answer(owner: &Agent, id: &str, response: &Response, label: Option<&str>) -> Result<()> {
    let channel = &Channel::open(owner)?;
    let mut seen: Option<(Form, Instant)> = None;
    let mut try_once = |snapshot: &Snapshot| -> Result<Option<Agent>> {
        let agent = snapshot.asking(id).with_context(|| format!("the dialog of request {id} has closed"))?;
        let pane = agent.pane_to_visit().context(NO_FORM)?;
        let named = NamedCall::of(snapshot, agent).filter(|named| !named.protocol.replaces_keys());
        let hand = Hand {
            channel,
            snapshot,
            owner: preview::dialog_owner(snapshot, agent),
            pane,
            named: named.as_ref(),
        };
        let form = &form(snapshot, agent, hand.named).map_err(|why| anyhow!(why))?;
        check_unattended(snapshot, agent, form)?;
        seen.take_if(|(last, _)| last != form);
        let (_, since) = seen.get_or_insert_with(|| (form.clone(), Instant::now()));
        let is_pressed = since.elapsed() >= SETTLING && press(&hand, agent, id, form, response, label)?;
        Ok(is_pressed.then(|| agent.clone()))
    };
    let answered = until(DRAWN_WITHIN, |snapshot| try_once(snapshot).transpose());
    see_closed(&answered.context("its screen keeps changing, or covers the dialog, so no key was sent")??, id)
}

/// False if the screen has changed, and no key was sent.
fn press(
    hand: &Hand,
    agent: &Agent,
    id: &str,
    form: &Form,
    response: &Response,
    label: Option<&str>,
) -> Result<bool> {
    let labelled =
        label.map(|label| option(form, label).context("the screen shows other options")).transpose()?;
    let process = agent.process.as_ref().context(NO_FORM)?;
    ensure!(HeldRequest::claim_for_keys(id, process)?, "request {id} has already been given an answer");
    let release = || HeldRequest::advance(id, |_| Some(Stage::Closed)).map(|_| false);
    let is_same = |now: &Form| now == form;
    let key = match (&form.kind, response.decision) {
        _ if let Some((key, _)) = labelled => key,
        (FormKind::Permission { yes, .. }, Decision::Approve) => form.options[*yes].key,
        (FormKind::Permission { no, .. }, Decision::Deny) => form.options[*no].key,
        (_, Decision::Deny) => Key::Escape,
        (_, Decision::Approve) => {
            if hand.if_shown(is_same, |_, _| Ok(())).is_none() {
                return release();
            }
            let questions = questions(agent, hand.named, form);
            questions
                .iter()
                .zip(&response.picked)
                .try_for_each(|(question, picked)| hand.answer(question, picked))?;
            if questions.len() > 1 || questions.iter().any(|question| question.takes_several) {
                let is_review = |form: &Form| matches!(form.kind, FormKind::Review { .. });
                hand.when(is_review, |look, review| {
                    let FormKind::Review { submit } = review.kind else { bail!(NO_FORM) };
                    Ok(look.press(review.options[submit].key)?)
                })?;
            }
            return Ok(true);
        }
    };
    match hand.if_shown(is_same, |look, _| Ok(look.press(key)?)) {
        Some(pressed) => pressed.map(|()| true),
        None => release(),
    }
}

pub fn closes_within(limit: Duration, agent: &Agent, id: &str) -> bool {
    let is_over = |snapshot: &Snapshot| {
        let now = snapshot.by_id(&agent.id)?;
        let is_open = snapshot.asking(id).is_some_and(|asking| asking.request_id().as_deref() == Some(id));
        (!is_open && !matches!(now.state, State::Exited | State::Unknown)).then_some(())
    };
    until(limit, is_over).is_some()
}

fn see_closed(agent: &Agent, id: &str) -> Result<()> {
    ensure!(
        closes_within(HANDOVER_TIMEOUT, agent, id),
        "its key was sent, and the dialog was not seen to close; no second key will be"
    );
    agent.record.iter().try_for_each(|record| hook_records::end_ask(&record.process, id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_that_no_key_can_give_is_refused() {
        let form = |own_words| Form {
            kind: FormKind::Question { own_words, is_only_one: true },
            text: "Which?".into(),
            is_whole: true,
            owner: None,
            options: Vec::new(),
            selected: 0,
        };
        let can_give = |own_words, picked, is_always| {
            let response = Response {
                decision: Decision::Approve,
                reason: String::new(),
                picked: vec![picked],
                is_always,
            };
            check_response(
                &form(own_words),
                &[AskedQuestion { options: vec![Default::default(); 2], ..AskedQuestion::default() }],
                &response,
            )
            .is_ok()
        };
        assert!(
            can_give(Some(2), Picked::Text("mine".into()), false)
                && !can_give(None, Picked::Text("mine".into()), false)
        );
        assert!(
            can_give(None, Picked::Options(vec![0]), false)
                && !can_give(None, Picked::Options(vec![0]), true)
        );
    }
}
