// The wall: applies the server's changes, and turns clicks and keys into requests.

import { patch } from './screen.js';
import * as sound from './sound.js';

/** @typedef {{id: string, element: HTMLElement, facts: any}} Tile */

const STATES = ['waiting', 'error', 'done', 'working', 'background', 'idle', 'exited', 'unknown'];
const NEWS = ['waiting', 'error', 'done'];
/** Clients blink through states, so news sounds only once it has lasted this long. */
const LASTING_MS = 400;
const LONGEST_SILENCE_MS = 40_000;

/** @type {Map<string, Tile>} */
const tiles = new Map();
let general = { queued: 0, problems: [], proposals: [], clients: [], folder: '' };
let [clockOffset, layout, toastTimer] = [0, '', 0];
/** @type {HTMLElement | undefined} */
let visited;

/** @type {(selector: string, within?: ParentNode) => any} */
const $ = (selector, within = document) => within.querySelector(selector);
/** @type {(tag: string, properties: object, ...children: (Node | string)[]) => HTMLElement} */
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const title = (/** @type {Tile} */ { facts }) => `${facts.full_name} (${facts.place})`;
const counts = (/** @type {Tile} */ { facts }) => !facts.relays;

// What the server says.

function connect() {
  const events = new EventSource('events');
  let silence = 0;
  events.onmessage = event => {
    clearTimeout(silence);
    silence = setTimeout(() => events.dispatchEvent(new Event('error')), LONGEST_SILENCE_MS);
    apply(JSON.parse(event.data));
  };
  events.onerror = () => {
    clearTimeout(silence);
    const isRefused = events.readyState === EventSource.CLOSED;
    events.close();
    $('#offline').textContent = isRefused
      ? 'This address is no longer valid. Open the one that supervise web printed last.'
      : 'The connection is lost, and what is shown is out of date. Trying again…';
    $('#offline').hidden = false;
    document.title = '(offline) supervise';
    setTimeout(connect, 1000);
  };
}

/** A change with `now` is the whole wall. @param {any} change */
function apply(change) {
  const isFirstSight = layout === '';
  if (change.now) {
    clockOffset = Date.parse(change.now) - Date.now();
    [...tiles.keys()].filter(id => !change.tiles?.[id]).forEach(remove);
    $('#offline').hidden = true;
  }
  for (const [id, part] of Object.entries(change.tiles ?? {})) {
    if (part) update(tiles.get(id) ?? add(id), part, isFirstSight);
    else remove(id);
  }
  if (change.general) showGeneral((general = change.general));
  arrange();
  showCounts();
}

/** @param {string} id @returns {Tile} */
function add(id) {
  const tile = { id, element: $('#tile').content.firstElementChild.cloneNode(true), facts: null };
  tile.element.onclick = (/** @type {any} */ { target }) => {
    const isOnScreen = target.closest('#wall .screen') && getSelection()?.isCollapsed;
    run(target.dataset.action ?? (isOnScreen ? 'enlarge' : ''), tile);
  };
  tile.element.addEventListener('focusin', () => document.hasFocus() && tile.element.classList.remove('unseen'));
  tiles.set(id, tile);
  return tile;
}

/** @param {string} id */
function remove(id) {
  if ($('#large').contains(tiles.get(id)?.element)) $('#large').close();
  tiles.get(id)?.element.remove();
  tiles.delete(id);
}

/** @param {Tile} tile @param {any} part @param {boolean} isFirstSight */
function update(tile, { facts, length, rows }, isFirstSight) {
  const { element, facts: old } = tile;
  if (rows) patch($('pre', element), length, rows);
  if (!facts) return;
  tile.facts = facts;
  element.dataset.state = facts.state;
  element.ariaLabel = `${title(tile)}, ${facts.state}`;
  element.style.setProperty('--columns', facts.width ?? 80);
  const remarks = [facts.reason, facts.message && `message: ${facts.message}`, ...facts.marks].filter(Boolean).join(' · ');
  const texts = { state: facts.state, name: facts.name, place: `${facts.place} ${facts.client}`, reason: remarks };
  Object.entries(texts).forEach(([name, text]) => Object.assign($(`.${name}`, element), { textContent: text, title: text }));
  $('[data-action=answer]', element).hidden = !facts.request?.text;
  showAge(tile);
  if (old?.since === facts.since && old?.state === facts.state) return;
  element.classList.remove('unseen');
  if (!isFirstSight && NEWS.includes(facts.state)) setTimeout(() => announce(tile, facts), LASTING_MS);
}

/** @param {Tile} tile @param {any} then */
function announce(tile, { state, since }) {
  if (tile.facts.state !== state || tile.facts.since !== since || !counts(tile)) return;
  tile.element.classList.add('unseen');
  sound.play(state === 'done' ? 'done' : 'waiting');
}

/** @param {Tile} tile */
function showAge({ element, facts }) {
  const seconds = Math.max(0, (Date.now() + clockOffset - Date.parse(facts.since)) / 1000);
  const [unit, size] = Object.entries({ d: 86400, h: 3600, m: 60 }).find(([, size]) => seconds >= size) ?? ['s', 1];
  $('time', element).textContent = Math.floor(seconds / size) + unit;
}

