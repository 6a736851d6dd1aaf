// One seat: a body, with its vote's mark and its name. While it travels it shows no text.

import { add, boxOf, write } from "./text.js";

// As long as a seat's move takes in styles/seats.css.
const MOVE_MS = 600;
const ARRIVAL_MS = 1100;
const TARGET_PX = 44;

export class Seat {
  #route;

  constructor(parent, name, onOpen) {
    this.element = add(parent, "seat");
    this.element.dataset.agent = name;
    this.element.onclick = onOpen;
    this.body = add(add(this.element, "place"), "body");
    this.mark = add(this.element, "mark", "stance");
    this.name = add(this.element, "name", "name");
  }

  show(look, at, cell, still) {
    const { element } = this;
    this.look = look;
    Object.assign(element.dataset, { state: look.state, pile: at.pile });
    element.classList.toggle("speaking", look.speaking);
    element.classList.toggle("mark-inside", cell.markInside);
    element.classList.toggle("target", Math.min(at.width, at.height) >= TARGET_PX);
    const lengths = { width: at.width, height: at.height, body: cell.body, line: cell.line };
    for (const [name, px] of Object.entries(lengths)) element.style.setProperty(`--${name}`, `${px}px`);
    const numbers = { hue: look.hue, share: look.share, lines: cell.nameLines };
    for (const [name, number] of Object.entries(numbers)) element.style.setProperty(`--${name}`, number);
    element.style.translate = `${Math.round(at.x + at.width / 2)}px ${Math.round(at.y)}px`;
    this.name.hidden = !cell.nameLines || at.pile === "queue";
    write(this.name, look.name, { room: [at.width, cell.nameLines] });
    write(this.mark, look.mark ?? "");

    // Seats that keep their row and their cell move together. Any other move could cross some text.
    const route = at.pile === "queue" ? at.pile : [at.pile, at.row, at.width, at.height, innerWidth].join();
    if (still) for (const animation of element.getAnimations({ subtree: true })) animation.cancel();
    else if (this.#route && route !== this.#route) this.#travel(MOVE_MS);
    this.#route = route;
  }

  arriveFrom(home, delay) {
    const { x, y, width } = boxOf(this.body);
    const [dx, dy] = [home.x - x - width / 2, home.y - y - width / 2];
    const from = { translate: `${dx}px ${dy}px`, scale: (2 * home.radius) / width };
    const lifted = { ...from, scale: Math.min(from.scale * 1.8, 1), offset: 0.25, easing: "cubic-bezier(0.5, 0, 0.2, 1)" };
    this.body.animate([from, lifted, { translate: "0 0", scale: 1 }], { duration: ARRIVAL_MS, delay, fill: "backwards" });
    this.#travel(delay + ARRIVAL_MS);
  }

  remove() {
    this.element.remove();
  }

  tap() {
    const { name, stance = null, sizePercent } = this.look;
    return { kind: "seat", agent: name, box: boxOf(this.body), stance, sizePercent };
  }

  /** It passes beneath the seats that are at rest. */
  #travel(duration) {
    this.element.animate({ zIndex: [1, 1] }, duration);
    for (const text of [this.mark, this.name]) text.animate({ opacity: [0, 0, 1], offset: [0, 0.85, 1] }, duration);
  }
}
