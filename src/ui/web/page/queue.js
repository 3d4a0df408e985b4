// The messages that have not been delivered.

import * as connection from './connection.js';
import * as dialogs from './dialogs.js';
import { $, make } from './dom.js';
import { settle } from './steady.js';
import { general } from './wall.js';

/** @import {Message} from './types.js' */

/** @param {Message} message */
export const isSetAside = ({ state }) => state === 'set_aside' || state === 'damaged';

/** @param {Message} message */
function row(message) {
  const { id, to, text, waits_for: waitsFor } = message;
  const button = (/** @type {string} */ action, /** @type {string} */ label) => {
    const onclick = async () => dialogs.complain('#queue', (await connection.request({ action, id })).error ?? '');
    return make('button', { className: action, onclick }, label);
  };
  const fate = isSetAside(message) ? 'It was not delivered, and is set aside.' : `It waits for ${waitsFor}.`;
  return make('div', { className: 'message' }, make('h4', {}, `To ${to}`), make('p', {}, text), make('small', {}, fate),
    make('div', { className: 'buttons' }, button('drop', 'Drop'), ...(isSetAside(message) ? [button('retry', 'Retry')] : [])));
}

export function update() {
  const [list, key] = [$('#queue .list'), JSON.stringify(general.messages)];
  if (!$('#queue').open || list.dataset.shown === key) return;
  list.dataset.shown = key;
  list.replaceChildren(...(general.messages.length ? general.messages.map(row) : ['No message is waiting.']));
  settle(list);
}

export function open() {
  dialogs.open('#queue', 'Messages that have not been delivered');
  $('#queue .list').dataset.shown = '';
  update();
}
