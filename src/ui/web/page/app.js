// Joins the parts of the page, and draws the bar above them.

import * as connection from './connection.js';
import { $, make, phone, reviewToast, setText, toast } from './dom.js';
import * as enlarged from './enlarged.js';
import * as forms from './forms.js';
import * as queue from './queue.js';
import * as shortcuts from './shortcuts.js';
import * as sound from './sound.js';
import { around } from './steady.js';
import * as typing from './typing.js';
import * as wall from './wall.js';

/** @param {string} state */
const count = state => [...wall.tiles.values()].filter(tile => tile.state === state).length;

function drawCounts() {
  const { messages } = wall.general;
  const setAside = messages.filter(queue.isSetAside).length;
  const counts = [
    ...wall.STATES.map(state => ({ state, number: count(state), onclick: () => shortcuts.visit(state) })),
    { state: 'queued', number: messages.length - setAside, onclick: queue.open },
    { state: 'undelivered', number: setAside, onclick: queue.open },
  ];
  const pills = counts.filter(({ number }) => number).map(({ state, number, onclick }) => {
    const pill = make('button', { className: 'state', onclick }, `${number} ${state}`);
    pill.dataset.state = state;
    return pill;
  });
  if ($('#counts').textContent !== pills.map(pill => pill.textContent).join('')) $('#counts').replaceChildren(...pills);
  const orphans = [...wall.tiles.values()].filter(tile => tile.facts.orphan).length;
  $('#cleanup').hidden = !orphans;
  setText($('#cleanup'), `Clean up ${orphans} orphan${orphans === 1 ? '' : 's'}`);
}

function drawTitle() {
  const waiting = count('waiting') + count('proposed');
  document.title = $('#offline').textContent ? '(offline) supervise' : waiting ? `(${waiting}) waiting · supervise` : 'supervise';
}

connection.start({
  change: change => around(() => {
    wall.apply(change);
    enlarged.update();
    forms.reviewAnswer();
    queue.update();
    setText($('#problems'), wall.general.problems.join('\n'));
    setText($('#quotas'), wall.general.quotas.join('\n'));
    drawCounts();
    reviewToast();
  }),
  frame: enlarged.patch,
  typingEnded: typing.ended,
  connected: enlarged.follow,
  trouble(why) {
    setText($('#offline'), why);
    if (why) typing.stop('the page is out of date');
    drawTitle();
  },
});

$('main').addEventListener('click', (/** @type {MouseEvent} */ event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const [tile, isOnScreen] = [shortcuts.tileOf(target), target.closest('#wall :is(.screen, header)') && getSelection()?.isCollapsed];
  const action = target.dataset.action ?? (isOnScreen && 'enlarge');
  if (target.matches('.back')) enlarged.close();
  // The second click of a double click may land on whatever the first has brought there.
  else if (tile && action && event.detail < 2) around(() => forms.run(action, tile));
});
$('#tidy').onclick = wall.tidy;
$('#toast').onclick = () => getSelection()?.isCollapsed && toast({});
addEventListener('keydown', shortcuts.onKey);
addEventListener('popstate', () => around(enlarged.update));
addEventListener('remains', () => around(enlarged.update));
phone.onchange = wall.tidy;
// On an iPhone the keyboard covers the page, where other browsers make the page smaller.
visualViewport?.addEventListener('resize', () => {
  document.body.style.height = visualViewport?.scale === 1 ? `${visualViewport.height}px` : '';
  if (!phone.matches) wall.tidy();
});
setInterval(() => {
  [...wall.tiles.values(), enlarged.tile].forEach(tile => tile?.drawAge());
  around(wall.gatherTeams);
  reviewToast();
}, 1000);
sound.control($('#sound'));
