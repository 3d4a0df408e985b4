// The little Markdown that makes a plan or a reply readable. What it does not know stays as it was written, links included.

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

/** @param {string} text Its second line only says how the columns are aligned. @returns {HTMLElement} */
function table(text) {
  const cells = (/** @type {string} */ line) => line.trim().replace(/^\||(?<!\\)\|$/g, '').split(/(?<!\\)\|/).map(cell => cell.trim().replaceAll('\\|', '|'));
  const row = (/** @type {string} */ line, /** @type {number} */ n) => make('tr', {}, ...cells(line).map(cell => make(n ? 'td' : 'th', {}, ...inline(cell))));
  return make('table', {}, ...text.trimEnd().split('\n').toSpliced(1, 1).map(row));
}

const TABLE = /^(.*\|.*\n(?=.*\|)[ |:]*-[-|: ]*$(?:\n.*\|.*)*)/m;

/** @param {string} text @returns {HTMLElement[]} */
export function render(text) {
  const lines = (/** @type {string} */ part) => part.split('\n').filter(line => line.trim()).map(block);
  const prose = (/** @type {string} */ part) => part.split(TABLE).flatMap((piece, n) => (n % 2 ? [table(piece)] : lines(piece)));
  return text.split(/^ *```[\w+#-]* *$\n?/m).flatMap((part, n) => (n % 2 ? [make('pre', {}, part.trimEnd())] : prose(part)));
}
