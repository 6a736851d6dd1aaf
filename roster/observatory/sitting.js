// What a committee's lines add up to.

const SPOKEN = ["remark", "aside", "vote"];

/**
 * Adds `phase`, which goes from "talking" through "sealing" and "revealing" to "ended", and each
 * seat's `state`: "open", "sealed" or "blocked", and once revealed "for", "against" or "neutral".
 */
export function summarise(sitting) {
  const { lines } = sitting;
  const seats = new Map(sitting.seats.map((name) => [name, { name, state: "open" }]));
  for (const [order, { act, agent, stance, mark }] of lines.entries()) {
    if (!seats.has(agent)) continue;
    if (act === "sealed" || act === "blocked") Object.assign(seats.get(agent), { state: act, order });
    if (act === "vote") Object.assign(seats.get(agent), { state: sideOf(stance), order, stance, mark });
  }
  const count = (...states) => [...seats.values()].filter(({ state }) => states.includes(state)).length;
  const verdict = lines.find(({ act }) => act === "verdict");
  const votes = lines.filter(({ act }) => act === "vote");
  let phase = "talking";
  if (count("sealed")) phase = "sealing";
  if (votes.length || (count("sealed") && !count("open"))) phase = "revealing";
  if (verdict) phase = "ended";
  return {
    ...sitting,
    seats: [...seats.values()],
    count,
    phase,
    verdict,
    outcome: verdict?.outcome,
    weighing: phase === "revealing" || votes.length > 0,
    total: votes.reduce((sum, { stance }) => sum + stance, 0),
    speech: lines.findLast(({ act }) => SPOKEN.includes(act)),
  };
}

function sideOf(stance) {
  if (stance === 0) return "neutral";
  return stance > 0 ? "for" : "against";
}
