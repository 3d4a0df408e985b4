// A button that answers takes no click that was aimed at whatever stood there before.

import { all } from './dom.js';

/** It is longer than a double click, and than the time that a finger needs to stop. */
const SETTLING_MS = 700;
/** @type {WeakMap<HTMLElement, number>} */
const timers = new WeakMap();

/** Switches the form's buttons off for a moment. @param {HTMLElement} form */
export function settle(form) {
  const disable = (/** @type {boolean} */ isOff) => all('button', form).forEach(button => button.toggleAttribute('disabled', isOff));
  disable(true);
  clearTimeout(timers.get(form));
  timers.set(form, setTimeout(() => disable(false), SETTLING_MS));
}

/** Makes a change to the page, and settles the forms that it has moved or uncovered. @param {() => void} change */
export function around(change) {
  const place = (/** @type {HTMLElement} */ form) => {
    const { left, top, bottom } = form.getBoundingClientRect();
    return [left, top, bottom].map(Math.round).join();
  };
  const before = new Map(all('.request').map(form => [form, place(form)]));
  change();
  all('.request').filter(form => before.get(form) !== place(form)).forEach(settle);
}
