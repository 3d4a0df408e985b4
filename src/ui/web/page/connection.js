// The connection to the server. Nothing is kept to be sent later: what cannot go now has failed.

/** @import {Change, Frame, Reply} from './types.js' */

/**
 * @typedef {object} Listener
 * @property {(change: Change) => void} change
 * @property {(id: string, frame: Frame) => void} frame
 * @property {(serial: number, error: string) => void} typingEnded
 * @property {(why: string) => void} trouble It is empty while what the page shows is current.
 * @property {() => void} connected
 */

/** The server speaks every second. */
const SILENT_AFTER_MS = 5000;
/** A slow link may need this long for the whole wall. */
const GIVE_UP_AFTER_MS = 20_000;
const OLDEST_WALL_MS = 8000;
const LOST = 'The connection is lost, and what is shown is out of date. Trying again…';
const NOT_SENT = 'There is no connection to supervise web, so this was not done.';
const UNANSWERED = 'The connection was lost before an answer came, so this may or may not have been done.';

/** @type {Listener} */
let listener;
/** @type {WebSocket | undefined} */
let socket;
/** @type {Map<number, {resolve: (reply: Reply) => void, failure: string}>} */
const awaited = new Map();
let [lastSerial, ticket, heardAt, cutOffAt, isLive, addressLasts] = [0, 0, 0, 0, false, true];
/** @type {number[]} */
let timers = [];

/** @param {Listener} heard */
export function start(heard) {
  listener = heard;
  connect();
  // A phone that wakes up should not wait for a connection that died in its sleep, when its timers stood still.
  document.addEventListener('visibilitychange', () => {
    if (document.hidden || (isLive && Date.now() - heardAt < SILENT_AFTER_MS)) return;
    listener.trouble(LOST);
    reconnect(0);
  });
}

function connect() {
  const address = new URL('socket', location.href);
  address.protocol = address.protocol.replace('http', 'ws');
  const opened = (socket = new WebSocket(address));
  let [wasOpen, hasWall] = [false, false];
  opened.onopen = () => {
    wasOpen = true;
    listener.connected();
  };
  opened.onmessage = ({ data }) => {
    const news = JSON.parse(data);
    expectMore();
    [isLive, heardAt] = [true, Date.now()];
    hasWall ||= Boolean(news.change);
    take(news, hasWall);
  };
  opened.onclose = () => {
    if (wasOpen) listener.trouble(LOST);
    reconnect(1000, !wasOpen);
  };
  expectMore();
}

/** @param {any} news @param {boolean} hasWall */
function take(news, hasWall) {
  ticket = news.ticket ?? ticket;
  addressLasts = news.address_lasts ?? addressLasts;
  if (news.change) listener.change(news.change);
  if (news.frame) listener.frame(news.enlarged, news.frame);
  if (news.typing_ended) listener.typingEnded(news.typing_ended, news.error);
  if (news.wall_age > OLDEST_WALL_MS) listener.trouble('supervise web has stopped seeing the agents, and what is shown is out of date.');
  else if (news.change || (hasWall && 'wall_age' in news)) listener.trouble('');
  awaited.get(news.serial)?.resolve(news);
  awaited.delete(news.serial);
}

function expectMore() {
  timers.forEach(clearTimeout);
  const fallSilent = () => {
    failAll();
    listener.trouble(LOST);
  };
  timers = [setTimeout(fallSilent, SILENT_AFTER_MS), setTimeout(() => reconnect(0), GIVE_UP_AFTER_MS)];
}

function failAll() {
  [isLive, cutOffAt] = [false, Date.now()];
  awaited.forEach(({ resolve, failure }) => resolve({ error: failure }));
  awaited.clear();
}

/** @param {number} pause @param {boolean} [hasFailed] */
function reconnect(pause, hasFailed) {
  if (socket) Object.assign(socket, { onopen: null, onmessage: null, onclose: null }).close();
  failAll();
  timers.forEach(clearTimeout);
  timers = [setTimeout(hasFailed ? probe : connect, pause)];
}

/** A plain request goes first. A browser does not say why a WebSocket was refused, and Firefox waits longer after each. */
async function probe() {
  const own = timers;
  const response = await fetch('icon.svg', { cache: 'no-store', signal: AbortSignal.timeout(SILENT_AFTER_MS) }).catch(() => undefined);
  if (timers !== own) return;
  listener.trouble(diagnose(response));
  if (response?.ok) connect();
  else reconnect(1000, true);
}

/** @param {Response | undefined} response */
function diagnose(response) {
  if (!addressLasts && !response?.ok) {
    return `${LOST} If supervise web was restarted, open the new address that it printed. With keep_token = true under [web], an address lasts.`;
  }
  if (response?.status === 403) return 'This address is no longer valid. Open the one that supervise web printed last.';
  return response?.ok ? `${LOST} If there is a proxy in between, it must pass WebSockets on.` : LOST;
}

/** Whether it was sent. @param {object} message */
export function send(message) {
  const isOpen = socket?.readyState === WebSocket.OPEN;
  if (isOpen) socket?.send(JSON.stringify(message));
  return isOpen;
}

/** Whether it was sent. @param {object | string} input */
export const type = input => isLive && send({ type: { ticket, input } });

/** It leaves time to read the error, however soon the connection is back. */
export const whileCutOff = () => !isLive || Date.now() - cutOffAt < 8000;

/** @param {(serial: number) => object} message @param {string} failure @returns {Promise<Reply>} */
function exchange(message, failure) {
  const serial = ++lastSerial;
  if (!isLive || !send(message(serial))) return Promise.resolve({ error: NOT_SENT, lasts: whileCutOff });
  return new Promise(resolve => awaited.set(serial, { resolve, failure }));
}

/** The action leaves only once the server has just answered, so that it cannot lie in a dead link and arrive later.
 * @param {object} action @param {{isWanted?: () => boolean, dryRun?: boolean}} options @returns {Promise<Reply>} */
export async function request(action, { isWanted = () => true, dryRun = false } = {}) {
  const pong = await exchange(serial => ({ ping: { serial } }), NOT_SENT);
  if (!isWanted()) return { message: 'That was cancelled, and nothing was sent.' };
  return pong.error ? pong : exchange(serial => ({ act: { serial, ticket: pong.ticket, action, dry_run: dryRun } }), UNANSWERED);
}
