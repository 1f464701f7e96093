// The chime for urgent work. Safari starts audio only during a touch, again after each page load.

const SETTING = "floorline.sound";

/** @type {AudioContext | undefined} */
let speaker;
let chimeOwed = false;

export const soundIsOn = () => localStorage.getItem(SETTING) === "on";

/** Whether sound is wanted, and the browser is not letting the page play it. */
export const soundIsBlocked = () => soundIsOn() && speaker?.state !== "running";

/** @param {boolean} on */
export function setSound(on) {
  localStorage.setItem(SETTING, on ? "on" : "off");
  chime();
}

function startSpeaker() {
  if (!soundIsBlocked()) return;
  if (!speaker) {
    // An iPad's silent mode mutes any other type of session.
    if ("audioSession" in navigator) Object.assign(Object(navigator.audioSession), { type: "playback" });
    speaker = new AudioContext();
    speaker.onstatechange = () => chimeOwed && !soundIsBlocked() && chime();
  }
  speaker.resume().catch(() => {}); // `soundIsBlocked` shows a refusal
}

/** While sound is blocked, one chime is kept for the moment that it is allowed. */
export function chime() {
  startSpeaker();
  chimeOwed = soundIsBlocked();
  if (!speaker || chimeOwed || !soundIsOn()) return;
  for (const [index, frequency] of [880, 660, 880].entries()) {
    const start = speaker.currentTime + 0.22 * index;
    const tone = new OscillatorNode(speaker, { frequency, type: "triangle" });
    const volume = new GainNode(speaker);
    volume.gain.setValueAtTime(0.6, start).exponentialRampToValueAtTime(0.01, start + 0.2);
    tone.connect(volume).connect(speaker.destination);
    tone.start(start);
    tone.stop(start + 0.2);
  }
}

for (const type of ["click", "touchend", "keydown", "visibilitychange"])
  document.addEventListener(type, startSpeaker, true);
startSpeaker();
