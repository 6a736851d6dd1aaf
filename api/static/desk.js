// The visitor's own side: sends a thought, and keeps showing where it is.

import { count } from "./forms.js";
import { wording } from "./parts.js";
import { refresh } from "./refresh.js";
import "./share.js";
import { onRelay, onSite } from "./site.js";

const ESTIMATE_MS = 5000;

const form = document.getElementById("send");
const error = document.getElementById("error");
const sent = new Set();
const told = new Map();
let refreshing = Promise.resolve();
let isHeld = () => false;

export const isOwn = (id) => sent.has(id) || !!document.querySelector(`#yours [data-thought="${id}"]`);

// One at a time, so that an older answer never overwrites a newer one.
export const refreshOwn = () => (refreshing = refreshing.then(() => refresh("yours", onSite("/yours"), isHeld)));

export function noteMoves(thoughts) {
  const moved = Object.entries(thoughts).filter(([id, { seq }]) => isOwn(id) && told.get(id) !== seq);
  moved.forEach(([id, { seq }]) => told.set(id, seq));
  if (moved.length) refreshOwn();
}

function type(field, text) {
  field.value = text;
  count(field);
}

async function send(button, thought, key) {
  const label = button.textContent;
  Object.assign(button, { textContent: wording("connection").sending, ariaDisabled: "true" });
  const answer = await fetch(onSite("/v1/thoughts"), {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": key },
    body: JSON.stringify(thought),
  })
    .then((response) => response.json())
    .catch(() => ({ error: { message: wording("connection").unsent } }));
  Object.assign(button, { textContent: label, ariaDisabled: null });
  return answer;
}

/** A form that was acted on is answered with a redirect, and one that was refused with an error. */
const refusalIn = async (response) => (response.type === "opaqueredirect" ? "" : (await response.json()).error.message);

/** A card's buttons act without leaving the page, so that a draft in the box stays. */
function serveCards(cards) {
  cards.addEventListener("submit", async (event) => {
    event.preventDefault();
    const posted = { method: "POST", body: new URLSearchParams(new FormData(event.target)), redirect: "manual" };
    error.textContent = await fetch(event.target.action, posted).then(refusalIn).catch(() => wording("connection").unsent);
    await refreshOwn();
    if (!cards.contains(document.activeElement)) form.text.focus({ preventScroll: true });
  });
  cards.addEventListener("click", (event) => {
    const words = event.target.dataset.reword;
    if (!words) return;
    event.preventDefault();
    if (!form.text.value.includes(words)) type(form.text, [form.text.value, words].filter(Boolean).join("\n"));
    form.text.focus();
  });
}

/** Sends what is typed in `field` without leaving the page. `facts` go with the text. */
function serveBox(field, problem, facts, onSent) {
  // The same words keep the same key, so sending again after a lost answer sends them once.
  let attempt = null;
  let sending = false;
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    field.form.requestSubmit();
  });
  // A relay takes no thoughts, and passes the plain form on to the mind's own site.
  if (onRelay) return;
  field.form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (sending) return;
    sending = true;
    field.form.querySelector(".problem")?.remove();
    const text = field.value;
    if (attempt?.text !== text) attempt = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const answer = await send(field.form.querySelector("button"), { text, ...facts }, attempt.key);
    sending = false;
    problem.textContent = answer.error?.message ?? "";
    if (answer.error) return;
    // Whatever was typed meanwhile is the next thought.
    if (field.value.startsWith(text)) type(field, field.value.slice(text.length).trimStart());
    attempt = null;
    sent.add(answer.id);
    onSent(refreshOwn(), answer.id);
  });
}

/** While `wouldSpoil(id)`, that thought's verdict is known and its reveal is still playing. */
export function openDesk({ onSent, wouldSpoil }) {
  isHeld = ({ dataset }) => Boolean(dataset?.thought) && wouldSpoil(dataset.thought);
  serveCards(document.getElementById("yours"));
  serveBox(form.text, error, {}, () => onSent());
  const { fix } = document.getElementById("suggest");
  serveBox(fix, document.getElementById("suggest-error"), { about: "observatory" }, async (refreshed, id) => {
    onSent();
    await refreshed;
    if (fix.value) return;
    fix.closest("details").open = false;
    document.getElementById(`own-${id}`)?.focus();
  });
  setInterval(() => {
    if (!document.hidden && document.querySelector("#yours [data-open]")) refreshOwn();
  }, ESTIMATE_MS);
}
