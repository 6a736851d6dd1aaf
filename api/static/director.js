// Decides which of a committee's lines are on show. It changes their pace, never their order.

const BEAT_MS = { seated: 0, remark: 1300, aside: 1300, pass: 400, sealed: 300, blocked: 300, verdict: 1400 };
const ALL_REMARKS_MS = 6500;
const ASIDE_HELD_MS = 2500;
const BEFORE_REVEAL_MS = 1000;
const REVEAL_MS = { shortest: 2500, longest: 7000 };
const VERDICT_HELD_MS = 3500;

const linesOf = (committee) => Object.values(committee.lines);
const hasEnded = (lines) => lines.at(-1)?.act === "verdict";

/** Votes keep the rhythm in which they were cast, stretched or squeezed to be watchable. */
function gapBefore(lines, index) {
  const { act, at } = lines[index];
  if (lines[index - 1]?.act === "aside") return ASIDE_HELD_MS;
  const alike = lines.filter((line) => line.act === act);
  if (act === "remark") return Math.min(BEAT_MS.remark, ALL_REMARKS_MS / alike.length);
  if (act !== "vote") return BEAT_MS[act];
  if (lines[index - 1].act !== "vote") return BEFORE_REVEAL_MS;
  const took = Date.parse(alike.at(-1).at) - Date.parse(alike[0].at);
  const share = took ? (Date.parse(at) - Date.parse(lines[index - 1].at)) / took : 1 / alike.length;
  return share * Math.min(Math.max(took, REVEAL_MS.shortest), REVEAL_MS.longest);
}

export class Director {
  /** The committees on stage: `{ballot, committee, shown}`, where `shown` is a list of lines. */
  sittings = [];
  replaying = false;
  #tick = -1;
  #waiting = new Map();
  #current = new Set();
  #timer;

  /** `isOwn` picks out the viewer's thoughts, which are never skipped. */
  constructor({ onChange, isOwn, isStill, speed = 1 }) {
    Object.assign(this, { onChange, isOwn, isStill, speed });
  }

  take(state) {
    const entries = Object.entries(state.committees);
    this.#current = new Set(Object.keys(state.committees));
    for (const [ballot, committee] of entries) {
      const sitting = this.sittings.find((each) => each.ballot === ballot);
      // A line that is on show changes if it is redacted.
      if (sitting) Object.assign(sitting, { committee, shown: linesOf(committee).slice(0, sitting.shown.length) });
      else if (committee.tick > this.#tick) this.#waiting.set(ballot, committee);
    }
    if (this.#tick < 0) {
      this.#tick = 0;
      const ended = entries.find(([, committee]) => hasEnded(linesOf(committee)));
      if (ended && !this.isStill()) this.#raiseCurtain(ended[1].tick, { replay: true });
    }
    this.#advance();
  }

  /** Whether the thought has a verdict that has not been shown yet. */
  keepsVerdictBack(thought) {
    const own = (committee) => committee.thought === thought && hasEnded(linesOf(committee));
    const playing = this.sittings.filter(({ shown }) => !this.replaying && !hasEnded(shown));
    return [...playing.map(({ committee }) => committee), ...this.#waiting.values()].some(own);
  }

  /** Brings another committee to the centre: the one given, or else the next. */
  turnTo(sitting = this.sittings[1]) {
    const place = Math.max(this.sittings.indexOf(sitting), 0);
    this.sittings = [...this.sittings.slice(place), ...this.sittings.slice(0, place)];
    this.onChange();
  }

  skipReplay() {
    if (this.replaying) this.catchUp();
  }

  /** Until it next takes a state. */
  stop() {
    clearTimeout(this.#timer);
  }

  /** Shows at once all that has happened. */
  catchUp() {
    for (const sitting of this.sittings) {
      Object.assign(sitting, { shown: linesOf(sitting.committee), movedAt: -Infinity });
    }
    this.#advance();
  }

  #raiseCurtain(tick, { replay = false } = {}) {
    const now = performance.now();
    this.#tick = tick;
    this.replaying = replay;
    this.sittings = [...this.#waiting]
      .filter(([, committee]) => committee.tick === tick)
      .map(([ballot, committee]) => ({ ballot, committee, shown: [], movedAt: now }))
      .sort((a, b) => this.isOwn(b.committee.thought) - this.isOwn(a.committee.thought));
    for (const [ballot, committee] of this.#waiting) {
      if (committee.tick <= tick) this.#waiting.delete(ballot);
    }
  }

  #advance() {
    clearTimeout(this.#timer);
    const now = performance.now();
    const dues = this.sittings.map((sitting) => this.#play(sitting, now));
    if (dues.every((due) => due <= now)) {
      this.replaying = false;
      if (this.#waiting.size) {
        const waiting = [...this.#waiting.values()];
        const own = waiting.find((committee) => this.isOwn(committee.thought));
        this.#raiseCurtain(own?.tick ?? Math.max(...waiting.map((committee) => committee.tick)));
        return this.#advance();
      }
    }
    const next = Math.min(...dues.filter((due) => due > now));
    if (next < Infinity) this.#timer = setTimeout(() => this.#advance(), next - now);
    this.onChange();
  }

  /** Shows the lines that are due. Returns when there is more to do, or when it was done. */
  #play(sitting, now) {
    const lines = linesOf(sitting.committee);
    while (sitting.shown.length < lines.length) {
      const gap = this.isStill() ? 0 : gapBefore(lines, sitting.shown.length) / this.speed;
      if (sitting.movedAt + gap > now) return sitting.movedAt + gap;
      sitting.shown = lines.slice(0, sitting.shown.length + 1);
      sitting.movedAt = now;
    }
    if (hasEnded(lines)) return sitting.movedAt + VERDICT_HELD_MS / this.speed;
    // One that ended while we were cut off will never say so.
    return this.#current.has(sitting.ballot) ? Infinity : now;
  }
}
