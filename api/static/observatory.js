// The front page: one state, live or recorded, shown as a picture and as text.

import { isOwn, noteMoves, openDesk, refreshOwn } from "./desk.js";
import { Director } from "./director.js";
import { follow } from "./feed.js";
import { slot, wording } from "./parts.js";
import { noteShown, openQuestion } from "./question.js";
import { Scene } from "./scene.js";
import { onSite } from "./site.js";
import { clearDebate, showDebate, showRecent } from "./transcript.js";
import { viewOf } from "./view.js";

const SHOWREEL_SPEED = 3;

const byId = (id) => document.getElementById(id);
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");
const words = wording("words");
const finished = new WeakSet();
let state;
let connection = "lost";
let player;

const isStill = () => byId("motion").ariaPressed === "true";
const scene = new Scene({
  onTurnTo(ballot) {
    const sitting = director.sittings.slice(1).find((each) => each.ballot === ballot);
    if (sitting) director.turnTo(sitting);
  },
  onOpenAgent(name) {
    // A recording's agents have no pages here.
    const known = typeof name === "string" && Object.hasOwn(state.agents, name);
    if (known && !player) location.assign(onSite(`/agents/${name}`));
  },
});
// Only a researcher's own recording has a speed.
const speed = Number(byId("stage").dataset.speed) || undefined;
const newDirector = () => new Director({ onChange: show, isOwn, isStill, speed });
let director = newDirector();

function show() {
  const mode = player ? "recording" : director.replaying ? "replay" : connection;
  Object.assign(byId("connection"), { hidden: false, textContent: wording("connection")[mode] });
  byId("marker").hidden = !player;
  for (const [id, shown] of [["skip", director.replaying], ["next", director.sittings.length > 1]]) {
    if (!shown && document.activeElement === byId(id)) byId("motion").focus();
    byId(id).hidden = !shown;
  }
  if (!state) return;
  scene.show(viewOf(state, director.sittings, { still: isStill(), words }));
  noteShown(player ? undefined : director.sittings[0]);
  showDebate(director.sittings, state.agents);
  // A recording's thoughts have no pages here.
  if (player) document.querySelectorAll("#debate a, #recent a").forEach((link) => link.removeAttribute("href"));
  for (const sitting of director.sittings) {
    if (sitting.shown.at(-1)?.act !== "verdict" || finished.has(sitting)) continue;
    finished.add(sitting);
    if (isOwn(sitting.committee.thought)) refreshOwn();
  }
}

function take(fresh, jumped) {
  const earlier = state;
  state = fresh;
  if (jumped) {
    director.stop();
    director = newDirector();
    clearDebate();
  }
  byId("activity").textContent = state.world.activity;
  if (state.thoughts !== earlier?.thoughts) showRecent(state.thoughts);
  director.take(state);
  if (jumped) director.catchUp();
}

function showWorld({ wait, setup, setupPercent, hunger }) {
  if (byId("hunger")) Object.assign(byId("hunger"), { hidden: !hunger, textContent: hunger ?? "" });
  byId("wait").textContent = wait;
  byId("setup").hidden = !setup;
  slot(byId("setup"), "label").textContent = setup ?? "";
  const bar = byId("setup").querySelector("progress");
  if (setupPercent === undefined) bar.removeAttribute("value");
  else bar.value = setupPercent;
}

function holdStill(still) {
  byId("motion").ariaPressed = String(still);
  byId("stage").classList.toggle("still", still);
  if (still) director.skipReplay();
  if (player?.loop) player.paused = still;
  if (state) show();
}

async function goLive() {
  // While the mind wakes for the first time, there is nothing of its own to show.
  const waking = "waking" in byId("stage").dataset && !isStill() && byId("wait").textContent;
  if (waking) {
    const { Player } = await import("./recording.js");
    (player = new Player({ speed: SHOWREEL_SPEED, loop: true, onState: take })).seek(0);
  }
  openDesk({ onSent: () => director.skipReplay(), wouldSpoil: (id) => director.keepsVerdictBack(id) });
  openQuestion(() => scene.shown);
  follow({
    onState(fresh) {
      showWorld(fresh.world);
      scene.use(fresh.world.renderer);
      noteMoves(fresh.thoughts);
      if (player && fresh.world.wait === waking) return;
      const jumped = Boolean(player);
      player = player?.stop();
      take(fresh, jumped);
    },
    onConnection(mode) {
      connection = mode;
      show();
    },
  });
}

async function playRecording() {
  const { Player, addControls } = await import("./recording.js");
  player = new Player({ speed, onState: take });
  addControls(player, { onPause: () => director.stop(), onResume: () => state && director.take(state) });
  player.seek(0);
}

byId("motion").hidden = false;
byId("motion").addEventListener("click", () => holdStill(!isStill()));
byId("skip").addEventListener("click", () => director.skipReplay());
byId("next").addEventListener("click", () => director.turnTo());
reducedMotion.addEventListener("change", () => holdStill(reducedMotion.matches));
holdStill(reducedMotion.matches);
await (speed ? playRecording() : goLive());
