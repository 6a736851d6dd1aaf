// Follows the live state: a snapshot, then numbered diffs. It reconnects and resumes by itself.

import { onSite } from "./site.js";

const LONGEST_RETRY_MS = 15_000;
const POLLS_BEFORE_ASKING_AGAIN = 60;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** RFC 7386. Whatever the patch leaves alone keeps its identity. */
export function merged(target, patch) {
  if (patch === null || typeof patch !== "object" || Array.isArray(patch)) return patch;
  // An agent may be named "constructor".
  const result = Object.assign(Object.create(null), target);
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) delete result[name];
    else result[name] = merged(result[name], value);
  }
  return result;
}

export async function follow({ onState, onConnection: tell }) {
  let stream, seq, state, mode;
  let failures = 0;

  // A relay stays connected while the mind is away, and must not be taken for live.
  function onConnection(now) {
    mode = now;
    tell(state?.world.outage && mode !== "lost" ? "outage" : mode);
  }

  function take(message) {
    const wasOut = Boolean(state?.world.outage);
    state = message.type === "snapshot" ? merged({}, message.state) : merged(state, message.patch);
    stream = message.stream ?? stream;
    seq = message.seq;
    onState(state);
    if (Boolean(state.world.outage) !== wasOut) onConnection(mode);
    // From now on the status line says it, and keeps it up to date.
    document.getElementById("outage")?.remove();
  }

  function listen() {
    const resume = stream ? `?stream=${stream}&after=${seq}` : "";
    const socket = new WebSocket(onSite(`/v1/live${resume}`).replace("http", "ws"));
    return new Promise((resolve) => {
      socket.onopen = () => onConnection("live");
      socket.onclose = () => resolve(null);
      socket.onmessage = ({ data }) => {
        const message = JSON.parse(data);
        if (message.type === "crowded") return resolve(message);
        if (message.type === "diff" && message.seq !== seq + 1) {
          stream = null;
          return socket.close();
        }
        failures = 0;
        take(message);
      };
    });
  }

  async function poll(path) {
    try {
      const snapshot = await (await fetch(onSite(path), { credentials: "omit" })).json();
      if (!snapshot.state) return false;
      const stale = snapshot.stream === stream && snapshot.seq <= seq;
      if (!stale) take(snapshot);
      return true;
    } catch {
      return false;
    }
  }

  for (;;) {
    const crowded = await listen();
    for (let polls = 0; crowded && polls < POLLS_BEFORE_ASKING_AGAIN; polls++) {
      onConnection((await poll(crowded.poll)) ? "crowded" : "lost");
      await pause(crowded.seconds * 1000);
    }
    if (!crowded) {
      // Some networks let no WebSocket through, and a snapshot now and then is better than none.
      onConnection(failures && (await poll("/v1/snapshot")) ? "polling" : "lost");
      await pause(Math.min(250 * 2 ** failures++, LONGEST_RETRY_MS) * (0.5 + Math.random()));
    }
  }
}
