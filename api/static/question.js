// Asks "Which side won?" at most once on a page, and never again under a renderer once answered.

import { onSite } from "./site.js";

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
  const typing = document.activeElement.matches("input, textarea");
  if (!inView || document.hidden || typing || !mayAsk(onShow.renderer)) return;
  asked = onShow;
  question.hidden = false;
}

/** `renderer` is the id of the mind's own, and is left out under the stock view or a recording. */
export function noteShown(renderer, sitting) {
  if (!question) return;
  const now = renderer && sitting && hasWinner(sitting.shown) ? { renderer, ballot: sitting.ballot } : undefined;
  if (now?.renderer === onShow?.renderer && now?.ballot === onShow?.ballot) return;
  const left = onShow;
  onShow = now;
  if (!asked) {
    clearTimeout(timer);
    if (now) timer = setTimeout(ask, BEFORE_ASKING_MS);
  } else if (renderer !== asked.renderer) {
    // Whoever looks at another view before answering has not answered about this one.
    question.hidden = true;
  } else if (left === asked) {
    setTimeout(() => (question.hidden ||= !question.matches(":focus-within")), LINGERS_MS);
  }
}

async function answer(side) {
  // Another tab may have answered meanwhile.
  if (!mayAsk(asked.renderer)) return true;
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

if (question) {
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
