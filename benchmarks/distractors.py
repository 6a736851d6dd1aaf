"""The embedded model's accuracy on rows with notes, as they are and among other rows' notes.

ROWS names a file for `human42 eval` with a `context` column, and LIMIT says how many to run.
"""

import csv
import os
import random
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.embedded import FIRST_START_SECONDS
from benchmarks.report import figure
from contract.evidence import Document
from contract.text import Untrusted
from domains.decisions.convening import SEARCHED_SMALL_MODEL_TOKENS
from domains.evidence.excerpts import searched_reading
from domains.evidence.index import Index, embed_passages
from substrate.encoder.embedder import Embedder
from tests.support.world import World

ADDED = 50
_OWN_ROWS = Path(__file__).parent / "sets" / "settled-held-out.csv"
_SECONDS_PER_ROW = 900

Row = dict[str, str]


async def distractors(home: Path) -> None:
    rows = _read(Path(os.environ.get("ROWS", _OWN_ROWS)))
    limit = min(int(os.environ.get("LIMIT", "10")), len(rows))
    mixes = [_mix(number, len(rows)) for number in range(len(rows))]
    padded = [
        row | {"context": "\n\n".join(rows[n]["context"] for n in mix)}
        for row, mix in zip(rows[:limit], mixes, strict=False)
    ]
    world = World(home, daydream__enabled="false")
    world.start(FIRST_START_SECONDS)
    world.stop()
    shares = await _shares_read(rows, mixes, Embedder(world.folders.encoder))
    figure(f"of a row's own notes, read (mean of {len(rows)} rows)", [100 * mean(shares)], "%")
    alone = figure(f"right alone, of {limit}", [_accuracy(world, rows[:limit])], "%")
    among = figure(f"right among {len(mixes[0]) - 1} others", [_accuracy(world, padded)], "%")
    figure("lost", [alone - among], " points", at_most=5)


def _read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _mix(own: int, rows: int) -> list[int]:
    chance = random.Random(own)
    mix = [own, *chance.sample([n for n in range(rows) if n != own], min(ADDED, rows - 1))]
    chance.shuffle(mix)
    return mix


async def _shares_read(rows: list[Row], mixes: list[list[int]], embedder: Embedder) -> list[float]:
    notes = [Document(name=Untrusted("notes"), text=Untrusted(row["context"])) for row in rows]
    vectors = [np.asarray(await embed_passages([each], embedder)) for each in notes]
    shares = []
    for own, mix in enumerate(mixes):
        documents = [notes[n] for n in mix]
        index = Index(documents, np.concatenate([vectors[n] for n in mix]))
        ranking = await index.search([rows[own]["text"]], embedder)
        use = searched_reading(documents, ranking, SEARCHED_SMALL_MODEL_TOKENS).uses[mix.index(own)]
        shares.append(use.characters_read / use.characters)
    return shares


def _accuracy(world: World, rows: list[Row]) -> float:
    with (path := world.home / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    seconds = _SECONDS_PER_ROW * len(rows)
    result = world.command("eval", str(path), "--no-baselines", seconds=seconds)
    return 100 * float(result["accuracy"])
