// What an agent has changed, file by file. A tap on a line opens a remark, which goes to the agent.
import * as connection from './connection.js';
import * as dialogs from './dialogs.js';
import { $, make, toast } from './dom.js';
/** @import {Diff, DiffFile} from './types.js' */

/** Longer files start folded, so that a phone draws the rest at once. */
const MOST_OPEN_LINES = 400;

/** @param {string} id @param {string} place @param {string} line */
function remarkForm(id, place, line) {
  const words = make('textarea', { rows: 2, required: true, ariaLabel: `Remark on ${place}`, placeholder: `Remark on ${place}` });
  const send = make('button', { className: 'primary' }, 'Send');
  const form = make('form', { className: 'remark' }, words, send);
  form.onsubmit = async event => {
    event.preventDefault();
    send.disabled = true;
    const reply = await connection.request({ action: 'send', id, text: `About ${place}:\n> ${line}\n\n${words.value}` });
    send.disabled = false;
    if (reply.error) return dialogs.complain('#diff', reply.error);
    form.replaceWith(make('p', { className: 'remark' }, `Sent: ${words.value}`));
    toast(reply);
  };
  return form;
}

/** @param {string} id @param {DiffFile} file @returns {HTMLElement[]} */
function rows(id, { path, patch }) {
  if (patch === null) return [make('div', { className: 'gap' }, 'It is too long to show here.')];
  const lines = patch.replace(/\n$/, '').split('\n');
  const first = lines.findIndex(line => line.startsWith('@@'));
  if (first < 0) return lines.slice(1).map(line => make('div', { className: 'gap' }, line));
  let [before, after] = [0, 0];
  return lines.slice(first).map(line => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (!'+- '.includes(line[0] ?? ' ')) return make('div', { className: 'gap' }, line);
    const place = line[0] === '-' ? `${path}, removed line ${before}` : `${path}:${after}`;
    before += Number(line[0] !== '+');
    after += Number(line[0] !== '-');
    const row = make('div', { className: { '+': 'added', '-': 'removed' }[line[0]] ?? '' }, line);
    row.onclick = () => {
      if (getSelection()?.toString()) return;
      if (!row.nextElementSibling?.matches('form')) row.after(remarkForm(id, place, line.slice(1)));
      $('textarea', row.nextElementSibling ?? row).focus();
    };
    return row;
  });
}

/** @param {string} id @param {DiffFile} file */
function section(id, file) {
  const counts = file.added === null ? 'binary or huge' : `+${file.added} −${file.removed}`;
  const body = make('pre', { className: 'diff' });
  const details = make('details', {}, make('summary', {}, file.path, ' ', make('small', {}, counts)), body);
  const fill = () => body.childElementCount || rows(id, file).forEach(row => body.append(row));
  details.ontoggle = fill;
  details.open = (file.added ?? 0) + (file.removed ?? 0) <= MOST_OPEN_LINES;
  return details;
}

/** @param {string} id @param {string} title @param {(diff: Diff) => void} offerMerge */
export async function open(id, title, offerMerge) {
  const isOpen = dialogs.open('#diff', `Changes of ${title}`);
  $('#diff .summary').textContent = 'Looking…';
  $('#diff .files').replaceChildren();
  $('#merge').hidden = true;
  const { diff, message = '', error = '' } = await connection.request({ action: 'diff', id });
  if (!isOpen()) return;
  dialogs.complain('#diff', error);
  $('#diff .summary').textContent = message;
  if (!diff) return;
  diff.files.forEach(file => $('#diff .files').append(section(id, file)));
  $('#merge').hidden = !diff.target;
  $('#merge').onclick = () => {
    $('#diff').close();
    offerMerge(diff);
  };
}
