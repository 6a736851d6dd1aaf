// Where things go on the floor. Every seat gets a cell of its own, for its body and its text.
//
//   while they talk           while votes are weighed
//   [     voice     ]         [ sealed seats, and then the voice ]
//   [     bench     ]         [ against ] [ neither ] [ for ]
//                             [              scale             ]

const LARGEST_BODY_REM = 4.6;
const WIDEST_CELL_REM = 9;
const SMALLEST_NAMED_PX = { body: 16, cell: 54 };
const SMALLEST_MARKED_PX = 25;
const SWING_REM = 1;
const SCALE_REM = 4;
const TALLY_REM = 7;
const WIDEST_SCALE_REM = 54;
// The mean stance at which the scale is tipped three quarters of the way.
const FIRM_MEAN = 3;
// An average letter and a mark such as +10, against the height of their line.
const LETTER_WIDTH = 0.5;
const MARK_WIDTH = 2.1;
// The height that a body needs with its ring, against its width. styles/seats.css leaves the same.
const BODY_ROOM = 1.16;
const PILES = { against: "against", for: "for", neutral: "neither", blocked: "neither" };

/** `smallest` is the width of the smallest body, as a share of the largest's. */
export function layOutFloor({ width, height, rem }, sitting, smallest) {
  // Names break only at their hyphens.
  const longest = (texts) => Math.max(...texts.map(({ length }) => length));
  const names = sitting.seats.map(({ name }) => name);
  const letters = [0, longest(names), longest(names.flatMap((name) => name.split(/(?<=-)/)))];
  const measures = { rem, smallest, largest: LARGEST_BODY_REM * rem, letters, line: Math.ceil(Math.max(11, rem * 0.8) * 1.2) };
  if (sitting.weighing) return onTheScale(width, height, sitting, measures);
  const voice = { x: 0, y: 0, width, height: Math.min(height * 0.45, 9 * rem) };
  const bench = { x: 0, y: voice.height + rem, width, height: height - voice.height - 1.2 * rem };
  const cell = bestCell(sitting.seats.length, measures, false, (columns, rows) => [bench.width / columns, bench.height / rows]);
  const cells = fill(sitting.seats, cell, bench, "bench");
  // A single row curves, so that it closes a ring with the dome.
  const sag = cell.rows > 1 ? 0 : Math.min(bench.height - cell.height, 3.2 * rem);
  const half = Math.max(((cell.columns - 1) * cell.width) / 2, 1);
  for (const each of cells.values()) each.y += sag * (1 - ((each.x + cell.width / 2 - width / 2) / half) ** 2);
  return { voice, cells };
}

function onTheScale(width, height, sitting, measures) {
  const { rem } = measures;
  const byPile = Object.groupBy(sitting.seats.toSorted((a, b) => a.order - b.order), ({ state }) => PILES[state] ?? "sealed");
  const { against = [], for: inFavour = [], neither = [], sealed = [] } = byPile;
  const voice = { x: 0, y: 0, width, height: Math.min(height * 0.25, 5.6 * rem) };
  const swing = SWING_REM * rem;
  const panY = height - SCALE_REM * rem - swing;
  const room = panY - swing - voice.height;
  // Until the last vote either pan has room for all, so that the cells stay as they are.
  const most = sealed.length ? sitting.seats.length - sitting.count("blocked") : Math.max(against.length, inFavour.length, 1);
  const middleColumns = (rows) => Math.ceil(Math.max(neither.length, sealed.length ? 1 : 0) / rows);
  const [gap, span] = [0.6 * rem, Math.min(width, WIDEST_SCALE_REM * rem)];
  const queue = bestCell(sitting.seats.length, measures, false, (columns, rows) => [width / columns, voice.height / rows]);
  // Bodies are to one scale wherever they are, so none is larger than the queue has room for.
  const largest = sealed.length ? queue.body : measures.largest;
  const cell = bestCell(Math.max(most, neither.length), { ...measures, largest }, true, (_, rows) => [
    (span - 2 * gap) / (2 * Math.ceil(most / rows) + middleColumns(rows)),
    room / rows,
  ]);
  cell.columns = Math.ceil(most / cell.rows);
  const middle = middleColumns(cell.rows) * cell.width;
  const panWidth = Math.min((span - middle) / 2 - gap, Math.max(cell.columns * cell.width, 15 * rem));
  const arm = Math.min((span - panWidth) / 2, (middle + panWidth) / 2 + 3 * rem);
  // A thought needs more than a mean above zero, so the scale settles level if it fell short.
  const total = sitting.outcome === "abandoned" ? Math.min(sitting.total, 0) : sitting.total;
  const tilt = swing * Math.tanh(total / sitting.seats.length / FIRM_MEAN);
  const pan = (side) => ({ x: width / 2 + side * arm - panWidth / 2, y: panY + side * tilt, width: panWidth, height: 0 });
  const cells = new Map([
    ...fill(sitting.seats, { ...queue, body: cell.body }, voice, "queue"),
    ...fill(against, cell, pan(-1), "against", -1),
    ...fill(inFavour, cell, pan(1), "for", -1),
    ...fill(neither, { ...cell, columns: middleColumns(cell.rows) }, { x: 0, y: panY, width }, "neither", -1),
  ]);
  const tally = (side) => {
    const reach = Math.min(arm, (width - TALLY_REM * rem) / 2);
    return { ...pan(side), x: (width - TALLY_REM * rem) / 2 + side * reach, width: TALLY_REM * rem };
  };
  const [pans, tallies] = [pan, tally].map((at) => ({ against: at(-1), for: at(1) }));
  return { voice, cells, scale: { pans, tallies, arm, tilt, panY } };
}

/** Tries every number of rows, and keeps the cell that shows most: names first, then large bodies. */
function bestCell(count, { rem, line, smallest, largest, letters }, marked, sizeOf) {
  let best;
  for (let rows = 1; rows <= count; rows++) {
    const columns = Math.ceil(count / rows);
    const [roomAcross, roomDown] = sizeOf(columns, rows);
    const width = Math.min(roomAcross, WIDEST_CELL_REM * rem);
    for (const nameLines of [1, 2, 0]) {
      const whole = Math.min(width * 0.8, (roomDown - nameLines * line) / BODY_ROOM, largest);
      const markInside = !marked || whole * smallest >= SMALLEST_MARKED_PX;
      const body = markInside ? whole : Math.min(whole, width - MARK_WIDTH * line);
      if (nameLines && (body < SMALLEST_NAMED_PX.body || width < SMALLEST_NAMED_PX.cell)) continue;
      const height = Math.max(body * BODY_ROOM, markInside ? 0 : line) + nameLines * line;
      const legible = Math.min(width / (letters[nameLines] * line * LETTER_WIDTH), 1);
      const score = nameLines ? 1e6 + body * legible ** 3 : Math.min(body, roomDown - line + body / 2);
      if (score <= best?.score) continue;
      best = { score, rows, columns, width, height, body: Math.max(body, 1), nameLines, markInside, line };
    }
  }
  return best;
}

/** Rows are centred, and run down from the top of the area, or with `direction` -1 up from it. */
function fill(seats, cell, area, pile, direction = 1) {
  const { columns, width, height } = cell;
  return new Map(
    seats.map(({ name }, index) => {
      const row = Math.floor(index / columns);
      const inRow = Math.min(columns, seats.length - row * columns);
      const x = area.x + area.width / 2 + ((index % columns) - inRow / 2) * width;
      const y = area.y + (direction > 0 ? row : -row - 1) * height;
      return [name, { ...cell, x, y, pile, row }];
    }),
  );
}
