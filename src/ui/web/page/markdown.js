// The little Markdown that makes a plan readable. What it does not know stays as it was written, links included.

import { make } from './dom.js';

/** @param {string} line @returns {(string | HTMLElement)[]} */
function inline(line) {
  const marked = (/** @type {string} */ piece) =>
    piece.startsWith('`') ? make('code', {}, piece.slice(1, -1)) : make('strong', {}, piece.slice(2, -2));
  // Stars mark only whole words, so those of a power or a glob stay.
  return line.split(/(`[^`]+`|(?<=^|[\s(])\*\*(?![\s/.])[^*]*[^\s/*(]\*\*(?=$|[\s,:;!?)]|\.(?!\w)))/).map((piece, n) => (n % 2 ? marked(piece) : piece));
}

/** @param {string} line @returns {HTMLElement} */
function block(line) {
  const heading = /^#{1,6} +(.*)/.exec(line);
  if (heading) return make('h4', {}, ...inline(heading[1]));
  const item = /^( *)([-*+]|\d+[.)]) +(.*)/.exec(line);
  if (!item) return make('p', {}, ...inline(line));
  const mark = item[1] + (/\d/.test(item[2]) ? item[2] : '•');
  return make('p', { className: 'item' }, make('span', {}, `${mark} `), make('span', {}, ...inline(item[3])));
}

/** @param {string} text @returns {HTMLElement[]} */
export function render(text) {
  const prose = (/** @type {string} */ part) => part.split('\n').filter(line => line.trim()).map(block);
  return text.split(/^ *```[\w+#-]* *$\n?/m).flatMap((part, n) => (n % 2 ? [make('pre', {}, part.trimEnd())] : prose(part)));
}
