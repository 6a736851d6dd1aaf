// Asks "Which side won?" at most once on a page, and never again under a renderer once answered.

import { onRelay, onSite } from "./site.js";

// Neither value is ever sent, and each is the same in every browser that has it.
const ANSWERED = "answered-renderers";
const DECLINED = "declined-questions";
const RENDERERS_REMEMBERED = 20;
const BEFORE_ASKING_MS = 1500;
const LINGERS_MS = 12_000;
const THANKS_MS = 5000;
const SEEN_SHARE = 0.5;

const question = document.getElementById("question");
const answered = document.getElementById("answered");
let inView = false;
let rendererShown;
let onShow;
let asked;
let timer;

const answeredUnder = () => (localStorage.getItem(ANSWERED) ?? "").split(" ");

/** A browser that cannot remember its answer is not asked, since it would be asked for ever. */
function mayAsk(renderer) {
  try {
    return !localStorage.getItem(DECLINED) && !answeredUnder().includes(renderer);
  } catch {
    return false;
  }
}

/** As the server has it: an idea that fell although most seats backed it has no winner. */
function hasWinner(lines) {
  const lead = lines.reduce((sum, { stance }) => sum + Math.sign(stance ?? 0), 0);
  const { outcome } = lines.at(-1) ?? {};
  return outcome === "graduated" || (outcome === "abandoned" && lead < 0);
}

function ask() {
  const renderer = rendererShown();
  const typing = document.activeElement.matches("input, textarea");
  const watching = renderer && inView && !document.hidden && !typing;
  // The visitor may yet look, while this verdict is still on show.
  if (!watching) return void (timer = setTimeout(ask, BEFORE_ASKING_MS));
  if (!mayAsk(renderer)) return;
  asked = { renderer, ballot: onShow };
  question.hidden = false;
}

/** Takes the main sitting, or nothing while a recording plays. */
export function noteShown(sitting) {
  const ballot = sitting && hasWinner(sitting.shown) ? sitting.ballot : undefined;
  if (!rendererShown || ballot === onShow) return;
  if (!asked) {
    clearTimeout(timer);
    if (ballot) timer = setTimeout(ask, BEFORE_ASKING_MS);
  } else if (onShow === asked.ballot) {
    setTimeout(() => (question.hidden ||= !question.matches(":focus-within")), LINGERS_MS);
  }
  onShow = ballot;
}

async function answer(side) {
  // The visitor may since have looked at another view, or answered in another tab.
  if (rendererShown() !== asked.renderer || !mayAsk(asked.renderer)) return true;
  const sent = await fetch(onSite("/v1/answers"), {
    method: "POST",
    // Without the cookie of any thought that this visitor has sent.
    credentials: "omit",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...asked, side }),
  }).then(({ ok }) => ok, () => false);
  const renderers = [...answeredUnder(), asked.renderer].slice(-RENDERERS_REMEMBERED);
  if (sent) localStorage.setItem(ANSWERED, renderers.join(" ").trim());
  return sent;
}

/** `shown()` gives the id of the mind's renderer, and nothing under any other view. */
export function openQuestion(shown) {
  // An answer counts once for an address, which only the mind's own site can vouch for.
  if (onRelay) return;
  rendererShown = shown;
  const seen = (entries) => (inView = entries.at(-1).intersectionRatio >= SEEN_SHARE);
  new IntersectionObserver(seen, { threshold: SEEN_SHARE }).observe(document.getElementById("scene"));
  question.addEventListener("click", async ({ target }) => {
    if (!target.matches("button")) return;
    question.hidden = true;
    const summary = document.querySelector("#feedback summary");
    if (!target.dataset.side) {
      summary.focus({ preventScroll: true });
      return localStorage.setItem(DECLINED, "yes");
    }
    const sent = await answer(target.dataset.side);
    Object.assign(answered, { hidden: false, textContent: answered.dataset[sent ? "thanks" : "unsent"] });
    if (document.activeElement === document.body) answered.focus({ preventScroll: true });
    setTimeout(() => {
      if (document.activeElement === answered) summary.focus({ preventScroll: true });
      answered.hidden = true;
    }, THANKS_MS);
  });
}
