// The mod of supervise. It tells `supervise relay` what the session is doing, and submits the prompts that come back.
// It decides nothing: every hook passes its event on at once, and every failure is swallowed.

const BINARY = "supervise";
/** A relay that has ended is started again after this long. */
const RESTART_MS = 500;
/** One that ends sooner than this is not, until the session's next change of state. */
const SHORTEST_LIFE_MS = 200;
/** The client draws a dialog again within this time, if it shows one. */
const REDRAW_MS = 300;
const MOST_PROMPTS = 16;

/**
 * @typedef {object} Engine The part of the client's interface that is used here.
 * @property {{open(request: {argv: string[]}): Promise<{token: unknown}>, send(piece: {token: unknown, text: string}): Promise<void>,
 *   read(child: {token: unknown}): Promise<{stream?: string, text?: string, exit?: unknown}>}} process
 * @property {{submit(prompt: {text: string, asUser?: true, wait: boolean}): Promise<{drop?: string}>, read(): Promise<{text: string}>}} prompt
 * @property {{get(name: {plugin: string, key: string}): Promise<{value: string}>}} state
 * @property {{usage(): Promise<{cost?: {usd: number}}>}} session
 * @property {{after(ms: number, run: () => void): unknown}} clock
 * @property {{invalidate(event: string): void}} ui
 */
/** @typedef {{id: string, until: number, prompt?: {text: string, is_users: boolean, joins_turn: boolean}}} Order Without a prompt it asks for a look. */
/** @typedef {{id: string, tool: string, input: unknown}} Request */

/** All that the relay is told, each time anything changes. */
const report = {
  state: { status: 'idle', at: Date.now() },
  /** @type {string | undefined} */ mode: undefined,
  /** @type {Request | undefined} */ on_top: undefined,
  /** What has been spent since `cost_since`. @type {number | undefined} */ cost_usd: undefined,
  cost_since: Date.now(),
  /** @type {unknown[]} */ quotas: [],
  /** @type {Record<string, 'held' | 'entered' | 'dropped'>} */ prompts: {},
  is_dropping: false,
  /** @type {{id: string, has_draft: boolean, on_top?: string} | undefined} */ look: undefined,
};
let isInteractive = false;
let isLinked = false;
/** The client's own count, which a resume or a fork carries over. @type {Promise<number | undefined> | undefined} */
let counted;
/** @type {unknown} */
let token;
/** Those who wait to hear which dialog is drawn next. @type {((id?: string) => void)[]} */
const lookers = [];

/** @param {Engine} $ @returns {Promise<boolean>} Whether the relay has it. */
async function tell($) {
  try {
    await $.process.send({ token, text: `${JSON.stringify(report)}\n` });
    return true;
  } catch {
    return false;
  }
}

/** @param {Engine} $ @param {Partial<typeof report>} news */
function note($, news) {
  Object.assign(report, news);
  if (token !== undefined) void tell($);
}

/** @param {Engine} $ @param {string} id @param {NonNullable<Order['prompt']>} prompt */
async function submit($, id, { text, is_users: isUsers, joins_turn: joinsTurn }) {
  report.prompts = { ...Object.fromEntries(Object.entries(report.prompts).slice(1 - MOST_PROMPTS)), [id]: 'held' };
  // The relay hears of it first, so a prompt that it has not heard of was never submitted.
  const submitted = (await tell($)) && (await $.prompt.submit({ text, wait: !joinsTurn, ...(isUsers && { asUser: true }) }).catch(() => undefined));
  const hasEntered = Boolean(submitted && submitted.drop === undefined);
  // After Esc the client drops all our prompts, until a person has typed one.
  note($, { prompts: { ...report.prompts, [id]: hasEntered ? 'entered' : 'dropped' }, is_dropping: !hasEntered });
}

/** Nothing tells that a dialog has closed or is covered, so the one on top is the one that is drawn again on request.
 * @param {Engine} $ @param {string} id */