/** Tiles keep their places whatever their states, so that none moves away from under a click. */
function arrange() {
  const key = (/** @type {Tile} */ { id, facts }) =>
    `${facts.group ? `0${facts.group}` : 1} ${facts.role === 'lead' ? 0 : 1} ${facts.name} ${facts.place} ${id}`;
  const sorted = [...tiles.values()].sort((a, b) => key(a).localeCompare(key(b), 'en', { numeric: true }));
  const wanted = `${$('#large').open} ${sorted.map(key)}`;
  if (wanted === layout || $('#large').open) return;
  layout = wanted;
  const focused = /** @type {HTMLElement | null} */ (document.activeElement);
  const section = (/** @type {Tile[]} */ members) => make('section', {},
    make('h2', {}, members[0].facts.team ? `Team ${members[0].facts.team_label}` : 'Agents'),
    make('div', { className: 'grid' }, ...members.map(tile => tile.element)));
  $('#wall').replaceChildren(...[...Map.groupBy(sorted, tile => tile.facts.group).values()].map(section));
  $('#wall').dataset.size = tiles.size <= 4 ? 'few' : tiles.size <= 12 ? 'some' : 'many';
  $('#empty').hidden = tiles.size > 0;
  focused?.focus({ preventScroll: true });
  fit();
}

/** Gives the tiles the height at which all of them show at once. The style sheet sets the limits. */
function fit() {
  const boxes = [...tiles.values()].map(tile => tile.element.getBoundingClientRect());
  const rows = new Set(boxes.map(box => box.top)).size;
  if (!rows || $('#large').open) return;
  const spare = innerHeight - document.body.getBoundingClientRect().height;
  $('#wall').style.setProperty('--fitted', `${Math.floor(boxes[0].height + spare / rows)}px`);
}

function showCounts() {
  const all = [...tiles.values()];
  const count = (/** @type {string} */ state) => all.filter(tile => counts(tile) && tile.facts.state === state).length;
  const pills = [...STATES.map(state => [count(state), state]), [general.queued, 'queued']].filter(([number]) => number);
  const pill = (/** @type {any[]} */ [number, state]) => {
    const element = make('button', { className: 'state', onclick: () => visit(state) }, `${number} ${state}`);
    element.dataset.state = state;
    return element;
  };
  if ($('#counts').textContent !== pills.map(pair => pair.join(' ')).join('')) $('#counts').replaceChildren(...pills.map(pill));
  document.title = count('waiting') ? `(${count('waiting')}) waiting · supervise` : 'supervise';
  const orphans = all.filter(tile => tile.facts.orphan).length;
  Object.assign($('#cleanup'), { hidden: !orphans, textContent: `Clean up ${orphans} orphan${orphans === 1 ? '' : 's'}` });
}

/** @param {any} general */
function showGeneral({ problems, proposals, lost, shared_trees: sharedTrees = [] }) {
  const proposal = (/** @type {any} */ { id, by, preview }) => make('p', { className: 'banner' },
    make('button', { className: 'primary', onclick: () => answer(id, `${by} proposes`, preview, true) }, 'Answer'),
    `${by} proposes: ${preview.slice(0, 200)}`);
  const problem = (/** @type {string} */ text) => make('p', { className: 'banner' }, text);
  $('#notices').replaceChildren(...[...problems, lost, ...sharedTrees].filter(Boolean).map(problem), ...proposals.map(proposal));
}

// What the person does.

/** @param {string} text */
function toast(text) {
  // An open dialog covers all that is outside it.
  ($('#large').open ? $('#large') : document.body).append(Object.assign($('#toast'), { textContent: text }));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($('#toast').textContent = ''), 4000 + 50 * text.length);
}

/** @param {object} action @returns {Promise<{message?: string, error?: string}>} */
async function request(action) {
  try {
    const response = await fetch('act', { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(action) });
    return response.ok || response.status === 409 ? await response.json() : { error: await response.text() };
  } catch {
    return { error: 'supervise web did not answer, so this may not have been done.' };
  }
}

/** Opens a dialog. One with a place for an error stays open on a failure, so that what was typed is not lost.
 * @param {string} id @param {string} heading @param {(fields: any, button: string) => object} action */
function ask(id, heading, action) {
  const [dialog, form, error] = [$(id), $(`${id} form`), $(`${id} .error`)];
  // What was typed for one agent is kept for that one alone.
  if ($('h2', dialog).textContent !== heading) form.reset();
  $('h2', dialog).textContent = heading;
  error?.replaceChildren();
  form.onsubmit = async (/** @type {any} */ event) => {
    const button = event.submitter;
    if (!button.value) return;
    if (error) event.preventDefault();
    else toast('…');
    const answered = request(action(Object.fromEntries(new FormData(form)), button.value));
    button.disabled = Boolean(error);
    const { message, error: failure } = await answered;
    button.disabled = false;
    if (error && failure) return error.replaceChildren(failure);
    if (error) dialog.close();
    if (error) form.reset();
    toast(failure ?? message ?? '');
  };
  dialog.showModal();
}

