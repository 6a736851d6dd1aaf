// The committees that sit beside the main one. A click on one brings it to the centre.

import { add, frame, write } from "./text.js";

const NARROWEST_REM = 11;

export class Others {
  #cards = [];

  constructor(element, host) {
    Object.assign(this, { element, host });
  }

  show(sittings, words) {
    this.element.hidden = !sittings.length;
    const shown = sittings.slice(0, Math.floor(this.element.clientWidth / (NARROWEST_REM * frame.rem)));
    while (this.#cards.length > shown.length) this.#cards.pop().card.remove();
    while (this.#cards.length < shown.length) this.#cards.push(this.#newCard());
    shown.forEach(({ ballot, text, outcome, seats }, index) => {
      const { card, thought, ending, pips } = this.#cards[index];
      card.onclick = () => this.host.turnTo(ballot);
      card.style.setProperty("--outcome", `var(--${outcome ?? "dim"})`);
      write(ending, words.outcomes[outcome] ?? words.sitting, { room: shown.length });
      write(thought, text ?? words.withheld, { quotes: text && words.quotes, room: shown.length });
      pips.replaceChildren();
      for (const { state } of seats) add(pips, `pip ${state}`);
    });
  }

  #newCard() {
    const card = add(this.element, "other");
    return { card, thought: add(card, "words", "label"), ending: add(card, "ending", "label"), pips: add(card, "pips") };
  }
}
