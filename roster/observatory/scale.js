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
    const winner = { graduated: "for", abandoned: "against" }[sitting.outcome];
    for (const side of SIDES) {
      const { pan, tally, count, label } = this[side];
      place(pan, layout[side]);
      place(tally, { ...layout[side], height: 0 });
      for (const part of [pan, tally]) part.classList.toggle("won", side === winner);
      write(count, String(sitting.count(side)));
      write(label, sitting.kind === "question" ? words.answers[side] : words[side]);
    }
  }
}
