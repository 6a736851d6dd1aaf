// The one place on the floor for sentences: someone's words in a balloon, or a fact, or the verdict.

import { add, boxOf, place, write } from "./text.js";

export class Voice {
  #spoken;

  constructor(parent) {
    this.tail = add(parent, "tail");
    this.element = add(parent, "voice");
    this.balloon = add(this.element, "balloon");
    const signature = add(this.balloon, "signature");
    [this.speaker, this.verb] = [add(signature, "speaker", "name"), add(signature, "verb", "label")];
    this.said = add(this.balloon, "said", "speech");
    this.outcome = add(this.element, "outcome", "outcome");
    this.fact = add(this.element, "fact", "label");
  }

  /** `seat` is the cell of whoever is speaking. */
  show(area, sitting, view, seat) {
    const { phase, speech, outcome } = sitting;
    const speaking = phase === "talking" && speech;
    place(this.element, area);
    this.element.style.setProperty("--room", `${area.height}px`);
    this.balloon.hidden = !speaking;
    this.tail.hidden = !seat;
    this.outcome.hidden = !outcome;
    this.fact.hidden = Boolean(speaking) || phase === "revealing";
    write(this.outcome, view.words.outcomes[outcome] ?? "");
    write(this.fact, factOf(sitting, view.words), { room: area.height });
    if (speaking) this.#speak(area, speech, view, seat);
  }

  #speak(area, { act, agent, label, said }, { agents, words, still }, seat) {
    const { balloon, tail } = this;
    balloon.classList.toggle("aside", act === "aside");
    if (agent) balloon.dataset.agent = agent;
    else delete balloon.dataset.agent;
    for (const part of [balloon, tail]) part.style.setProperty("--hue", agents[agent]?.hue ?? 220);
    write(this.speaker, agent ?? words.visitor);
    write(this.verb, label, { room: agent });
    write(this.said, said ?? words.withheld, { quotes: said && words.quotes, shrink: true, room: area.height });
    // As nearly above the speaker as the floor's edges allow.
    const { width } = boxOf(balloon);
    const x = seat ? seat.x + seat.width / 2 : area.width / 2;
    balloon.style.left = `${Math.round(Math.max(0, Math.min(x - width / 2, area.width - width)))}px`;
    // A line to a seat in a later row would run through those in front, and point at the wrong one.
    tail.hidden = !seat || seat.row > 0;
    if (seat) place(tail, { x: x - 1, y: area.height, width: 2, height: seat.y - area.height });
    const spoken = [agent, said].join();
    if (spoken !== this.#spoken && !still) balloon.animate({ scale: [0.94, 1] }, { duration: 220, easing: "ease-out" });
    this.#spoken = spoken;
  }
}

function factOf({ phase, outcome, verdict, lines, count }, words) {
  if (phase === "sealing") return words.sealing;
  if (!outcome) return lines.at(-1)?.label ?? "";
  if (outcome === "void" || outcome === "answered") return verdict.label;
  return outcome === "abandoned" && count("for") > count("against") ? words.tooWeak : words.meanings[outcome];
}
