// The scale: against on the left and for on the right. It tips by the mean stance, as the verdict does.

import { add, place, write } from "./text.js";

const SIDES = ["against", "for"];

export class Scale {
  constructor(parent) {
    this.element = add(parent, "scale");
    this.beam = add(this.element, "beam");
    this.pivot = add(this.element, "pivot");
    for (const side of SIDES) {
      const [pan, tally] = [add(this.element, `pan ${side}`), add(this.element, `tally ${side}`)];
      this[side] = { pan, tally, count: add(tally, "count", "label"), label: add(tally, "side", "label") };
    }
  }

  show(layout, sitting, words) {
    this.element.hidden = !layout;
    if (!layout) return;
    const { arm, tilt, panY } = layout;
    this.element.style.setProperty("--pan-y", `${panY}px`);
    this.element.style.setProperty("--arm", `${arm}px`);
    this.beam.style.transform = `skewY(${Math.atan(tilt / arm)}rad)`;
    const loser = { graduated: "against", abandoned: "for" }[sitting.outcome];
    for (const side of SIDES) {
      const { pan, tally, count, label } = this[side];
      place(pan, layout.pans[side]);
      place(tally, layout.tallies[side]);
      for (const part of [pan, tally]) part.classList.toggle("lost", side === loser);
      write(count, String(sitting.count(side)));
      write(label, words[side]);
    }
  }
}
