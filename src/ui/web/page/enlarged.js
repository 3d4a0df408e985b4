// One agent, in the place of the wall. The address names it after `#`, so a link can open it and Back leaves it.

import * as connection from './connection.js';
import { $, toast } from './dom.js';
import { around } from './steady.js';
import { Tile } from './tile.js';
import * as typing from './typing.js';
import { tiles, whyNoTyping } from './wall.js';

/** @import {Frame} from './types.js' */

/** @type {Tile | undefined} */
export let tile;

/** @param {string} id */
export function open(id) {
  if (!tile) history.pushState('from the wall', '', `#${id}`);
  update();
}

export function close() {
  if (history.state) return history.back();
  history.replaceState(null, '', location.pathname);
  around(update);
}

/** Shows what the address asks for, as it is now. */
export function update() {
  const id = location.hash.slice(1);
  const small = tiles.get(id);
  if (id && !small) {
    if (!tile) toast({ message: 'That agent is no longer running.' });
    history.replaceState(null, '', location.pathname);
  }
  if (small?.id !== tile?.id) replace(small);
  if (!tile || !small) return;
  tile.facts = small.facts;
  tile.draw(true);
  if (!tile.screen.rows.length) copyScreen(small, tile);
  small.element.classList.remove('unseen');
  typing.review(tile, whyNoTyping(tile));
}

/** @param {Tile | undefined} small */
function replace(small) {
  const left = tiles.get(tile?.id ?? '');
  typing.stop(tile && !left ? 'the agent has left its pane' : undefined);
  tile = small && new Tile(small.id, small.facts);
  $('#large').replaceChildren(...(tile ? [tile.element] : []));
  document.body.classList.toggle('enlarged', Boolean(tile));
  follow();
  if (!tile || !small) return left?.element.focus();
  $('.screen', tile.element).after($('#typing-controls').content.cloneNode(true));
  copyScreen(small, tile);
  typing.attach(tile.element);
  tile.element.focus();
}

/** @param {Tile} from @param {Tile} to */
const copyScreen = (from, to) => to.screen.patch({ length: from.screen.rows.length, rows: Object.fromEntries(from.screen.rows.entries()) });

/** Has the server send this agent's screen, with its cursor and more often than the wall's. */
export const follow = () => connection.send({ enlarge: tile?.id ?? null });

/** @param {string} id @param {Frame} frame */
export const patch = (id, frame) => tile?.id === id && tile.screen.patch(frame);
