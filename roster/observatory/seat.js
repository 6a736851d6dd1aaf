// One seat: a body, with its vote's mark and its name. While it travels it shows no text.

import { add, boxOf, write } from "./text.js";

// The scale tips in the same time, in styles/scale.css.
const MOVE = { duration: 500, easing: "ease-in-out" };
const ARRIVAL_MS = 1100;
const TARGET_PX = 44;

export class Seat {
  #at;

  constructor(parent, name, onOpen) {
    this.element = add(parent, "seat");
    this.element.dataset.agent = name;
    this.element.onclick = onOpen;
    const place = add(this.element, "place");
    this.body = add(place, "body");
    this.mark = add(place, "mark", "stance");
    this.name = add(this.element, "name", "name");
  }

  show(look, cell, still) {
    const { element } = this;
    this.look = look;
    Object.assign(element.dataset, { state: look.state, pile: cell.pile });
    element.classList.toggle("speaking", look.speaking);
    element.classList.toggle("mark-inside", cell.markInside);
    element.classList.toggle("target", Math.min(cell.width, cell.height) >= TARGET_PX);
    for (const name of ["width", "height", "body", "line"]) element.style.setProperty(`--${name}`, `${cell[name]}px`);
    const numbers = { hue: look.hue, share: look.share, lines: cell.nameLines };
    for (const [name, number] of Object.entries(numbers)) element.style.setProperty(`--${name}`, number);
    this.name.hidden = !cell.nameLines;
    this.mark.hidden = !look.mark;
    write(this.name, look.name, { room: [cell.width, cell.nameLines] });
    write(this.mark, look.mark ?? "");
    this.#moveTo(cell, still);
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

  /** Each move is added to those under way, so seats that share a row stay in step. */
  #moveTo(cell, still) {
    const [from, to] = [this.#at, { x: Math.round(cell.x + cell.width / 2), y: Math.round(cell.y) }];
    to.row = [cell.pile, cell.row, cell.width, cell.height, cell.body].join();
    this.#at = to;
    this.element.style.translate = `${to.x}px ${to.y}px`;
    if (still) this.element.getAnimations({ subtree: true }).forEach((animation) => animation.cancel());
    if (still || !from) return;
    const transform = [`translate(${from.x - to.x}px, ${from.y - to.y}px)`, "translate(0)"];
    if (from.x !== to.x || from.y !== to.y) this.element.animate({ transform }, { ...MOVE, composite: "add" });
    if (from.row !== to.row) this.#travel(MOVE.duration);
  }

  /** It passes beneath the seats that are at rest. */
  #travel(ms) {
    this.element.animate({ zIndex: [1, 1] }, ms);
    for (const text of [this.mark, this.name]) text.animate({ opacity: [0, 1] }, { delay: ms, duration: 120, fill: "backwards" });
  }
}
