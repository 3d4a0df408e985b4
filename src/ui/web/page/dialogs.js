// How a dialog with a form is opened, sent and closed.

import * as connection from './connection.js';
import { $, all, showError, toast } from './dom.js';

/** @typedef {Record<string, string>} Fields */

/** What was typed and not sent, by what it was for. @type {Map<string, Fields>} */
const drafts = new Map();
/** Each opening of a dialog has its own, so that a late reply leaves a later opening alone. @type {object | undefined} */
let current;

/** @param {string} selector @param {string} heading @returns {() => boolean} Whether this opening is still open. */
export function open(selector, heading) {
  const [dialog, opening] = [$(selector), (current = {})];
  $('h2', dialog).textContent = heading;
  $('.error', dialog)?.replaceChildren();
  dialog.showModal();
  return () => dialog.open && current === opening;
}

/** @param {string} selector @param {string} why */
export const complain = (selector, why) => showError($(`${selector} .error`), why);

/** Opens a dialog whose form becomes an action. It stays open on a failure, so that what was typed is not lost.
 * @param {string} selector @param {string} heading @param {string} subject What its draft is kept for.
 * @param {(fields: Fields, button: string) => object} action */
export function ask(selector, heading, subject, action) {
  const [form, fieldset, key] = [$(`${selector} form`), $(`${selector} fieldset`), `${selector} ${subject}`];
  const fields = () => /** @type {Fields} */ (Object.fromEntries(new FormData(form)));
  form.reset();
  fieldset.disabled = false;
  for (const [name, value] of Object.entries(drafts.get(key) ?? {})) Object.assign(form.elements[name], { value, checked: true });
  const isOpen = open(selector, heading);
  form.oninput = () => {
    drafts.set(key, fields());
    complain(selector, '');
  };
  form.onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const [wanted, draft] = [action(fields(), event.submitter?.getAttribute('value') ?? ''), drafts.get(key)];
    fieldset.disabled = true;
    let isSent = false;
    const reply = await connection.request(wanted, { isWanted: () => (isSent = isOpen()) });
    if (isSent && !reply.error && drafts.get(key) === draft) drafts.delete(key);
    if (isOpen()) fieldset.disabled = false;
    if (isOpen() && reply.error) return complain(selector, reply.error);
    if (isOpen()) $(selector).close();
    else if (isSent && reply.message) reply.message = `That had already been sent: ${reply.message}`;
    toast(reply);
  };
  return isOpen;
}

all('.cancel').forEach(button => (button.onclick = () => button.closest('dialog')?.close()));