async function look($, id) {
  const { text } = await $.prompt.read();
  /** @type {string | undefined} */
  const drawn = report.on_top && (await new Promise(resolve => {
    lookers.push(resolve);
    $.clock.after(REDRAW_MS, () => resolve(undefined));
    $.ui.invalidate('ui.render');
  }));
  note($, { look: { id, has_draft: text !== '', on_top: drawn } });
}

/** @param {Engine} $ @param {string} line */
async function obey($, line) {
  /** @type {Order} */
  const { id, until, prompt } = JSON.parse(line);
  // The sender of a late order may have taken another way since.
  if (typeof id !== 'string' || !(Date.now() < until) || id in report.prompts) return void tell($);
  if (prompt === undefined) await look($, id);
  else if (typeof prompt.text === 'string') await submit($, id, prompt);
}

/** Runs the relay, and takes its orders until it ends. @param {Engine} $ */
async function serve($) {
  ({ token } = await $.process.open({ argv: [BINARY, 'relay'] }));
  const { value } = await $.state.get({ plugin: 'engine', key: 'mode' });
  note($, { mode: report.mode ?? value });
  let unfinished = '';
  for (let piece = await $.process.read({ token }); !piece.exit; piece = await $.process.read({ token })) {
    const lines = (unfinished + (piece.stream === 'stdout' ? piece.text : '')).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines.filter(Boolean)) obey($, line).catch(() => tell($));
  }
}

/** @param {Engine} $ */
async function link($) {
  if (!isInteractive || isLinked) return;
  isLinked = true;
  const began = Date.now();
  try {
    await serve($);
  } catch {
    // The binary may be missing.
  }
  [isLinked, token] = [false, undefined];
  if (Date.now() - began > SHORTEST_LIFE_MS) $.clock.after(RESTART_MS, () => void link($).catch(() => {}));
}

/** @param {Engine} $ @param {{status: string, waitingFor?: string}} state */
function noteState($, { status, waitingFor }) {
  const state = { status, waiting_for: waitingFor, at: Date.now() };
  note($, { state, on_top: status === 'waiting' ? report.on_top : undefined });
  link($).catch(() => {});
}

/** The count begins again with each conversation. @param {Engine} $ @param {number} now */
function noteCost($, now) {
  counted = counted?.then((before = now) => {
    note($, { cost_usd: (report.cost_usd ?? 0) + (now < before ? now : now - before) });
    return now;
  });
}

/** @param {Engine} $ @param {{tool: string, tool_use_id?: string}} props @param {unknown} input */
function noteDialog($, { tool, tool_use_id: id }, input) {
  if (id !== report.on_top?.id) note($, { on_top: id === undefined ? undefined : { id, tool, input } });
  for (const resolve of lookers.splice(0)) resolve(id);
}

/** @typedef {($: Engine, event: any, next: (event: unknown) => unknown) => unknown} Hook */
/** @param {(event: string, filterOrHook: Record<string, unknown> | Hook, hook?: Hook) => void} on */
export const register = on => {
  on('session.start', ($, event, next) => {
    // An open child would keep `claude -p` from ending.
    isInteractive = event.isInteractive;
    link($).catch(() => {});
    return next(event);
  });
  on('session.state', ($, event, next) => {
    noteState($, event);
    return next(event);
  });
  on('turn.start', ($, event, next) => {
    counted ??= $.session.usage().then(({ cost }) => cost?.usd ?? 0, () => undefined);
    if (report.is_dropping && event.agentId === undefined) note($, { is_dropping: false });
    return next(event);
  });
  on('session.measure', ($, event, next) => {
    note($, { quotas: event.rateLimits });
    if (event.cost) noteCost($, event.cost.usd);
    return next(event);
  });
  on('state.set', { plugin: 'engine', key: 'mode' }, ($, event, next) => {
    note($, { mode: event.value });
    return next(event);
  });
  on('ui.render', { component: 'Ask' }, ($, event, next) => {
    noteDialog($, event.props, event.props.input);
    return next(event);
  });
  on('ui.render', { component: 'AskUserQuestion' }, ($, event, next) => {
    noteDialog($, event.props, { questions: event.props.questions });
    return next(event);
  });
};
