// What every part of the page uses. Text only ever becomes text nodes.

export const phone = matchMedia('(width <= 600px), (height <= 500px)');

/** The element must exist. @type {(selector: string, within?: ParentNode) => any} */
export const $ = (selector, within = document) => within.querySelector(selector);

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
export const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {object} properties @param {(Node | string)[]} children @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Leaves equal text alone, so that a selection in it lasts. @param {HTMLElement} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

let toastTimer = 0;
/** Whether the cause of the error that is shown is still there. */
let errorLasts = () => true;

/** Says how something came out, in a line below the page. An error stays until it is clicked, or its cause goes.
 * @param {{message?: string, error?: string, lasts?: () => boolean}} reply */
export function toast({ message = '', error, lasts = () => true }) {
  errorLasts = error ? lasts : () => true;
  clearTimeout(toastTimer);
  Object.assign($('#toast'), { textContent: error ?? message, className: error ? 'error' : '' });
  if (!error && message) toastTimer = setTimeout(() => toast({}), Math.min(4000 + 50 * message.length, 12_000));
}

export const reviewToast = () => errorLasts() || toast({});

/** Shows an error in its place in a form, which may be off the screen. @param {HTMLElement} place @param {string} why */
export function showError(place, why) {
  place.textContent = why;
  if (why) place.scrollIntoView({ block: 'nearest' });
}
