// The whole mind: every agent that is not seated, lit by how much it cares about the thought.

import { beyondRim, layOutDome } from "./dome-layout.js";
import { DomePainter } from "./dome-paint.js";
import { add, boxOf, frame, write } from "./text.js";

const ACTIVATION_MAX = 10;
const LABELS_FROM_REM = 40;
const FLATTEST = 2.4;
const EASE_MS = 380;

const touch = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

export class Dome {
  #dots = new Map();
  #scene = {};
  #arrangedFor;
  #request = 0;
  #drawnAt = 0;

  constructor(element, host) {
    this.element = element;
    this.canvas = element.appendChild(document.createElement("canvas"));
    this.painter = new DomePainter(this.canvas);
    this.labels = add(element, "kinds");
    this.legend = add(element, "caption legend", "label");
    this.pool = add(element, "caption pool");
    [this.waiting, this.waitingLabel] = [add(this.pool, "", "label"), add(this.pool, "", "label")];
    this.canvas.onpointermove = this.canvas.onpointerdown = (event) => this.#point(this.#dotAt(event));
    this.canvas.onpointerleave = (event) => event.pointerType === "touch" || this.#point(undefined);
    // The dots are too small for a finger, which only names them.
    this.canvas.onclick = (event) => event.pointerType !== "touch" && this.#scene.pointed && host.openAgent(this.#scene.pointed.name);
  }

  show(view, sitting) {
    Object.assign(this, { view, sitting });
    this.#arrange();
    const now = performance.now();
    const scene = this.#scene;
    if (scene.ballot !== sitting?.ballot) Object.assign(scene, { ballot: sitting?.ballot, beganAt: now });
    if (scene.outcome !== sitting?.outcome) Object.assign(scene, { outcome: sitting?.outcome, endedAt: now });
    Object.assign(scene, { waiting: view.waiting, still: view.still });
    const seated = new Set(sitting?.seats.map(({ name }) => name));
    // Against the keenest, so that it is plain who cares most even about a mild thought.
    const keenest = Math.max(...Object.values(sitting?.activation ?? {}), ACTIVATION_MAX / 2);
    for (const dot of this.#dots.values()) {
      dot.seated = seated.has(dot.name);
      dot.cares = (sitting?.activation[dot.name] ?? 0) / keenest;
    }
    this.pool.hidden = !view.waiting;
    write(this.waiting, String(view.waiting));
    write(this.waitingLabel, view.words.waiting);
    this.painter.readColours(scene.outcome);
    this.#point(this.#dots.get(scene.pointed?.name));
  }

  /** In the frame's pixels. */
  homeOf(name) {
    const [dot, { x, y }] = [this.#dots.get(name), boxOf(this.canvas)];
    return dot && { x: x + dot.x, y: y + dot.y, radius: dot.radius };
  }

  tap() {
    const { x, y } = boxOf(this.canvas);
    return [...this.#dots.values()]
      .filter(({ seated }) => !seated)
      .map(({ name, radius, sizePercent, ...dot }) => ({
        kind: "agent",
        agent: name,
        sizePercent,
        box: { x: x + dot.x - radius, y: y + dot.y - radius, width: 2 * radius, height: 2 * radius },
      }));
  }

  #arrange() {
    const { agents, words } = this.view;
    const [{ clientWidth: width, clientHeight: height }, rem] = [this.element, frame.rem];
    const key = JSON.stringify([width, height, rem, agents]);
    if (key === this.#arrangedFor) return;
    this.#arrangedFor = key;
    const labelled = width >= LABELS_FROM_REM * rem;
    const centre = { x: width / 2, y: height - 1.9 * rem };
    const widest = width / 2 - (labelled ? 6 : 0.2) * rem;
    const up = Math.max(Math.min(centre.y - (labelled ? 1.6 : 0.3) * rem, widest), 1);
    const shape = { centre, up, across: Math.min(widest, up * FLATTEST) };
    const kinds = Map.groupBy(Object.keys(agents), (name) => agents[name].kind);
    const order = Object.keys(words.kinds).filter((kind) => kinds.has(kind));
    const { homes, wedges, pitch } = layOutDome(shape, order.map((kind) => kinds.get(kind)));
    const largest = Math.max(...Object.values(agents).map(({ sizePercent }) => sizePercent));
    const unit = Math.min(pitch * (largest > 130 ? 0.44 : 0.35), rem) / Math.sqrt(largest);
    const earlier = this.#dots;
    this.#dots = new Map();
    for (const home of homes) {
      const agent = agents[home.name];
      const lit = earlier.get(home.name)?.lit ?? 0;
      this.#dots.set(home.name, { ...agent, ...home, lit, radius: unit * Math.sqrt(agent.sizePercent) });
    }
    Object.assign(this.#scene, shape, { rem, dots: [...this.#dots.values()] });
    // Resizing wipes the canvas, so it must be drawn again at once.
    this.painter.resize(width, height);
    this.#request = cancelAnimationFrame(this.#request);
    this.labels.replaceChildren();
    if (labelled) this.#label(shape, wedges, order.map((kind) => words.kinds[kind]));
  }

  /** A label with no room of its own is left out. */
  #label(shape, wedges, texts) {
    const taken = [];
    wedges.forEach((wedge, index) => {
      const label = add(this.labels, "kind", "label");
      write(label, texts[index]);
      const box = beyondRim(shape, wedge, boxOf(label), 0.35 * frame.rem);
      const inside = box.x >= 0 && box.x + box.width <= this.element.clientWidth && box.y >= 0 && box.y + box.height <= shape.centre.y;
      if (!inside || taken.some((other) => touch(box, other))) return label.remove();
      taken.push(box);
      label.style.translate = `${Math.round(box.x)}px ${Math.round(box.y)}px`;
    });
  }

  #dotAt({ offsetX: x, offsetY: y }) {
    return this.#scene.dots?.find((dot) => Math.hypot(dot.x - x, dot.y - y) < dot.radius * 1.3 + 2);
  }

  /** The agent under the pointer is named in the legend's place, where the name can cover nothing. */
  #point(dot) {
    if (!this.view) return;
    this.#scene.pointed = dot;
    this.canvas.style.cursor = dot ? "pointer" : "";
    this.legend.classList.toggle("naming", Boolean(dot));
    write(this.legend, dot?.name ?? this.view.words[this.sitting ? "caring" : "agents"]);
    if (this.#request && !this.#scene.still) return;
    cancelAnimationFrame(this.#request);
    this.#draw(performance.now());
  }

  #draw(time) {
    const scene = this.#scene;
    const ease = scene.still ? 1 : 1 - Math.exp(-Math.max(time - this.#drawnAt, 0) / EASE_MS);
    this.#drawnAt = time;
    for (const dot of scene.dots) dot.lit += (dot.cares - dot.lit) * ease;
    this.painter.paint(scene, time);
    this.#request = scene.still ? 0 : requestAnimationFrame((next) => this.#draw(next));
  }
}
