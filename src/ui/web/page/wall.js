// The wall of tiles. At a desk a tile moves only when the wall is tidied, so that none leaves from under a click.
// On a phone it is a list, in which whoever needs a person comes first.

import * as connection from './connection.js';
import { $, all, make, phone } from './dom.js';
import * as sound from './sound.js';
import { around } from './steady.js';
import { Tile, clock } from './tile.js';

/** @import {Change, Facts, General, Remains} from './types.js' */

/** The most urgent first. */
export const STATES = ['waiting', 'proposed', 'error', 'lost', 'stalled', 'looping', 'memory', 'collision', 'done', 'working', 'relaying', 'background', 'idle', 'asleep', 'exited', 'unknown'];
const NEWS = STATES.slice(0, STATES.indexOf('working'));
/** Clients blink through states, so news sounds only once it has lasted this long. */
const LASTING_MS = 400;
/** A tile's place stays empty for this long, before a new one may take it. */
const VACANT_MS = 5000;
/** A pointer that has rested for this long is not on its way to a button. */
const RESTING_MS = 1500;

/** @type {Map<string, Tile>} */
export const tiles = new Map();
/** @type {General} */
export let general = { messages: [], lost_agents: {}, proposals: [], problems: [], quotas: [], hosts: [], clients: [], folder: '', why_no_typing: null };
/** The agents that the server lists. @type {Map<string, Facts>} */
const agents = new Map();
/** Of the agents that have ended. It is `undefined` while it is being fetched. @type {Map<string, Remains | undefined>} */
const remains = new Map();
let [isFirstSight, pointerMovedAt] = [true, 0];
addEventListener('pointermove', () => (pointerMovedAt = Date.now()));

/** Another host decides for itself, and says so when typing begins. @param {Tile} tile */
export const whyNoTyping = ({ facts }) => (facts.host ? null : general.why_no_typing);

/** @param {Change} change */
export function apply(change) {
  if (change.now) {
    clock.offset = Date.parse(change.now) - Date.now();
    agents.clear();
  }
  general = change.general ?? general;
  const parts = Object.entries(change.tiles ?? {});
  for (const [id, part] of parts) {
    if (!part) agents.delete(id);
    else if (part.facts) agents.set(id, part.facts);
  }
  const [wanted, wasEmpty] = [wantedFacts(), tiles.size === 0];
  [...tiles.values()].filter(tile => !wanted.has(tile.id)).forEach(remove);
  wanted.forEach(update);
  parts.forEach(([id, part]) => part && tiles.get(id)?.screen.patch(part));
  $('#empty').hidden = tiles.size > 0;
  if (wasEmpty || document.hidden) tidy();
  else rank();
  isFirstSight = false;
}

/** @returns {Map<string, Facts>} */
function wantedFacts() {
  const wanted = new Map(agents);
  Object.entries(general.lost_agents).forEach(([id, facts]) => wanted.set(id, facts));
  for (const { id, by, created, preview } of general.proposals) {
    wanted.set(id, { name: by, full_name: by, state: 'proposed', since: created, headline: preview, request: { id, text: preview } });
  }
  return wanted;
}

/** @param {Facts} facts @param {string} id */
function update(facts, id) {
  const old = tiles.get(id)?.facts;
  if (old === facts) return;
  const tile = Object.assign(tiles.get(id) ?? add(id, facts), { facts });
  if (facts.state !== 'lost' && facts.state !== 'exited') remains.delete(id);
  else if (!remains.has(id)) fetchRemains(tile);
  facts.remains = remains.get(id);
  tile.draw(phone.matches);
  if (old?.since === facts.since && old.state === facts.state && old.concern === facts.concern) return;
  tile.element.classList.remove('unseen');
  if (!isFirstSight && NEWS.includes(tile.state)) setTimeout(() => announce(tile, { ...facts, state: facts.concern ?? facts.state }), LASTING_MS);
}