/** The id is fixed when the dialog opens, so only the request that was read can be answered.
 * @param {string} id @param {string} heading @param {string} text @param {boolean} takesYes */
function answer(id, heading, text, takesYes) {
  $('#answer form').reset();
  $('#answer pre').textContent = text;
  $('#answer [value=approve]').hidden = !takesYes;
  ask('#answer', heading, ({ reason }, decision) => ({ action: 'answer', id, decision, reason }));
}

/** @param {string} heading @param {Tile[]} doomed @param {object} action */
function confirmStop(heading, doomed, action) {
  $('#confirm pre').textContent = doomed.map(title).join('\n');
  ask('#confirm', heading, () => action);
}

/** @type {Record<string, (tile: Tile) => unknown>} */
const ACTIONS = {
  enlarge({ element }) {
    if ($('#large').open) return;
    const standIn = make('div', { className: 'tile' });
    element.replaceWith(standIn);
    $('#large').prepend(element);
    $('#large').onclose = () => {
      document.body.append($('#toast'));
      standIn.replaceWith(...$('#large').querySelectorAll('.tile'));
      arrange();
      element.focus();
    };
    $('#large').showModal();
  },
  jump: ({ id }) => request({ action: 'jump', id }).then(({ message, error }) => toast(error ?? message ?? '')),
  message: tile => ask('#message', `Message to ${title(tile)}`, ({ text }) => ({ action: 'send', id: tile.id, text })),
  stop: tile => confirmStop('Stop this agent?', [tile], { action: 'stop', id: tile.id }),
  answer(tile) {
    const { id, text, hint, is_question: isQuestion } = tile.facts.request ?? { hint: 'It asks for nothing.' };
    if (text) answer(id, `${title(tile)} asks`, text, !isQuestion);
    else toast(hint);
  },
};

/** @param {string} name @param {Tile} tile */
function run(name, tile) {
  tile.element.classList.remove('unseen');
  ACTIONS[name]?.(tile);
}

$('#cleanup').onclick = () => {
  const orphans = [...tiles.values()].filter(tile => tile.facts.orphan);
  confirmStop('Stop these orphans?', orphans, { action: 'cleanup', ids: orphans.map(tile => tile.id) });
};

$('#new').onclick = () => {
  $('#launch [name=client]').replaceChildren(...general.clients.map(name => new Option(name)));
  $('#launch [name=folder]').defaultValue = general.folder;
  ask('#launch', 'New agent', ({ client, folder, agent, worktree, branch, prompt }) => (
    { action: 'new', client, folder, name: agent || null, worktree: Boolean(worktree), branch: branch || null, prompt: prompt || null }));
};

document.querySelectorAll('.cancel').forEach(button => button.addEventListener('click', () => button.closest('dialog')?.close()));

/** Goes to the tile in this state that has sounded, or else to each in turn. @param {string} state */
function visit(state) {
  const all = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(`#wall article[data-state=${state}]`)]);
  visited = all.find(element => element.matches('.unseen')) ?? all[(all.findIndex(element => element === visited) + 1) % all.length];
  visited?.focus();
}

/** The tile that a key moves to. @param {string} key @param {Element | null} from @returns {HTMLElement | undefined} */
function neighbour(key, from) {
  const all = /** @type {HTMLElement[]} */ ([...document.querySelectorAll('#wall article')]);
  const at = all.findIndex(element => element === from);
  const [before, after] = [all.slice(0, Math.max(at, 0)).reverse(), all.slice(at + 1)];
  const isInColumn = (/** @type {Element} */ other) => !from || other.getBoundingClientRect().left === from.getBoundingClientRect().left;
  return {
    ArrowRight: after[0],
    ArrowLeft: before[0],
    ArrowDown: after.find(isInColumn),
    ArrowUp: before.find(isInColumn),
  }[key];
}

addEventListener('keydown', (/** @type {any} */ event) => {
  const { key, target } = event;
  if (key === 'Enter' && (event.ctrlKey || event.metaKey) && target.matches('textarea')) $('.primary', target.form).click();
  if (event.ctrlKey || event.metaKey || event.altKey || $('dialog[open]:not(#large)')) return;
  const tile = [...tiles.values()].find(({ element }) => element.contains(target));
  const action = { Enter: target === tile?.element && 'enlarge', j: 'jump', m: 'message', a: 'answer', s: 'stop' }[key];
  const next = !$('#large').open && neighbour(key, tile?.element ?? null);
  if (tile && action) run(action, tile);
  else if (next) next.focus();
  else if (key === 'w') visit('waiting');
  else if (key === 'n') $('#new').click();
  else return;
  event.preventDefault();
});

sound.control($('#sound'));
addEventListener('resize', fit);
setInterval(() => tiles.forEach(showAge), 1000);
connect();
