// The live text view: the debate as it is shown, and the thoughts that moved last.

import { make, makeLine, quoteInto, slot } from "./parts.js";
import { onSite } from "./site.js";

const RECENT_SHOWN = 8;
const NEAR_THE_END_PX = 80;
const LONGEST_HOLD_MS = 30_000;

const debate = document.getElementById("debate");
const recent = document.getElementById("recent");
const articles = new WeakMap();
// What each part was made from, so that a redaction is noticed.
const madeFrom = new WeakMap();
let holding, newest;
const whileEmpty = [...debate.querySelectorAll(":scope > .fact")];

function linked(part, id, text) {
  const element = make(part);
  element.querySelector("a").href = onSite(`/t/${id}`);
  element.dataset.id = id;
  quoteInto(slot(element, "text"), text);
  return element;
}

export const clearDebate = () => debate.replaceChildren(...whileEmpty);

export function showDebate(sittings, agents) {
  if (!sittings.length) return;
  if (articles.get(sittings[0]) !== debate.firstElementChild) {
    for (const sitting of sittings.filter((each) => !articles.has(each))) {
      articles.set(sitting, linked("committee", sitting.committee.thought, sitting.committee.text));
    }
    const focused = debate.contains(document.activeElement);
    debate.replaceChildren(...sittings.map((sitting) => articles.get(sitting)));
    debate.scrollTop = 0;
    if (focused) debate.focus({ preventScroll: true });
  }
  const first = articles.get(sittings[0]);
  const hiddenPx = () => first.offsetTop + first.offsetHeight - debate.clientHeight - debate.scrollTop;
  // A reader who has scrolled away is left where they are.
  const following = hiddenPx() < NEAR_THE_END_PX && (!debate.scrollTop || hiddenPx() > -NEAR_THE_END_PX);
  for (const sitting of sittings) {
    const article = articles.get(sitting);
    const list = article.querySelector("ol");
    if (sitting.committee.text === undefined) quoteInto(slot(article, "text"), undefined);
    sitting.shown.forEach((line, index) => {
      const old = list.children[index];
      if (old && madeFrom.get(old) === line.said) return;
      const item = makeLine(line, agents);
      madeFrom.set(item, line.said);
      if (old) old.replaceWith(item);
      else list.append(item);
    });
  }
  if (following) debate.scrollTop += Math.max(hiddenPx() + 2, 0);
}

export function showRecent(thoughts) {
  newest = thoughts;
  if (!recent.matches(":hover, :focus-within")) return listRecent();
  // Rows must not move from under a pointer or the keyboard, but words that have gone must go.
  for (const row of recent.children) {
    const id = row.dataset.id;
    if (id in thoughts && !thoughts[id].text) quoteInto(slot(row, "text"), undefined);
  }
  holding ??= setTimeout(listRecent, LONGEST_HOLD_MS);
}

function listRecent() {
  holding = clearTimeout(holding);
  const thoughts = newest;
  const focused = recent.contains(document.activeElement) && document.activeElement.href;
  const latest = Object.entries(thoughts)
    .filter(([, thought]) => thought.text)
    .sort(([, a], [, b]) => b.seq - a.seq)
    .slice(0, RECENT_SHOWN);
  recent.replaceChildren(
    ...latest.map(([id, thought]) => {
      const row = linked("recent", id, thought.text);
      slot(row, "label").textContent = thought.label;
      slot(row, "label").classList.add(thought.stage);
      return row;
    }),
  );
  const links = [...recent.querySelectorAll("a")];
  if (focused) (links.find(({ href }) => href === focused) ?? links[0])?.focus({ preventScroll: true });
}
