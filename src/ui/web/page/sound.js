// The same two sounds as in the terminal: a rising pair for done, three knocks for waiting.

const NOTES = { done: [523, 784], waiting: [880, 880, 880] };
const audio = new AudioContext();
let lastPlayed = { name: '', at: -Infinity };

const isMuted = () => localStorage.getItem('muted') === 'yes';

/** A burst becomes one sound, though waiting is never lost behind done. @param {'done' | 'waiting'} name */
export function play(name) {
  const isRepeat = performance.now() - lastPlayed.at < 1000 && (name === 'done' || lastPlayed.name === name);
  if (isMuted() || isRepeat || audio.state !== 'running') return;
  lastPlayed = { name, at: performance.now() };
  NOTES[name].forEach((frequency, n) => {
    const [tone, volume, start] = [new OscillatorNode(audio, { frequency }), new GainNode(audio), audio.currentTime + n * 0.15];
    volume.gain.setValueAtTime(0.25, start).linearRampToValueAtTime(0, start + 0.14);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.14);
  });
}

/** A browser stays silent until the page has been touched, and the button says so. @param {HTMLElement} button */
export function control(button) {
  const show = () => {
    button.textContent = isMuted() ? 'Sound off' : audio.state === 'running' ? 'Sound on' : 'Enable sound';
  };
  button.onclick = () => {
    localStorage.setItem('muted', audio.state === 'running' && !isMuted() ? 'yes' : 'no');
    show();
  };
  addEventListener('click', () => audio.resume());
  addEventListener('keyup', () => audio.resume());
  audio.onstatechange = show;
  show();
}