/** @param {Tile} tile */
async function fetchRemains(tile) {
  remains.set(tile.id, undefined);
  const { remains: found } = await connection.request({ action: 'remains', id: tile.id });
  // Its end may not be recorded yet, and then the next change asks again.
  if (!found || !remains.has(tile.id)) return void remains.delete(tile.id);
  remains.set(tile.id, (tile.facts.remains = found));
  if (!tile.screen.rows.length) tile.screen.patch({ length: found.screen.length, rows: Object.fromEntries(found.screen.map((row, n) => [n, [row]])) });
  around(() => tile.draw(phone.matches));
  dispatchEvent(new Event('remains'));
}

/** @param {string} id @param {Facts} facts */
function add(id, facts) {
  const tile = new Tile(id, facts);
  tile.element.addEventListener('focusin', () => document.hasFocus() && tile.element.classList.remove('unseen'));
  tiles.set(id, tile);
  const vacant = $('#wall .vacant.free');
  if (vacant) vacant.replaceWith(tile.element);
  else $('#wall').append(tile.element);
  return tile;
}

/** @param {Tile} tile */
function remove({ id, element }) {
  const vacant = make('div', { className: 'vacant' });
  element.replaceWith(vacant);
  setTimeout(() => vacant.classList.add('free'), VACANT_MS);
  tiles.delete(id);
  remains.delete(id);
}

/** @param {Tile} tile @param {Facts} then */
function announce(tile, { state, since }) {
  if (tile.state !== state || tile.facts.since !== since || !tiles.has(tile.id)) return;
  tile.element.classList.add('unseen');
  sound.play(state === 'done' ? 'done' : 'waiting');
}

/** Each team together, with its lead first. */
function byTeam() {
  const key = (/** @type {Tile} */ { id, facts }) =>
    `${facts.host ? `1${facts.host}` : 0} ${facts.group ? `0${facts.group}` : 1} ${facts.role === 'lead' ? 0 : 1} ${facts.name} ${facts.place} ${id}`;
  return [...tiles.values()].toSorted((a, b) => key(a).localeCompare(key(b), 'en', { numeric: true }));
}

const size = () => (tiles.size <= 4 ? 'few' : tiles.size <= 12 ? 'some' : 'many');

function rank() {
  const sorted = byTeam();
  const waited = (/** @type {Tile} */ tile) => (NEWS.includes(tile.state) ? Date.parse(tile.facts.since) : 0);
  const byNeed = sorted.toSorted((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state) || waited(a) - waited(b));
  // A team takes the place of its neediest member.
  const teams = Map.groupBy(byNeed, tile => tile.facts.group ?? tile.id);
  [...teams.values()].flat().forEach((tile, n) => tile.element.style.setProperty('--rank', String(n)));
  $('#tidy').disabled = $('#wall').dataset.size === size() && all('#wall > *').every((element, n) => element === sorted[n]?.element);
}

/** Tidies a wall on which a team stands apart, unless a click may be on its way. */
export function gatherTeams() {
  const groups = all('#wall .tile').map(element => tiles.get(element.dataset.id ?? '')?.facts.group);
  const isApart = groups.some((group, n) => group && groups.indexOf(group) < n && groups[n - 1] !== group);
  if (isApart && !phone.matches && Date.now() - pointerMovedAt > RESTING_MS && !$('#wall .actions:hover')) tidy();
}

/** Closes the gaps, sorts the tiles, and gives them the size at which all of them show at once. */
export function tidy() {
  const [wall, focused] = [$('#wall'), /** @type {HTMLElement | null} */ (document.activeElement)];
  all('#wall .vacant').forEach(vacant => vacant.remove());
  // Moving an element takes the focus from it, and a phone's keyboard with that.
  byTeam().forEach(({ element }, n) => phone.matches || wall.children[n] === element || wall.insertBefore(element, wall.children[n]));
  focused?.focus({ preventScroll: true });
  wall.dataset.size = size();
  const { gridTemplateColumns, rowGap } = getComputedStyle(wall);
  const [rows, gap] = [Math.ceil(tiles.size / gridTemplateColumns.split(' ').length), parseFloat(rowGap)];
  wall.style.setProperty('--fitted', `${Math.floor(($('#overview').clientHeight - gap) / (rows || 1) - gap)}px`);
  tiles.forEach(tile => tile.draw(phone.matches));
  rank();
}
