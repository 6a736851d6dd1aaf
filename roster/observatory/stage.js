// The picture: one bubble per agent, and a ring for each committee on show.

import { around, layOut, seatOn } from "./layout.js";
import { Overlay } from "./overlay.js";
import { HUE_OF, Painter } from "./paint.js";

const TAU = 2 * Math.PI;
const EASE_MS = 260;
const FADE_MS = 700;
const RIPPLE_MS = 1400;
const MOTES_SHOWN = 60;
const ACTIVATION_MAX = 10;

/** What each seat has done, and the outcome, in the lines shown so far. */
function digest({ committee, shown }) {
  const acts = new Map(committee.seats.map((name) => [name, {}]));
  for (const line of shown) if (line.agent) acts.get(line.agent)[line.act] = line;
  return { committee, acts, last: shown.at(-1), outcome: shown.at(-1)?.outcome };
}

/** After a question each seat keeps its stance. Otherwise all take the outcome's colour. */
function tintOf({ vote }, outcome) {
  if (outcome === "void") return [0, 0];
  if (outcome && outcome !== "answered" && vote) return [HUE_OF[outcome], 70];
  if (!vote) return null;
  return [vote.stance > 0 ? HUE_OF.graduated : HUE_OF.abandoned, vote.stance ? 70 : 0];
}

export class Stage {
  #bubbles = new Map();
  #rings = [];
  #frame = 0;
  #drawnAt = 0;

  constructor(element) {
    this.element = element;
    this.painter = new Painter(element.appendChild(document.createElement("canvas")));
    this.overlay = new Overlay(element);
    new ResizeObserver(() => this.#arrange()).observe(element);
    matchMedia("(forced-colors: active)").addEventListener("change", () => this.#arrange());
  }

  show(view) {
    this.state = view;
    this.sittings = view.sittings.map((committee) => ({ ballot: committee.ballot, committee, shown: committee.lines }));
    this.#arrange();
  }

  #arrange() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!this.state || !width) return;
    this.painter.resize(width, height);
    this.layout = layOut(width, height, this.state.agents, Object.entries(this.state.words.kinds));
    const earlier = this.#bubbles;
    this.#bubbles = new Map();
    for (const [name, home] of this.layout.homes) {
      const born = { ...home, radius: 0, alpha: 0, shimmer: 0, phase: this.#bubbles.size * 2.399, tints: [] };
      this.#bubbles.set(name, Object.assign(earlier.get(name) ?? born, this.state.agents[name], { name, home }));
    }
    this.#direct();
  }

  /** Gives every bubble its goal. The frames that follow only ease toward them. */
  #direct() {
    if (!this.layout) return;
    const now = performance.now();
    const earlier = this.#rings;
    this.#rings = this.sittings.slice(0, this.layout.rings.length).map((sitting, index) => {
      const ring = earlier.find((each) => each.sitting.ballot === sitting.ballot) ?? { sitting, drawn: 0, lit: 0 };
      const [before, digested] = [ring.last, digest(sitting)];
      if (digested.last?.agent && digested.last.at !== before?.at) ring.movedAt = now;
      return Object.assign(ring, this.layout.rings[index], digested, { sitting });
    });
    const [main] = this.#rings;
    const deliberating = main && !main.outcome;
    for (const bubble of this.#bubbles.values()) {
      const radius = this.layout.bubbleRadius * Math.sqrt(bubble.sizePercent / 100);
      const activation = deliberating ? (main.committee.activation[bubble.name] ?? 0) / ACTIVATION_MAX : 0;
      const alpha = deliberating ? 0.3 + 0.7 * activation : 0.8;
      bubble.goal = { ...bubble.home, radius, alpha, shimmer: activation };
      bubble.seat = null;
    }
    for (const ring of this.#rings) this.#seat(ring);
    this.overlay.show(main, this.state.words);
    this.#frame ||= requestAnimationFrame((time) => this.#draw(time));
  }

