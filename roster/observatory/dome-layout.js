// Where the agents live: in rows of half an ellipse round the thought, with a wedge for each kind.

const INNER_SHARE = 0.42;
const WEDGE_GAP = 0.55;
const SAMPLES = 90;

/** Returns the homes from left to right, each wedge's middle, and the least distance between homes. */
export function layOutDome({ centre, across, up }, groups) {
  const count = groups.reduce((sum, names) => sum + names.length, 0);
  const spare = Math.max(groups.length - 1, 0) * WEDGE_GAP;
  const rim = evenSteps(across, up);
  const depth = up * (1 - INNER_SHARE);
  const meanLength = (rim.length * (1 + INNER_SHARE)) / 2;
  const rowCount = Math.max(Math.round(Math.sqrt((count * depth) / meanLength)), 1);
  const shares = Array.from({ length: rowCount }, (_, row) => 1 - ((row + 0.5) * (1 - INNER_SHARE)) / rowCount);
  const sum = shares.reduce((a, b) => a + b);
  // Each place is as far along its row as `along`, from 0 to 1. Sorted by that, the rows interleave.
  const places = [];
  let reached = 0;
  for (const share of shares) {
    const length = Math.round((count * (reached += share)) / sum) - places.length;
    for (let index = 0; index < length; index++) places.push({ share, along: (index + 0.5) / length });
  }
  places.sort((a, b) => a.along - b.along);

  const gap = spare && (WEDGE_GAP * rowCount) / (count + spare * rowCount);
  const filled = 1 - gap * (groups.length - 1);
  const pointAt = (along, share) => {
    const angle = rim.angleAt(along);
    return { x: centre.x - Math.cos(angle) * across * share, y: centre.y - Math.sin(angle) * up * share, angle };
  };
  const homes = [];
  const wedges = groups.map((names, group) => {
    const middle = ((homes.length + names.length / 2) / count) * filled + group * gap;
    for (const name of names) {
      const { along, share } = places[homes.length];
      homes.push({ name, ...pointAt(along * filled + group * gap, share) });
    }
    return pointAt(middle, 1);
  });
  const pitch = Math.min(depth / rowCount, (rim.length * sum * filled) / count);
  return { homes, wedges, pitch };
}

/** The corner of a box that lies wholly beyond the rim's tangent at a wedge, and so over no agent. */
export function beyondRim({ across, up }, wedge, { width, height }, gap) {
  const slope = Math.atan2(Math.sin(wedge.angle) * across, Math.cos(wedge.angle) * up);
  const [outX, outY] = [-Math.cos(slope), -Math.sin(slope)];
  const distance = gap + (Math.abs(outX) * width + Math.abs(outY) * height) / 2;
  return { x: wedge.x + outX * distance - width / 2, y: wedge.y + outY * distance - height / 2, width, height };
}

/** Equal angles crowd an ellipse's ends, so this measures along its length instead. */
function evenSteps(across, up) {
  const step = Math.PI / SAMPLES;
  const lengths = [0];
  for (let sample = 0.5; sample < SAMPLES; sample++) {
    lengths.push(lengths.at(-1) + step * Math.hypot(across * Math.sin(sample * step), up * Math.cos(sample * step)));
  }
  const length = lengths.at(-1);
  function angleAt(along) {
    const next = lengths.findIndex((reached) => reached > along * length);
    return step * (next - (lengths[next] - along * length) / (lengths[next] - lengths[next - 1]));
  }
  return { length, angleAt };
}
