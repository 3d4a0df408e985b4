// Nothing takes a click or a key that was meant for whatever stood there before.

import { all, phone } from './dom.js';

/** It is longer than a double click, and than the time that a finger needs to stop. */
export const SETTLING_MS = 700;
/** @type {WeakMap<HTMLElement, number>} */
const timers = new WeakMap();
/** Someone who has pressed no key for this long has looked up from the keyboard. */
const LOOKING_UP_MS = 1500;
let hushedAt = -Infinity;

/** The place where a person was typing has gone, and the rest of the sentence must not be taken for the page's keys. */
export const hush = () => (hushedAt = performance.now());
/** Whether this key still belongs to that sentence. */
export const takesStrayKey = () => performance.now() - hushedAt < LOOKING_UP_MS && Boolean(hush());
addEventListener('pointerdown', () => (hushedAt = -Infinity));

/** Switches the form's buttons off for a moment. @param {HTMLElement} form */
export function settle(form) {
  const disable = (/** @type {boolean} */ isOff) => all('button', form).forEach(button => button.toggleAttribute('disabled', isOff));
  disable(true);
  clearTimeout(timers.get(form));
  timers.set(form, setTimeout(() => disable(false), SETTLING_MS));
}

// On a phone the tiles change places too.
const guarded = () => all(phone.matches ? '.request, #wall .actions' : '.request');

// A dialog that closes uncovers buttons under the finger that has closed it.
addEventListener('close', () => guarded().forEach(settle), true);

/** Makes a change to the page, and settles the forms that it has moved or uncovered. @param {() => void} change */
export function around(change) {
  const place = (/** @type {HTMLElement} */ form) => {
    const { left, top, bottom } = form.getBoundingClientRect();
    return [left, top, bottom].map(Math.round).join();
  };
  const [before, focused] = [new Map(guarded().map(form => [form, place(form)])), document.activeElement];
  change();
  guarded().filter(form => before.get(form) !== place(form)).forEach(settle);
  if (focused?.matches('input, textarea') && document.activeElement !== focused) hush();
}
