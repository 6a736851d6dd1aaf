// The committee: its seats, whoever is speaking, and the scale on which its votes are weighed.

import { layOutFloor } from "./floor-layout.js";
import { Scale } from "./scale.js";
import { Seat } from "./seat.js";
import { boxOf, frame } from "./text.js";
import { Voice } from "./voice.js";

const GATHERING_MS = 700;
const UNKNOWN_AGENT = { hue: 220, sizePercent: 100 };

export class Floor {
  #seats = new Map();
  #ballot;

  /** `homeOf(name)` gives an agent's place in the dome, from which it comes to its seat. */
  constructor(element, host, homeOf) {
    Object.assign(this, { element, host, homeOf });
    this.scale = new Scale(element);
    this.voice = new Voice(element);
  }

  show(view, sitting) {
    const { element } = this;
    element.hidden = !sitting;
    for (const [name, seat] of this.#seats) {
      if (sitting?.ballot === this.#ballot && sitting.seats.some((each) => each.name === name)) continue;
      seat.remove();
      this.#seats.delete(name);
    }
    this.#ballot = sitting?.ballot;
    if (!sitting) return;
    const agentOf = (name) => view.agents[name] ?? UNKNOWN_AGENT;
    const sizes = sitting.seats.map(({ name }) => agentOf(name).sizePercent);
    const shareOf = (sizePercent) => Math.sqrt(sizePercent / Math.max(...sizes));
    const area = { ...boxOf(element), rem: frame.rem };
    const layout = layOutFloor(area, sitting, shareOf(Math.min(...sizes)));
    const speaker = sitting.phase === "talking" ? sitting.speech?.agent : undefined;
    sitting.seats.forEach((facts, index) => {
      const { name } = facts;
      const agent = agentOf(name);
      const arriving = !this.#seats.has(name);
      if (arriving) this.#seats.set(name, new Seat(element, name, () => this.host.openAgent(name)));
      const seat = this.#seats.get(name);
      const look = { ...facts, ...agent, share: shareOf(agent.sizePercent), speaking: name === speaker };
      seat.show(look, layout.cells.get(name), view.still);
      const home = arriving && !view.still && this.homeOf(name);
      if (home) seat.arriveFrom(home, (GATHERING_MS * index) / sitting.seats.length);
    });
    this.scale.show(layout.scale, sitting, view.words);
    this.voice.show(layout.voice, sitting, view, layout.cells.get(speaker));
  }

  tap() {
    return [...this.#seats.values()].map((seat) => ({ ...seat.tap(), ballot: this.#ballot }));
  }
}
