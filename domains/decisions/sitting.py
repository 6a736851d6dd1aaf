"""What the seats of one decision read and record. They act together, so they do it in batches."""

from collections.abc import Sequence

from contract.steps import DecisionTurn
from domains.decisions import deliberation
from domains.decisions.deliberation import NewAct, NewScores, OpenDecision
from substrate.db.batches import Batches
from substrate.db.database import Database
from substrate.db.log import appending


class Sitting:
    """Each decision has its own, so that one with a fault or large files holds up no other."""

    def __init__(self, database: Database, decision: str) -> None:
        self._database = database
        self._decision = decision
        self._reads = Batches(self._read_once)
        self._acts = Batches(self._record_all)
        self._scores = Batches(self._seal_all)

    async def read(self) -> OpenDecision | None:
        """None once it has closed."""
        return await self._reads.add(None)

    async def record(self, act: NewAct) -> bool:
        """Returns whether it was the seat's first."""
        return await self._acts.add(act)

    async def seal(self, scores: NewScores) -> bool:
        """Returns whether they count."""
        return await self._scores.add(scores)

    async def has_spoken(self, turn: DecisionTurn) -> bool:
        async with self._database.autocommit() as connection:
            return await deliberation.has_spoken(connection, turn)

    async def _read_once(self, readers: Sequence[None]) -> list[OpenDecision | None]:
        async with self._database.snapshot() as connection:
            return [await deliberation.read_open(connection, self._decision)] * len(readers)

    async def _record_all(self, acts: Sequence[NewAct]) -> list[bool]:
        async with self._database.autocommit() as connection:
            return await deliberation.record_acts(connection, acts)

    async def _seal_all(self, scores: Sequence[NewScores]) -> list[bool]:
        async with appending(self._database) as log:
            return await deliberation.seal_scores(log, self._decision, scores)
