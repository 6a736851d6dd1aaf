// The words that lie over the picture. They are page text, so they wrap, and stay text.

import { around } from "./layout.js";
import { makeLine, quoteInto, slot, wording } from "./parts.js";
import { onSite } from "./site.js";

const EDGE_PX = 12;

const within = (value, low, high) => Math.max(low, Math.min(value, high));

export class Overlay {
  constructor(scene, agentAt) {
    this.scene = scene;
    [this.centre, this.balloon, this.tip] = ["centre", "balloon", "tip"].map((id) => document.getElementById(id));
    const canvas = scene.querySelector("canvas");
    const pointedAt = (event) => agentAt({ x: event.offsetX, y: event.offsetY });
    canvas.addEventListener("pointermove", (event) => this.#name(pointedAt(event), canvas));
    canvas.addEventListener("pointerleave", () => this.#name(null, canvas));
    // A finger that only meant to scroll must not leave the page. /agents lists the same links.
    canvas.addEventListener("click", (event) => {
      const agent = pointedAt(event);
      if (event.pointerType === "touch") this.#name(agent, canvas);
      else if (agent && document.getElementById("marker").hidden) location.assign(onSite(`/agents/${agent.name}`));
    });
  }

  show(ring, agents, seatOf) {
    this.centre.hidden = !ring;
    if (ring) this.#showIdea(ring);
    const line = ring?.last?.said ? ring.last : null;
    const key = line && `${ring.sitting.ballot} ${ring.sitting.shown.length}`;
    if (key !== this.spoken) this.balloon.replaceChildren(...(line ? makeLine(line, agents).children : []));
    this.spoken = key;
    const seat = line && (line.agent ? seatOf(line.agent) : ring.visitor);
    if (seat) this.#placeBalloon(seat);
  }

  #showIdea({ x, y, radius, committee, outcome }) {
    const side = radius * 1.25;
    const size = radius / ((committee.text?.length ?? 0) > 60 ? 10 : 7.5);
    Object.assign(this.centre.style, {
      width: `${side}px`,
      height: `${side}px`,
      translate: `${x - side / 2}px ${y - side / 2}px`,
      fontSize: `${Math.max(size, 11)}px`,
    });
    quoteInto(slot(this.centre, "text"), committee.text);
    const tag = slot(this.centre, "outcome");
    Object.assign(tag, { hidden: !outcome, className: `tag ${outcome}`, textContent: wording("outcomes")[outcome] ?? "" });
  }

  /** Beyond the seat and its name, on the side away from the ring. */
  #placeBalloon(seat) {
    const { offsetWidth: width, offsetHeight: height } = this.balloon;
    const below = Math.sin(seat.angle) >= -0.01;
    const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
    const x = around(seat, seat.angle, width / 2).x - width / 2;
    const y = below ? seat.y + seat.radius + rem * 1.5 : seat.y - seat.radius - rem * 1.5 - height;
    this.#move(this.balloon, x, y);
  }

  #name(agent, canvas) {
    this.tip.hidden = !agent;
    canvas.style.cursor = agent ? "pointer" : "";
    if (!agent) return;
    this.tip.textContent = agent.name;
    this.#move(this.tip, agent.x - this.tip.offsetWidth / 2, agent.y - agent.radius - this.tip.offsetHeight - 6);
  }

  #move(element, x, y) {
    const left = within(x, EDGE_PX, this.scene.clientWidth - element.offsetWidth - EDGE_PX);
    const top = within(y, 0, this.scene.clientHeight - element.offsetHeight);
    element.style.translate = `${left}px ${top}px`;
  }
}
