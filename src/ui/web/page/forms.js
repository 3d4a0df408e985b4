// What each button does.

import * as connection from './connection.js';
import * as dialogs from './dialogs.js';
import * as diff from './diff.js';
import { $, all, make, toast } from './dom.js';
import * as enlarged from './enlarged.js';
import * as markdown from './markdown.js';
import * as request from './request.js';
import { SETTLING_MS } from './steady.js';
import { age, offers } from './tile.js';
import * as typing from './typing.js';
import { general, tiles, whyNoTyping } from './wall.js';

/** @import {Tile} from './tile.js' */

/** @param {Tile} tile @param {object} action @param {string} meanwhile */
async function act({ id, facts: { since } }, action, meanwhile) {
  toast({ message: meanwhile });
  const [reply, answeredAt] = [await connection.request(action), Date.now()];
  // A refusal is about the state that the agent was in.
  toast({ lasts: () => tiles.get(id)?.facts.since === since || Date.now() - answeredAt < 8000, ...reply });
}

/** Shows what a dry run says of the last of these actions, and offers them only if it is not refused.
 * @param {string} heading @param {Record<string, object>} choices Each under the label of its button. */
async function confirmStop(heading, choices) {
  const buttons = Object.keys(choices).map(label => make('button', { className: 'danger', value: label, disabled: true }, label));
  $('#confirm .choices').replaceChildren(...buttons);
  $('#confirm pre').textContent = 'Looking…';
  const isOpen = dialogs.ask('#confirm', heading, '', (_, label) => choices[label]);
  const { message, error } = await connection.request(Object.values(choices).at(-1) ?? {}, { dryRun: true });
  if (!isOpen()) return;
  $('#confirm pre').textContent = message ?? '';
  dialogs.complain('#confirm', error ?? '');
  if (!error) setTimeout(() => buttons.forEach(button => (button.disabled = false)), SETTLING_MS);
}

/** The secretary is stopped only by its own button. @param {Tile} tile */
function stopTeam({ facts }) {
  const team = [...tiles.values()].filter(tile => tile.facts.group === facts.group);
  const lead = team.find(tile => tile.facts.role === 'lead');
  const ids = team.filter(tile => tile !== lead && !tile.facts.marks?.includes('secretary')).map(tile => tile.id);
  const withLead = ids.length ? 'Stop the lead too' : 'Stop the lead';
  confirmStop(`Stop the team ${facts.team_label}?`, {
    ...(ids.length || !lead ? { 'Stop the teammates': { action: 'stop_team', ids } } : {}),
    ...(lead ? { [withLead]: { action: 'stop_team', ids, lead: lead.id } } : {}),
  });
}

/** The request that the answer dialog shows. @type {{tile: string, id: string} | undefined} */
let answering;

/** Closes the answer dialog once its request is over. It never goes on to the next one. */
export function reviewAnswer() {
  if (!answering || tiles.get(answering.tile)?.facts.request?.id === answering.id) return;
  if (!$('#answer fieldset')?.disabled) toast({ message: 'That request was answered elsewhere, or its dialog has closed.' });
  answering = undefined;
  $('#answer').close();
}

$('#answer').addEventListener('close', () => {
  if ($('#answer').open) return;
  answering = undefined;
  request.show($('#answer .asks'), null);
});

