// Typing into the enlarged agent. Keys arrive in a text field, so that input methods and phones' keyboards work.

import * as connection from './connection.js';
import { $, all, phone, toast } from './dom.js';
import { hush } from './steady.js';

/** @import {Keystroke} from './types.js' */
/** @import {Tile} from './tile.js' */

/** tmux's names for keys. @type {Record<string, string>} */
const NAMES = {
  Enter: 'Enter', Escape: 'Escape', Tab: 'Tab', Backspace: 'BSpace', Delete: 'DC', PageUp: 'PPage', PageDown: 'NPage',
  ArrowUp: 'Up', ArrowDown: 'Down', ArrowLeft: 'Left', ArrowRight: 'Right', Home: 'Home', End: 'End',
};
const MOVES = /^(Up|Down|Left|Right|Home|End)$/;

/** Set while typing is on. @type {{serial: number, id: string, run: string} | undefined} */
let mode;
let lastSerial = 0;

/** @returns {HTMLTextAreaElement} */
const field = () => $('#large .keyboard');
/** The button that stands in for the Ctrl key, for the next letter. */
const control = () => $('#large [data-key=Ctrl]');

export const isOn = () => Boolean(mode);

/** @param {Tile} tile @param {() => string | null} whyNot */
export function toggle({ id, facts: { run } }, whyNot) {
  if (mode) return stop();
  if (whyNot() || !run) return toast({ error: whyNot() ?? 'This agent is in no pane.', lasts: () => !run || Boolean(whyNot()) });
  mode = { serial: ++lastSerial, id, run };
  toast({});
  show();
  field().focus();
  send({ on: mode });
}

/** @param {string} [why] Given if the person has not asked for it. */
export function stop(why) {
  if (!mode) return;
  mode = undefined;
  connection.send({ type: { ticket: 0, input: 'off' } });
  show();
  if (!why) return $('#large .tile').focus();
  hush();
  toast({ error: `Typing is off, and the last keys may not have arrived: ${why}` });
}

/** @param {number} serial @param {string} error */
export const ended = (serial, error) => mode?.serial === serial && stop(error);

/** Ends typing once it could no longer reach the run that it began with. @param {Tile} tile @param {string | null} whyNot */
export function review({ facts }, whyNot) {
  if (whyNot || facts.state === 'exited' || facts.run !== mode?.run) stop(whyNot ?? 'the agent has left its pane');
}

function show() {
  $('#large .tile').classList.toggle('typing', isOn());
  $('#large [data-action=type]').textContent = mode ? 'Stop typing' : 'Type';
  const placeholder = mode ? `Typing is on: your keys go to this agent.${phone.matches ? '' : ' Ctrl-] ends it.'}` : 'Typing is off.';
  Object.assign(field(), { readOnly: !mode, value: '', placeholder });
  control().ariaPressed = 'false';
}

/** @param {object} input */
function send(input) {
  if (mode && !connection.type(input)) stop('the connection is lost');
}

/** @param {Keystroke} keystroke */
function press(keystroke) {
  const letter = 'text' in keystroke && control().ariaPressed === 'true' && /^[a-z]$/i.test(keystroke.text) && keystroke.text;
  control().ariaPressed = 'false';
  send({ keystroke: letter ? { key: `C-${letter.toLowerCase()}` } : keystroke });
}

/** tmux's name for the key, unless it makes text or is the browser's. @param {KeyboardEvent} event */
function nameOf({ key, code, ctrlKey, altKey, shiftKey, metaKey }) {
  const name = NAMES[key];
  // AltGr, which makes text, counts as Ctrl and Alt on Windows.
  if (metaKey || (ctrlKey && altKey)) return undefined;
  if (MOVES.test(name)) return (ctrlKey ? 'C-' : altKey ? 'M-' : shiftKey ? 'S-' : '') + name;
  if (name === 'Tab' && shiftKey) return 'BTab';
  // Clients take Alt-Enter for a line break in any terminal.
  if ((name === 'Enter' && (shiftKey || altKey)) || (name === 'BSpace' && altKey)) return `M-${name}`;
  if (name) return name;
  if (!ctrlKey) return altKey && /^[a-z]$/.test(key) ? `M-${key}` : undefined;
  // In a layout that is not Latin, a Ctrl key goes by its place on the keyboard.
  const letter = (/^[a-z]$/i.test(key) ? key : /^Key(.)$/.exec(code)?.[1])?.toLowerCase();
  const isPasteOrCopy = letter === 'v' || (letter === 'c' && !getSelection()?.isCollapsed);
  if (letter) return isPasteOrCopy || shiftKey ? undefined : `C-${letter}`;
  return { ' ': 'C-Space', _: 'C-_', '\\': 'C-\\', '[': 'Escape' }[key];
}

function sendText() {
  const text = field().value;
  field().value = '';
  // Text that is dropped or dictated may hold line breaks, which must not submit it.
  if (text) press(/[\n\t]/.test(text) ? { paste: text } : { text });
}

/** Takes a key that was pressed anywhere on the page while typing is on. @param {KeyboardEvent} event */
export function onKey(event) {
  if (event.isComposing || event.keyCode === 229) return;
  const name = nameOf(event);
  // A key that is held down must not go on to answer the dialog that its first stroke brings up.
  if (event.repeat && (name === 'Enter' || name === 'Escape')) return event.preventDefault();
  if (event.ctrlKey && !event.altKey && event.key === ']') stop();
  else if (name) press({ key: name });
  else if (event.key.length === 1 && (event.key === 'v' || !(event.ctrlKey || event.metaKey))) return field().focus();
  else return;
  event.preventDefault();
}

/** @param {HTMLElement} element The enlarged tile. */
export function attach(element) {
  const keyboard = field();
  keyboard.addEventListener('input', event => {
    if (!event.isComposing || control().ariaPressed === 'true') sendText();
  });
  keyboard.addEventListener('compositionend', sendText);
  // A phone's keyboard tells of these two keys only by what they would do.
  keyboard.addEventListener('beforeinput', event => {
    const key = { insertLineBreak: 'Enter', deleteContentBackward: 'BSpace' }[event.inputType];
    if (!key || keyboard.value) return;
    event.preventDefault();
    press({ key });
  });
  keyboard.addEventListener('paste', event => {
    event.preventDefault();
    press({ paste: event.clipboardData?.getData('text/plain') ?? '' });
  });
  for (const button of all('[data-key]', element)) {
    // The field keeps the focus, and so a phone keeps its keyboard.
    button.onmousedown = event => event.preventDefault();
    button.onclick = () => {
      const { key = '' } = button.dataset;
      if (key === 'Ctrl') return (button.ariaPressed = String(button.ariaPressed !== 'true'));
      sendText();
      press({ key });
    };
  }
  $('.screen', element).addEventListener('click', () => mode && getSelection()?.isCollapsed && keyboard.focus());
  show();
}
