// Where the agents live: in rows of half an ellipse round the thought, with a wedge for each kind.

const INNER_SHARE = 0.46;
const WEDGE_GAP = 0.6;
const SAMPLES = 90;

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** Returns the homes, the middle of each wedge on the rim, and the least distance between homes. */
export function layOutDome({ centre, across, up }, groups) {
  const rim = evenSteps(across, up);
  const count = sum(groups.map(({ length }) => length));
  const depth = up * (1 - INNER_SHARE);
  const rowCount = Math.max(Math.round(Math.sqrt((2 * count * depth) / (rim.length * (1 + INNER_SHARE)))), 1);
  // Each row is the rim, shrunk to this share.
  const rows = Array.from({ length: rowCount }, (_, row) => 1 - ((row + 0.5) * (1 - INNER_SHARE)) / rowCount);
  const pointAt = (along, share) => {
    const angle = rim.angleAt(along);
    return { x: centre.x - Math.cos(angle) * across * share, y: centre.y - Math.sin(angle) * up * share, angle };
  };
  const gap = WEDGE_GAP * rowCount;
  const whole = count + gap * (groups.length - 1);
  const homes = [];
  let [begin, pitch] = [0, depth / rowCount];
  const wedges = groups.map((names) => {
    const span = names.length / whole;
    const lengths = rows.map(() => 0);
    const roomIn = (row) => rows[row] / (lengths[row] + 1);
    for (const _ of names) lengths[rows.reduce((best, _, row) => (roomIn(row) > roomIn(best) ? row : best), 0)]++;
    const queue = names.values();
    lengths.forEach((length, row) => {
      pitch = Math.min(pitch, rim.length * rows[row] * (length > 1 ? span / length : span + gap / whole));
      for (let place = 0.5; place < length; place++) {
        homes.push({ name: queue.next().value, ...pointAt(begin + (span * place) / length, rows[row]) });
      }
    });
    const middle = pointAt(begin + span / 2, 1);
    begin += span + gap / whole;
    return middle;
  });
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
