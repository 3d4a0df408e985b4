// Draws a pane's rows.

import { make } from './dom.js';

/** @import {Colour, Frame, Run} from './types.js' */

const BASIC = [
  '#3b4252', '#f2736b', '#62cf8b', '#e9c162', '#6ca6f5', '#cf8fe8', '#5ccbd9', '#d3d8e2',
  '#7c8698', '#ff968f', '#8be5ab', '#ffdc8a', '#97c2ff', '#e4b3f7', '#8be3ee', '#ffffff',
];
/** The width of a cell as a part of the font's size, rounded up. The style sheet has the same. */
const CELL_WIDTH = 0.61;
/** Blanks, or a line that a box is drawn with. */
const FILLER = /([ \u2500-\u259f])\1{4,}/g;
const graphemes = new Intl.Segmenter();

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
  // No font makes a wide character exactly two cells wide, so each gets a box that is.
  const boxes = () => [...graphemes.segment(text)].map(({ segment }) => make('span', {}, segment));
  const span = make('span', { className: [...attributes].join(' ') }, ...(attributes.includes('w') ? boxes() : [text]));
  const inverse = attributes.includes('r');
  span.style.color = inverse ? css(background) || 'var(--screen)' : css(foreground);
  span.style.background = inverse ? css(foreground) || 'var(--ink)' : css(background);
  return span;
}

/** Shortens the gaps and lines of a row that is too wide, so that it wraps only if its words do not fit.
 * @param {Run[]} runs @param {number} columns @returns {Run[]} */
function squeeze(runs, columns) {
  const cells = (/** @type {Run} */ run) => (typeof run === 'string' ? run.length : run[0].length * (run[3].includes('w') ? 2 : 1));
  let excess = runs.reduce((sum, run) => sum + cells(run), 0) - columns;
  const shorten = (/** @type {string} */ text) => text.replace(FILLER, filler => {
    const cut = Math.max(0, Math.min(excess, filler.length - 1));
    excess -= cut;
    return filler.slice(cut);
  });
  /** @type {(run: Run) => Run} */
  const shortened = run => (typeof run === 'string' ? shorten(run) : [shorten(run[0]), run[1], run[2], run[3]]);
  return runs.toReversed().map(shortened).toReversed();
}

export class Screen {
  /** @type {Run[][]} */
  rows = [];
  /** It is zero while the screen is not shown, and then nothing is drawn. */
  #columns = 0;

  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
    new ResizeObserver(() => requestAnimationFrame(() => this.#fit())).observe(element);
  }

  #fit() {
    const columns = Math.round(this.element.clientWidth / CELL_WIDTH / parseFloat(getComputedStyle(this.element).fontSize)) || 0;
    if (columns === this.#columns) return;
    this.#columns = columns;
    this.#draw([...this.rows.keys()]);
  }

  /** @param {Frame} frame */
  patch({ length = this.rows.length, rows = {} }) {
    this.rows = Array.from({ length }, (_, n) => rows[n] ?? this.rows[n] ?? []);
    this.#draw(Object.keys(rows).map(Number));
  }

  /** @param {number[]} numbers */
  #draw(numbers) {
    const { element } = this;
    if (!this.#columns) return;
    while (element.children.length > this.rows.length) element.lastChild?.remove();
    while (element.children.length < this.rows.length) element.append(make('div', {}));
    for (const n of numbers) {
      const row = element.children[n];
      row.replaceChildren(...squeeze(this.rows[n], this.#columns).map(draw));
      row.classList.toggle('blank', !/[^\s│┃]/.test(row.textContent));
    }
  }
}
