// How an urgent row calls for somebody: a banner, and a sound for those who want one.

import { button } from "../lib/buttons.js";
import { h, redraw } from "../lib/dom.js";
import { t, tn } from "../lib/i18n.js";
import { land } from "../lib/steady.js";

const SETTING = "floorline.sound";

let speaker;

export const soundIsOn = () => localStorage.getItem(SETTING) === "on";

export function setSound(on) {
  localStorage.setItem(SETTING, on ? "on" : "off");
  chime();
}

/** A browser stays silent until the page has been touched. */
export const mayPlay = () => navigator.userActivation?.hasBeenActive ?? true;

export function chime() {
  if (!soundIsOn() || !mayPlay()) return;
  speaker ??= new AudioContext();
  speaker.resume();
  [880, 660, 880].forEach((frequency, index) => {
    const start = speaker.currentTime + 0.22 * index;
    const tone = new OscillatorNode(speaker, { frequency, type: "triangle" });
    const volume = new GainNode(speaker);
    volume.gain.setValueAtTime(0.6, start).exponentialRampToValueAtTime(0.01, start + 0.2);
    tone.connect(volume).connect(speaker.destination);
    tone.start(start);
    tone.stop(start + 0.2);
  });
}

export function callOut(howMany, show) {
  redraw(document.getElementById("urgent"), howMany, () => {
    const text = tn("{count} urgent item needs an answer", "{count} urgent items need an answer", howMany);
    return howMany > 0 && land(h(".banner.bad", h("p", text), button(t("Show"), show)));
  });
}
