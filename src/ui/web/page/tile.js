// One tile: an agent, an agent that is lost, or a proposal.

import { $, all, setText } from './dom.js';
import * as request from './request.js';
import { Screen } from './screen.js';

/** @import {Facts} from './types.js' */

/** The browser's clock may be another machine's. */
export const clock = { offset: 0 };

/** @param {string} since */
export function age(since) {
  const seconds = Math.max(0, (Date.now() + clock.offset - Date.parse(since)) / 1000);
  const [unit, size] = Object.entries({ d: 86400, h: 3600, m: 60 }).find(([, length]) => seconds >= length) ?? ['s', 1];
  return Math.floor(seconds / size) + unit;
}

/** Which of a tile's buttons make sense. @param {Facts} facts @returns {Record<string, unknown>} */
export function offers({ state, request: asked, group, run, branch, has_reply: hasReply, has_scrollback: hasScrollback, remains }) {
  const isListed = state !== 'lost' && state !== 'proposed';
  const isRunning = isListed && state !== 'exited';
  return {
    enlarge: true,
    jump: isListed,
    message: isRunning,
    rename: isRunning,
    stop: isListed,
    team: isListed && group,
    interrupt: state === 'working',
    type: isRunning && state !== 'asleep' && run,
    scrollback: isListed && hasScrollback,
    reply: hasReply || remains?.reply,
    sleep: (state === 'idle' || state === 'done') && !group,
    wake: state === 'asleep',
    diff: isListed && branch,
    answer: asked?.text || asked?.is_unopened,
    resume: state === 'lost',
    forget: state === 'lost',
  };
}

export class Tile {
  /** @param {string} id @param {Facts} facts @param {HTMLElement} element */
  constructor(id, facts, element = $('#tile').content.firstElementChild.cloneNode(true)) {
    this.id = id;
    this.facts = facts;
    this.element = element;
    this.screen = new Screen($('.screen pre', element));
    element.dataset.id = id;
  }

  get title() {
    return this.facts.place ? `${this.facts.full_name} (${this.facts.place})` : this.facts.full_name;
  }

  /** The word for its state. A dialog counts once, so a lead that shows a teammate's is not called waiting. */
  get state() {
    return this.facts.relays ? 'relaying' : this.facts.concern ?? this.facts.state;
  }

  /** @param {boolean} withRequest Whether it shows the whole request, and not only a button that leads there. */
  draw(withRequest) {
    const { element, facts } = this;
    const reset = facts.resets_at && new Date(facts.resets_at).toLocaleString([], { weekday: 'short', hour: 'numeric', minute: '2-digit' });
    const tokens = facts.context_tokens && `${Math.ceil(facts.context_tokens / 1000)}k tokens`;
    const joined = (/** @type {unknown[]} */ items) => items.filter(Boolean).join(' · ');
    const prompt = facts.prompt ?? facts.remains?.prompt;
    const texts = {
      state: this.state,
      name: facts.full_name,
      place: joined([facts.role === 'lead' && 'lead', facts.client, facts.remains?.folder, facts.place, facts.branch, tokens && `${tokens} in context`, facts.usage, facts.holds]),
      prompt: prompt && prompt !== facts.headline ? prompt : '',
      said: facts.remains?.reply ?? '',
      team: facts.team_label ?? '',
      reason: withRequest && facts.request?.text ? '' : facts.headline,
      remarks: joined([facts.role === 'lead' && facts.team_tasks, reset && `limit resets ${reset}`, facts.message && `message: ${facts.message}`, ...(facts.marks ?? [])]),
    };
    for (const [name, text] of Object.entries(texts)) setText(Object.assign($(`.${name}`, element), { title: text }), text);
    Object.assign(element.dataset, { state: this.state, request: facts.request?.text ? facts.request.id : '' });
    element.ariaLabel = `${this.title}, ${this.state}`;
    element.style.setProperty('--columns', String(facts.width ?? 80));
    // A team's hue follows from its name, so it is the same after a reload.
    element.style.setProperty('--team', String([...(facts.group ?? '')].reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) % 360, 0)));
    const offered = offers(facts);
    all('[data-action]', element).forEach(button => button.classList.toggle('absent', !offered[button.dataset.action ?? '']));
    request.show($('.asks', element), withRequest ? facts.request : null);
    this.drawAge();
  }

  drawAge() {
    setText($('time', this.element), age(this.facts.since));
  }
}
