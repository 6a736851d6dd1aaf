// The picture, from the top down: other committees, the dome of agents, the thought, and the floor.
// Each part keeps to its own cell of the grid in styles/base.css, which is why none covers another.

import { Dome } from "./dome.js";
import { Floor } from "./floor.js";
import { Others } from "./others.js";
import { summarise } from "./sitting.js";
import { add, measureFrame, tapTexts, write } from "./text.js";

export function start(root, host) {
  const picture = add(root, "picture");
  const others = new Others(add(picture, "others"), host);
  const dome = new Dome(add(picture, "dome"), host);
  const thought = add(add(picture, "thought"), "words", "thought");
  const floor = new Floor(add(picture, "floor"), host, (name) => dome.homeOf(name));
  let view;

  function draw() {
    if (!view || !picture.clientWidth) return;
    measureFrame();
    const [main, ...rest] = view.sittings.map(summarise);
    const { words } = view;
    picture.classList.toggle("still", view.still);
    picture.dataset.phase = main?.phase ?? "idle";
    picture.style.setProperty("--outcome", `var(--${main?.outcome ?? "ink"})`);
    others.show(rest, words);
    thought.classList.toggle("absent", main?.text === undefined);
    if (main?.text === undefined) write(thought, main ? words.withheld : words.idle);
    else write(thought, main.text, { quotes: words.quotes, shrink: true });
    dome.show(view, main);
    floor.show(view, main);
  }

  new ResizeObserver(draw).observe(picture);
  matchMedia("(forced-colors: active)").addEventListener("change", draw);
  return {
    show(next) {
      view = next;
      draw();
    },
    tap: () => [...dome.tap(), ...floor.tap(), ...tapTexts(picture)],
  };
}