  #seat(ring) {
    // Whoever paid to speak stands outside the ring, between two seats, until the verdict.
    const { length } = ring.committee.seats;
    const beside = seatOn(ring, Math.floor(length / 2) + 0.5, length);
    const spoke = ring.main && !ring.outcome && ring.sitting.shown.some((line) => line.act === "aside");
    const radius = beside.radius * 0.7;
    ring.visitor = spoke && { ...around(ring, beside.angle, ring.radius + 3 * radius), angle: beside.angle, radius };
    ring.committee.seats.forEach((name, place, seats) => {
      const bubble = this.#bubbles.get(name);
      if (!bubble) return;
      const seat = seatOn(ring, place, seats.length);
      const acts = ring.acts.get(name);
      const radius = seat.radius * Math.sqrt(bubble.sizePercent / 100);
      bubble.seat = { ...seat, ring, acts, tint: tintOf(acts, ring.outcome) };
      bubble.goal = { x: seat.x, y: seat.y, radius, alpha: acts.blocked ? 0.3 : 1, shimmer: 0 };
    });
  }

  #draw(time) {
    const still = this.state.still;
    const elapsed = still ? Infinity : Math.min(time - this.#drawnAt, 100);
    const [ease, fade] = [EASE_MS, FADE_MS].map((ms) => 1 - Math.exp(-elapsed / ms));
    const clock = still ? 0 : time / 1000;
    this.#drawnAt = time;
    this.painter.clear();
    if (!this.layout.narrow || !this.#rings.length) {
      const rems = this.layout.narrow ? 0.56 : 0.68;
      for (const each of this.layout.labels) {
        this.painter.label(each.label.toUpperCase(), each, { rems });
      }
    }
    this.#drawPool(clock);
    for (const ring of this.#rings) this.#drawRing(ring, fade);
    const seated = [];
    for (const bubble of this.#bubbles.values()) {
      for (const [name, goal] of Object.entries(bubble.goal)) bubble[name] += (goal - bubble[name]) * ease;
      if (bubble.seat) seated.push(bubble);
      else this.#drawBubble(bubble, clock, fade);
    }
    for (const bubble of seated) this.#drawBubble(bubble, clock, fade);
    for (const bubble of seated) this.#drawSeat(bubble, still ? Infinity : time);
    this.#frame = still ? 0 : requestAnimationFrame((next) => this.#draw(next));
  }

  /** One mote for each thought that waits, circling inside the ring. */
  #drawPool(clock) {
    const [ring] = this.layout.rings;
    if (!this.#rings.length) this.painter.circle(ring, ring.radius, this.painter.colours.edge, 0.35);
    for (let mote = 0; mote < Math.min(this.state.waiting, MOTES_SHOWN); mote++) {
      const at = around(ring, mote * 2.399 + clock * (0.1 + (mote % 5) * 0.015), ring.radius * (0.74 + (mote % 4) * 0.025));
      this.painter.bubble(at, this.layout.side / 260, 0, 0.7, 0);
    }
  }

  #drawRing(ring, fade) {
    const { painter } = this;
    ring.drawn += (1 - ring.drawn) * Math.min(2 * fade, 1);
    painter.circle(ring, ring.radius, painter.colours.edge, 0.8, 1, ring.drawn);
    if (ring.visitor) {
      const { x, y, radius } = ring.visitor;
      painter.bubble(ring.visitor, radius, 0, 0.85, 0);
      painter.label(this.state.words.visitor, { x, y: y + radius + painter.rem * 0.75 }, { rems: 0.72 });
    }
    if (!ring.outcome) return;
    ring.lit += (1 - ring.lit) * fade;
    if (ring.outcome in HUE_OF) painter.halo(ring, ring.radius, HUE_OF[ring.outcome], ring.lit);
    painter.circle(ring, ring.radius, painter.ours(`--${ring.outcome}`), ring.lit, ring.main ? 2.5 : 1.5);
  }

  #drawBubble(bubble, clock, fade) {
    const { phase, shimmer, seat } = bubble;
    const breath = Math.sin(clock * (0.9 + (phase % 1) * 0.5) + phase);
    const flicker = shimmer * Math.sin(clock * (4 + (phase % 2)) + phase * 3);
    const radius = bubble.radius * (1 + 0.07 * breath + 0.1 * flicker);
    const at = seat ? bubble : around(bubble, clock * 0.35 + phase, bubble.radius * 0.2);
    this.painter.bubble(at, radius, bubble.hue, bubble.alpha * (1 - 0.12 * (shimmer - flicker)));
    // Each new tint fades in over the last, and all fade out when the seat is left.
    const wanted = seat?.tint?.join();
    if (wanted && bubble.tints.at(-1)?.key !== wanted) bubble.tints.push({ key: wanted, tint: seat.tint, alpha: 0 });
    for (const layer of bubble.tints) {
      layer.alpha += ((wanted ? 1 : 0) - layer.alpha) * Math.min(2 * fade, 1);
      this.painter.bubble(at, radius, layer.tint[0], layer.alpha * bubble.alpha, layer.tint[1]);
    }
    if (!wanted && bubble.tints.at(-1)?.alpha < 0.02) bubble.tints = [];
  }

  #drawSeat(bubble, time) {
    const { painter } = this;
    const { ring, acts, angle } = bubble.seat;
    const ripple = (time - ring.movedAt) / RIPPLE_MS;
    if (ring.last?.agent === bubble.name && ripple >= 0 && ripple < 1) {
      painter.circle(bubble, bubble.radius * (1.1 + ripple * 1.3), `hsl(${bubble.hue} 80% 75%)`, 1 - ripple, 1.5);
    }
    if (!ring.main) return acts.sealed && !acts.vote && painter.badge(bubble, bubble.radius * 1.2);
    const size = Math.max(bubble.radius * 0.85, painter.rem * 0.9);
    const { narrow } = this.layout;
    const inside = around(bubble, angle + TAU / 2, bubble.radius + (narrow ? 0 : size * 0.45));
    if (acts.vote) painter.badge(inside, size, acts.vote.mark);
    else if (acts.sealed) painter.badge(inside, size * 0.8);
    else if (acts.blocked) painter.badge(inside, size * 0.8, "×");
    if (narrow && ring.committee.seats.length > 5 && ring.last?.agent !== bubble.name) return;
    const above = Math.sin(angle) < -0.01;
    painter.label(
      bubble.name,
      { x: bubble.x + Math.cos(angle) * bubble.radius * 1.6, y: bubble.y + (above ? -1 : 1) * (bubble.radius + painter.rem * 0.75) },
      { rems: narrow ? 0.66 : 0.82, font: "sans", colour: `hsl(${bubble.hue} 85% 80%)` },
    );
  }

  /** The committee whose small ring lies at that point. */
  sittingAt({ x, y }) {
    return this.#rings.find((ring) => !ring.main && Math.hypot(ring.x - x, ring.y - y) < ring.radius * 0.75)?.sitting;
  }

  #agentAt({ x, y }) {
    const gap = (bubble) => Math.hypot(bubble.x - x, bubble.y - y) - bubble.radius;
    const [nearest] = [...this.#bubbles.values()].sort((a, b) => gap(a) - gap(b));
    return nearest && gap(nearest) < 4 ? nearest : null;
  }
}