/** @type {Record<string, (tile: Tile) => unknown>} */
const ACTIONS = {
  enlarge: ({ id }) => enlarged.open(id),
  jump: tile => act(tile, { action: 'jump', id: tile.id }, ''),
  interrupt: tile => act(tile, { action: 'interrupt', id: tile.id }, `Interrupting ${tile.title}…`),
  resume: tile => act(tile, { action: 'resume', ids: [tile.id] }, `Resuming ${tile.title}…`),
  wake: tile => act(tile, { action: 'resume', ids: [tile.id] }, `Waking ${tile.title}…`),
  sleep: tile => act(tile, { action: 'sleep', id: tile.id }, `Putting ${tile.title} to sleep…`),
  forget: ({ id, title }) => confirmStop(`Forget ${title}?`, { Forget: { action: 'forget', ids: [id] } }),
  message({ id, title, facts }) {
    $('#message [value=now]').hidden = !facts.takes_message_now;
    dialogs.ask('#message', `Message to ${title}`, id, ({ text }, button) => ({ action: 'send', id, text, now: button === 'now' }));
  },
  rename: ({ id, title }) => dialogs.ask('#rename', `Rename ${title}`, id, ({ agent }) => ({ action: 'rename', id, name: agent.trim() || null })),
  diff: ({ id, title }) => diff.open(id, title, ({ host, path, commit, target }) => {
    const merge = (/** @type {boolean} */ squash) => ({ action: 'merge', host, path, commit, squash });
    confirmStop(`Merge ${title} into ${target}?`, { 'Squash and merge': merge(true), Merge: merge(false) });
  }),
  team: stopTeam,
  stop: tile => (tile.facts.role === 'lead' ? stopTeam(tile) : confirmStop(`Stop ${tile.title}?`, { Stop: { action: 'stop', id: tile.id } })),

  type({ id }) {
    enlarged.open(id);
    const large = enlarged.tile;
    if (large) typing.toggle(large, () => whyNoTyping(large));
  },

  answer({ id, title, facts }) {
    answering = { tile: id, id: facts.request?.id ?? '' };
    request.show($('#answer .asks'), facts.request);
    if (facts.request?.is_unopened) request.open($('#answer .asks'), facts.request);
    dialogs.open('#answer', `${title} ${facts.state === 'proposed' ? 'proposes' : 'asks'}`);
    $('#answer').scrollTop = 0;
  },

  async reply({ id, title }) {
    const isOpen = dialogs.open('#reply', `Last reply of ${title}`);
    $('#reply .markdown').replaceChildren();
    const { text = '', error = '' } = await connection.request({ action: 'reply', id });
    if (!isOpen()) return;
    dialogs.complain('#reply', error);
    $('#reply .markdown').replaceChildren(...markdown.render(text));
  },

  async scrollback({ id, title }) {
    const [isOpen, shown] = [dialogs.open('#scrollback', `Scrollback of ${title}`), $('#scrollback pre')];
    shown.textContent = '';
    $('#copy').textContent = 'Copy all';
    const { text = '', error = '' } = await connection.request({ action: 'scrollback', id });
    if (!isOpen()) return;
    dialogs.complain('#scrollback', error);
    shown.textContent = text;
    shown.scrollTop = shown.scrollHeight;
  },
};

/** @param {string} name @param {Tile} tile */
export function run(name, tile) {
  tile.element.classList.remove('unseen');
  if (offers(tile.facts)[name]) ACTIONS[name](tile);
  else if (name === 'answer') toast({ message: tile.facts.request?.hint ?? 'It asks for nothing.' });
}

$('#copy').onclick = async () => {
  // Where the browser gives the page no clipboard, the text is left selected for the person to copy.
  getSelection()?.selectAllChildren($('#scrollback pre'));
  await navigator.clipboard?.writeText($('#scrollback pre').textContent).then(() => ($('#copy').textContent = 'Copied'), () => {});
};

$('#cleanup').onclick = () => {
  const ids = [...tiles.values()].filter(tile => tile.facts.orphan).map(tile => tile.id);
  confirmStop('Stop these orphans?', { Stop: { action: 'cleanup', ids } });
};

$('#new').onclick = () => {
  $('#launch [name=client]').replaceChildren(...general.clients.map(name => new Option(name)));
  $('#launch [name=host]').replaceChildren(new Option('this machine', ''), ...general.hosts.map(name => new Option(name)));
  $('#launch label:has([name=host])').hidden = !general.hosts.length;
  $('#launch [name=folder]').defaultValue = general.folder;
  dialogs.ask('#launch', 'New agent', '', ({ host, client, folder, agent, worktree, branch, base, reopen, prompt }) => {
    const given = (/** @type {string} */ text) => text.trim() || null;
    const texts = { host: given(host), name: given(agent), branch: given(branch), base: reopen ? null : given(base), prompt: given(prompt) };
    return { action: 'new', client, folder: folder.trim(), worktree: Boolean(worktree), reopen: Boolean(reopen), ...texts };
  });
};

$('#resume').onclick = async () => {
  $('#ended .list').replaceChildren();
  const ticked = () => all('#ended :checked').map(tick => tick.dataset.id);
  const isOpen = dialogs.ask('#ended', 'Resume agents', '', () => ({ action: 'resume', ids: ticked() }));
  const { agents = [], error } = await connection.request({ action: 'resumable' });
  if (!isOpen()) return;
  dialogs.complain('#ended', error ?? (agents.length ? '' : 'No agent that has ended can be resumed.'));
  $('#ended .list').replaceChildren(...agents.map(({ id, full_name: name, cwd, end, ended_at: endedAt }) => {
    const tick = make('input', { type: 'checkbox', checked: id in general.lost_agents });
    tick.dataset.id = id;
    return make('label', { className: 'option' }, tick, name, make('small', {}, `${end.replace('_', ' ')} ${age(endedAt)} ago · ${cwd}`));
  }));
};
