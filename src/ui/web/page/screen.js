// Draws a pane's rows. Text only ever becomes text nodes.

/** @typedef {string | number | null} Colour */
/** @typedef {string | [text: string, foreground: Colour, background: Colour, attributes: string]} Run */

const BASIC = [
  '#3b4252', '#f2736b', '#62cf8b', '#e9c162', '#6ca6f5', '#cf8fe8', '#5ccbd9', '#d3d8e2',
  '#7c8698', '#ff968f', '#8be5ab', '#ffdc8a', '#97c2ff', '#e4b3f7', '#8be3ee', '#ffffff',
];

/** @param {Colour} colour @returns {string} */
function css(colour) {
  if (typeof colour !== 'number') return colour ?? '';
  if (colour < 16) return BASIC[colour];
  const level = (/** @type {number} */ step) => (step ? 55 + 40 * step : 0);
  const cube = [36, 6, 1].map(unit => level(Math.floor((colour - 16) / unit) % 6));
  return `rgb(${colour < 232 ? cube : Array(3).fill(8 + 10 * (colour - 232))})`;
}

/** @param {Run} run @returns {string | HTMLElement} */
function draw(run) {
  if (typeof run === 'string') return run;
  const [text, foreground, background, attributes] = run;
  const span = Object.assign(document.createElement('span'), { textContent: text, className: [...attributes].join(' ') });
  const inverse = attributes.includes('r');
  span.style.color = inverse ? css(background) || 'var(--screen)' : css(foreground);
  span.style.background = inverse ? css(foreground) || 'var(--ink)' : css(background);
  return span;
}

/** Brings `screen` to `length` rows, and redraws those that are given.
 * @param {HTMLElement} screen @param {number} length @param {Record<string, Run[]>} rows */
export function patch(screen, length, rows) {
  while (screen.children.length > length) screen.lastChild?.remove();
  while (screen.children.length < length) screen.append(document.createElement('div'));
  for (const [n, runs] of Object.entries(rows)) {
    const row = screen.children[Number(n)];
    row.replaceChildren(...runs.map(draw));
    row.classList.toggle('blank', !row.textContent?.trim());
  }
}
