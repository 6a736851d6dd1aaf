// Where things go on the floor. Every seat gets a cell of its own, for its body and its text.
//
//   while they talk           while votes are weighed
//   [     voice     ]         [ sealed seats, and then the voice ]
//   [     bench     ]         [ against ] [ neither ] [ for ]
//                             [              scale             ]

const LARGEST_BODY_REM = 4.2;
const WIDEST_CELL_REM = 9;
const SMALLEST_NAMED_PX = { body: 20, cell: 50 };
const SMALLEST_MARKED_PX = 25;
const SWING_REM = 1;
const SCALE_REM = 3.7;
// The mean stance at which the scale is tipped three quarters of the way.
const FIRM_MEAN = 3;
const PILES = { against: "against", for: "for", neutral: "neither", blocked: "neither" };

/** `smallest` is the width of the smallest body, as a share of the largest's. */
export function layOutFloor({ width, height, rem }, sitting, smallest) {
  const measures = { rem, smallest, line: Math.ceil(Math.max(11, rem * 0.8) * 1.2) };
  if (sitting.weighing) return onTheScale(width, height, sitting, measures);
  const voice = { x: 0, y: 0, width, height: Math.min(height * 0.42, 8.5 * rem) };
  const bench = { x: 0, y: voice.height + rem, width, height: height - voice.height - 1.2 * rem };
  const cell = bestCell(sitting.seats.length, measures, false, (columns, rows) => [bench.width / columns, bench.height / rows]);
  const cells = fill(sitting.seats, cell, bench, "bench");
  // The rows curve, so that they close a ring with the dome.
  const sag = Math.min(bench.height - cell.rows * cell.height, 3.2 * rem);
  const half = Math.max(((cell.columns - 1) * cell.width) / 2, 1);
  for (const each of cells.values()) each.y += sag * (1 - ((each.x + cell.width / 2 - width / 2) / half) ** 2);
  return { voice, cells, cell };
}

function onTheScale(width, height, sitting, measures) {
  const { rem } = measures;
  const byPile = Object.groupBy(sitting.seats.toSorted((a, b) => a.order - b.order), ({ state }) => PILES[state] ?? "sealed");
  const { against = [], for: inFavour = [], neither = [], sealed = [] } = byPile;
  const voice = { x: 0, y: 0, width, height: Math.min(height * 0.27, 5.6 * rem) };
  const swing = SWING_REM * rem;
  const panY = height - SCALE_REM * rem - swing;
  const room = panY - swing - voice.height;
  // Either pan has room for all that are still sealed, so the layout gives nothing away.
  const most = Math.max(Math.max(against.length, inFavour.length) + sealed.length, 1);
  const middleColumns = (rows) => Math.ceil(neither.length / rows);
  const gap = 0.6 * rem;
  const cell = bestCell(Math.max(most, neither.length), measures, true, (_, rows) => [
    (width - 2 * gap) / (2 * Math.ceil(most / rows) + middleColumns(rows)),
    room / rows,
  ]);
  cell.columns = Math.ceil(most / cell.rows);
  const middle = middleColumns(cell.rows) * cell.width;
  const panWidth = Math.min((width - middle) / 2 - gap, Math.max(cell.columns * cell.width, 17 * rem));
  const arm = Math.min((width - panWidth) / 2, (middle + panWidth) / 2 + 3 * rem);
  const tilt = swing * Math.tanh(sitting.total / sitting.seats.length / FIRM_MEAN);
  const pan = (side) => ({ x: width / 2 + side * arm - panWidth / 2, y: panY + side * tilt, width: panWidth, height: 0 });
  const queue = bestCell(sitting.seats.length, measures, false, (columns, rows) => [width / columns, voice.height / rows], [0]);
  // Bodies are to one scale wherever they are, so all are as small as the tighter place needs.
  if (sealed.length) cell.body = Math.min(cell.body, queue.body);
  cell.markInside &&= cell.body * measures.smallest >= SMALLEST_MARKED_PX;
  const queued = fill(sitting.seats, { ...queue, width: Math.min(queue.width, cell.body * 1.4) }, voice, "queue");
  const cells = new Map([
    ...queued,
    ...fill(against, cell, pan(-1), "against", -1),
    ...fill(inFavour, cell, pan(1), "for", -1),
    ...fill(neither, { ...cell, columns: middleColumns(cell.rows) }, { x: 0, y: panY, width }, "neither", -1),
  ]);
  return { voice, cells, cell, scale: { against: pan(-1), for: pan(1), arm, tilt, panY } };
}

/** Tries every number of rows, and keeps the cell that shows most: names first, then large bodies. */
function bestCell(count, { rem, line, smallest }, marked, sizeOf, nameLineChoices = [2, 1, 0]) {
  let best;
  for (let rows = 1; rows <= count; rows++) {
    const columns = Math.ceil(count / rows);
    const [roomAcross, roomDown] = sizeOf(columns, rows);
    const width = Math.min(roomAcross, WIDEST_CELL_REM * rem);
    for (const nameLines of nameLineChoices) {
      const bodyWith = (lines) => Math.min(width * 0.8, (roomDown - lines * line) / 1.16, LARGEST_BODY_REM * rem);
      const markInside = !marked || bodyWith(nameLines) * smallest >= SMALLEST_MARKED_PX;
      const lines = nameLines + (markInside ? 0 : 1);
      const body = Math.max(bodyWith(lines), 2);
      if (nameLines && (body < SMALLEST_NAMED_PX.body || width < SMALLEST_NAMED_PX.cell)) continue;
      const letters = Math.min((nameLines * width) / (line * 0.47), 18);
      const score = nameLines ? 1e6 + body * letters : Math.min(body * 3, width * 2);
      if (score <= best?.score) continue;
      best = { score, rows, columns, width, height: body * 1.16 + lines * line, body, nameLines, markInside, line };
    }
  }
  return best;
}

/** Rows are centred, and run down from the top of the area, or with `direction` -1 up from it. */
function fill(seats, { columns, width, height }, area, pile, direction = 1) {
  return new Map(
    seats.map(({ name }, index) => {
      const row = Math.floor(index / columns);
      const inRow = Math.min(columns, seats.length - row * columns);
      const x = area.x + area.width / 2 + ((index % columns) - inRow / 2) * width;
      const y = area.y + (direction > 0 ? row : -row - 1) * height;
      return [name, { x, y, width, height, pile, row }];
    }),
  );
}
