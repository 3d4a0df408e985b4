// The page's own keys, and moving between tiles.

import { $, all } from './dom.js';
import * as enlarged from './enlarged.js';
import * as forms from './forms.js';
import { takesStrayKey } from './steady.js';
import * as typing from './typing.js';
import { tiles } from './wall.js';

/** @type {Record<string, string>} */
const ACTIONS = { j: 'jump', m: 'message', d: 'diff', l: 'reply', a: 'answer', t: 'type', i: 'interrupt', r: 'rename', s: 'stop' };
/** @type {HTMLElement | undefined} */
let visited;

/** The tile that an element is in. @param {Element} element */
export const tileOf = element => tiles.get(/** @type {HTMLElement | null} */ (element.closest('.tile'))?.dataset.id ?? '');

/** Goes to the tile in this state that has sounded, or else to each in turn. @param {string} state */
export function visit(state) {
  const matching = all(`#wall .tile[data-state=${state}]`);
  const next = matching[(matching.findIndex(element => element === visited) + 1) % matching.length];
  visited = matching.find(element => element.matches('.unseen')) ?? next;
  if (enlarged.tile && visited) location.replace(`#${visited.dataset.id}`);
  else visited?.focus();
}

/** The tile that a key moves to. @param {string} key @param {Element | undefined} from @returns {HTMLElement | undefined} */
function neighbour(key, from) {
  const every = all('#wall .tile');
  const at = every.findIndex(element => element === from);
  const [before, after] = [every.slice(0, Math.max(at, 0)).toReversed(), every.slice(at + 1)];
  const isInColumn = (/** @type {Element} */ other) => !from || other.getBoundingClientRect().left === from.getBoundingClientRect().left;
  return { ArrowRight: after[0], ArrowLeft: before[0], ArrowDown: after.find(isInColumn), ArrowUp: before.find(isInColumn) }[key];
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const [key, target] = [event.key, /** @type {HTMLElement} */ (event.target)];
  const dialog = $('dialog[open]');
  if (typing.isOn() && !dialog) return target.matches('.request :is(input, textarea, button)') || typing.onKey(event);
  if (key === 'Enter' && (event.ctrlKey || event.metaKey) && target.matches('dialog textarea')) $('button[value]', dialog)?.click();
  // Typing that ends by itself leaves the focus in its field, where stray keys do nothing.
  if (key === 'Escape' && !dialog && target.matches('.keyboard')) return enlarged.close();
  if (event.ctrlKey || event.metaKey || event.altKey || dialog || target.matches('input, textarea')) return;
  if (takesStrayKey()) return event.preventDefault();
  const tile = tiles.get(enlarged.tile?.id ?? '') ?? tileOf(target);
  const action = key === 'Enter' && target === tile?.element ? 'enlarge' : ACTIONS[key];
  const next = !enlarged.tile && neighbour(key, tile?.element);
  if (tile && action) forms.run(action, tile);
  else if (next) next.focus();
  else if (key === 'Escape' && enlarged.tile) enlarged.close();
  else if (key === 'w') visit('waiting');
  else if (key === 'n') $('#new').click();
  else return;
  event.preventDefault();
}
