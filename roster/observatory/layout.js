// Where things go on the stage: the kinds in clusters round the edge, the committees in rings.

const TAU = 2 * Math.PI;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const NARROW_PX = 520;
const CORNERS = [[-1, -1], [1, -1], [-1, 1], [1, 1]];

export const around = ({ x, y }, angle, distance) => ({
  x: x + Math.cos(angle) * distance,
  y: y + Math.sin(angle) * distance,
});

/** Returns the homes of all agents, the clusters' labels, and rings from the largest down. */
export function layOut(width, height, agents, kinds) {
  const side = Math.min(width, height);
  const centre = { x: width / 2, y: height / 2 };
  const groups = kinds
    .map(([kind, label]) => ({ label, names: Object.keys(agents).filter((n) => agents[n].kind === kind) }))
    .filter(({ names }) => names.length);
  const narrow = side <= NARROW_PX;
  const clusterRadius = side * (narrow ? 0.07 : 0.088);
  const spacing = clusterRadius / Math.sqrt(Math.max(...groups.map(({ names }) => names.length), 12));
  const reach = {
    x: Math.min(width / 2 - clusterRadius * 1.3, side * 0.62),
    y: Math.min(height / 2 - clusterRadius * 1.45, side * 0.5),
  };
  const homes = new Map();
  const labels = groups.map(({ label, names }, index) => {
    const angle = -TAU / 4 + (TAU * index) / groups.length;
    const middle = { x: centre.x + Math.cos(angle) * reach.x, y: centre.y + Math.sin(angle) * reach.y };
    const outward = Math.sin(angle) < 0 ? -1 : 1;
    names.forEach((name, place) => {
      homes.set(name, around(middle, place * GOLDEN_ANGLE, spacing * Math.sqrt(place + 0.4)));
    });
    return { label, x: middle.x, y: middle.y + outward * spacing * (Math.sqrt(names.length) + 1.1) };
  });
  const small = side * 0.052;
  const rings = [
    { ...centre, radius: side * (narrow ? 0.265 : 0.215), main: true },
    ...CORNERS.map(([dx, dy]) => ({
      x: centre.x + dx * (width / 2 - small * 1.7),
      y: centre.y + dy * (height / 2 - small * 1.7),
      radius: small,
    })),
  ];
  return { homes, labels, rings, side, narrow, bubbleRadius: spacing * 0.66 };
}

export function seatOn(ring, place, seats) {
  const angle = -TAU / 4 + (TAU * (place + 0.5)) / seats;
  const radius = ring.radius * Math.min(ring.main ? 0.125 : 0.24, 2.2 / seats);
  return { ...around(ring, angle, ring.radius), angle, radius };
}
