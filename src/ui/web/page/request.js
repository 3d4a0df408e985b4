// What an agent asks, with the buttons that answer it. Each form is made for one request, and answers no other.

import * as connection from './connection.js';
import { $, all, make, showError, toast } from './dom.js';
import * as markdown from './markdown.js';
import { around, settle } from './steady.js';

/** @import {Part, Question, Request} from './types.js' */
/** @typedef {(label: string, className: string, answer: () => object | string) => HTMLButtonElement} MakeButton */

/** What was typed or ticked for each request, so that it outlasts a closed dialog. @type {Map<string, (string | boolean)[]>} */
const drafts = new Map();

/** @param {Part} part @returns {HTMLElement} */
function drawPart({ kind, text }) {
  const line = (/** @type {string} */ row) => make('div', { className: { '+': 'added', '-': 'removed', '@': 'gap' }[row[0]] ?? '' }, row);
  if (kind === 'heading') return make('h4', {}, text);
  if (kind === 'markdown') return make('div', { className: kind }, ...markdown.render(text));
  return make('pre', { className: kind }, ...(kind === 'diff' ? text.split('\n').map(line) : [text]));
}

/** @param {Request} request @param {MakeButton} button @returns {HTMLElement[]} */
function permission({ text = '', parts = [], options = [], is_plan: isPlan, always }, button) {
  const body = make('div', { className: 'body', tabIndex: 0 }, ...(parts.length ? parts.map(drawPart) : [drawPart({ kind: 'text', text })]));
  const more = make('p', { className: 'more', hidden: true }, 'There is more: scroll to read all of it.');
  const note = () => {
    more.hidden = body.scrollHeight <= body.clientHeight;
    // It keeps its room, so that the buttons do not move when the end has been reached.
    more.style.visibility = body.scrollTop + body.clientHeight < body.scrollHeight - 4 ? '' : 'hidden';
  };
  new ResizeObserver(note).observe(body);
  body.onscroll = note;

  const label = isPlan ? 'What to change, if you send it back' : 'Reason, if you say no';
  const reason = make('textarea', { name: 'reason', rows: 1, placeholder: label, ariaLabel: label });
  const own = options.map(option => button(option, 'option', () => ({ decision: 'deny', option, reason: reason.value })));
  const usual = [
    button(isPlan ? 'Send back' : 'Deny', 'deny danger', () => ({ decision: 'deny', reason: reason.value })),
    button('Approve', 'approve primary', () => ({ decision: 'approve' })),
  ];
  const forGood = always ? [button(`Approve, and from now on allow ${always}`, 'always option', () => ({ decision: 'approve', always }))] : [];
  return [body, more, reason, ...(own.length ? own : [make('div', { className: 'buttons' }, ...usual), ...forGood])];
}

/** @param {Question[]} asked @param {MakeButton} button @returns {HTMLElement[]} */
function questions(asked, button) {
  const isOneTap = asked.length === 1 && !asked[0].takes_several;
  // With the dot, a number cannot be taken for a label.
  const numbered = (/** @type {number[]} */ picked) => ({ options: picked.map(n => `${n + 1}.`).join() });
  const groups = asked.map(({ text, options, takes_several: takesSeveral }, at) => {
    const label = 'Or answer in your own words';
    const words = make('input', { placeholder: label, ariaLabel: label, autocomplete: 'off' });
    const ticks = options.map(() => make('input', { type: takesSeveral ? 'checkbox' : 'radio', name: `question${at}` }));
    // An answer is options or words, and the form shows which of them would be sent.
    words.oninput = () => ticks.forEach(tick => (tick.checked = false));
    ticks.forEach(tick => (tick.oninput = () => (words.value = '')));
    const rows = options.map(({ label: name, description }, n) => {
      const row = isOneTap
        ? button(name, 'option', () => ({ decision: 'approve', choices: [numbered([n])] }))
        : make('label', { className: 'option' }, ticks[n], name);
      if (description && description !== name) row.append(make('small', {}, description));
      return row;
    });
    const picked = () => [...ticks.keys()].filter(n => ticks[n].checked);
    const choice = () => (picked().length ? numbered(picked()) : words.value.trim() && { text: words.value });
    return { choice, element: make('div', { className: 'question', role: 'group', ariaLabel: text }, make('h4', {}, text), ...rows, words) };
  });
  const send = button('Send', 'send primary', () => {
    const choices = groups.map(group => group.choice());
    const missing = choices.indexOf('');
    return missing < 0 ? { decision: 'approve', choices } : `This has no answer yet: ${asked[missing].text}`;
  });
  const decline = button('Decline', 'deny danger', () => ({ decision: 'deny' }));
  return [...groups.map(group => group.element), make('div', { className: 'buttons' }, decline, send)];
}

