// Plays a recording at its recorded times. It comes in parts, each a state and the patches after it.

import { merged } from "./feed.js";
import { onSite } from "./site.js";

const STEP_MS = 50;
const HELD_AT_THE_END_MS = 12_000;

export class Player {
  paused = false;
  #atMs = 0;
  #part;
  #played = 0;
  #state;
  #request = 0;
  #timer;

  /** `onState` is told whether the state follows from the last one, or was jumped to. */
  constructor({ speed, loop = false, onState, onTime = () => {} }) {
    Object.assign(this, { speed, loop, onState, onTime });
  }

  async seek(atMs, { jumped = true } = {}) {
    this.stop();
    const request = this.#request;
    const part = await fetch(onSite(`/recording.json?at=${Math.round(atMs)}`)).then((reply) => reply.json());
    if (request !== this.#request) return;
    [this.#part, this.#played, this.#state, this.#atMs] = [part, 0, merged({}, part.state), atMs];
    this.#catchUp();
    this.onState(this.#state, jumped);
    this.#step(performance.now());
  }

  stop() {
    clearTimeout(this.#timer);
    this.#request++;
  }

  #catchUp() {
    const { frames } = this.#part;
    const before = this.#played;
    while (this.#played < frames.length && frames[this.#played][0] <= this.#atMs) {
      this.#state = merged(this.#state, frames[this.#played++][1]);
    }
    return this.#played > before;
  }

  #step(last) {
    const now = performance.now();
    const { lengthMs, nextMs, began } = this.#part;
    if (!this.paused) this.#atMs += (now - last) * this.speed;
    if (this.#catchUp()) this.onState(this.#state, false);
    this.onTime({ atMs: Math.min(this.#atMs, lengthMs), lengthMs, began: Date.parse(began) });
    if (nextMs !== null && this.#atMs >= nextMs) return this.seek(this.#atMs, { jumped: false });
    if (this.loop && this.#atMs > lengthMs + HELD_AT_THE_END_MS * this.speed) return this.seek(0);
    this.#timer = setTimeout(() => this.#step(now), STEP_MS);
  }
}

export function addControls(player, { onPause, onResume }) {
  const [pause, seek, clock] = ["pause", "seek", "clock"].map((id) => document.getElementById(id));
  let dragging = false;
  pause.addEventListener("click", () => {
    player.paused = !player.paused;
    pause.textContent = player.paused ? "Play" : "Pause";
    (player.paused ? onPause : onResume)();
  });
  seek.addEventListener("input", () => (dragging = true));
  seek.addEventListener("change", () => player.seek(seek.valueAsNumber).finally(() => (dragging = false)));
  player.onTime = ({ atMs, lengthMs, began }) => {
    seek.max = Math.ceil(lengthMs / 1000) * 1000;
    if (!dragging) seek.value = atMs;
    clock.textContent = seek.ariaValueText = `${new Date(began + atMs).toISOString().slice(0, 19).replace("T", " ")} UTC`;
  };
}