/** @param {HTMLElement} form */
const inputsOf = form => /** @type {HTMLInputElement[]} */ (all('input, textarea', form));

/** @param {HTMLElement} form */
function restoreDraft(form) {
  const inputs = inputsOf(form);
  drafts.get(form.dataset.request ?? '')?.forEach((kept, n) => Object.assign(inputs[n] ?? {}, typeof kept === 'string' ? { value: kept } : { checked: kept }));
}

/** @param {Request} request */
function drawForm(request) {
  const [fields, error] = [make('fieldset', {}), make('p', { className: 'error', role: 'alert' })];
  const form = make('form', { className: 'request' }, fields, error);
  const fail = (/** @type {string} */ why) => around(() => showError(error, why));
  /** An answer that came too late is refused just before its form goes, and the error must outlast that. @type {{error?: string} | undefined} */
  let refusal;
  new ResizeObserver(() => refusal && !form.checkVisibility() && toast(refusal)).observe(form);

  /** `answer` gives the answer, or says what it lacks. @type {MakeButton} */
  const button = (label, className, answer) => {
    const onclick = async (/** @type {MouseEvent} */ { detail: clicks }) => {
      const given = answer();
      if (clicks > 1) return;
      if (typeof given === 'string') return fail(given);
      [fields.disabled, refusal] = [true, undefined];
      const reply = await connection.request({ action: 'answer', id: request.id, ...given }, { isWanted: () => form.isConnected });
      fields.disabled = !reply.error;
      if (!reply.error || !form.checkVisibility()) return toast(reply);
      fail(reply.error);
      refusal = reply;
    };
    return make('button', { type: 'button', className, onclick }, label);
  };
  fields.append(...(request.is_question ? questions(request.questions ?? [], button) : permission(request, button)));
  if (request.is_cut) {
    all('.primary, .option', fields).forEach(control => control.remove());
    fields.append(make('p', { className: 'hint' }, request.hint ?? ''));
  }

  form.onsubmit = event => event.preventDefault();
  form.addEventListener('keydown', ({ key, keyCode, target, isComposing }) => {
    // Safari tells of the Enter that ends a composition only by this code.
    if (key === 'Enter' && !isComposing && keyCode !== 229 && target instanceof HTMLInputElement) $('.send', form)?.click();
  });
  form.dataset.request = request.id;
  form.oninput = () => {
    if (!refusal) error.textContent = '';
    drafts.set(request.id, inputsOf(form).map(input => (input.name.startsWith('question') ? input.checked : input.value)));
    // A tile and its enlargement each have a form for the same request.
    all('.request').filter(other => other !== form && other.dataset.request === request.id).forEach(restoreDraft);
  };
  restoreDraft(form);
  settle(form);
  return form;
}

/** Asks for the whole request, and puts it in `place` if that still waits for it. @param {HTMLElement} place @param {Request} request */
export async function open(place, request) {
  const reply = await connection.request({ action: 'open_request', id: request.id });
  if (reply.error) toast(reply);
  else if (place.dataset.shown === JSON.stringify(request)) show(place, reply.request);
}

/** Puts the request in `place`, unless it is there already. @param {HTMLElement} place @param {Request | null | undefined} request */
export function show(place, request) {
  const key = JSON.stringify(request ?? null);
  if (place.dataset.shown === key) return;
  place.dataset.shown = key;
  if (request?.text) place.replaceChildren(drawForm(request));
  else if (request?.is_unopened) place.replaceChildren(make('button', { className: 'unopened primary', onclick: () => open(place, request) }, 'Show its request'));
  else place.replaceChildren(...(request?.hint ? [make('p', { className: 'hint' }, request.hint)] : []));
}
