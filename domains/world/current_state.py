"""Keeps the rules' state level with the log, in the engine's memory."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.chain import Event
from contract.parameters import RULES_VERSION
from contract.vocabulary import SEQ_MAX
from domains.committees.tables import ticks
from mind.agenda import TickInputs
from mind.saved_state import Idea, SavedState
from mind.world_state import WorldState
from substrate.db.database import Database
from substrate.db.log import EVENTS_PER_PAGE_MAX, EventFilter, read_events
from substrate.db.tables import events
from substrate.settings.folders import write_private

_CHECKPOINT_TICKS: Final = 100
_REOPENING: Final = (e.ThoughtAssessed, e.IdeaRaised)
# Of one thought's events, those from which its idea can be built again with nothing else known.
_OF_AN_IDEA: Final = (
    e.ThoughtInjected,
    *_REOPENING,
    e.CommitteeSeated,
    e.VoteRevealed,
    e.BallotVoided,
    e.VerdictReached,
    e.IdeaReturned,
)


@dataclass(frozen=True)
class _Checkpoint:
    rules_version: int
    seq: int
    hash: str
    state: SavedState


_CHECKPOINT: Final = TypeAdapter(_Checkpoint)


class CurrentState:
    """Holds open ideas only. The checkpoint just spares a restart from reading the whole log."""

    def __init__(self, database: Database, checkpoint: Path) -> None:
        self._database = database
        self._checkpoint = checkpoint
        self._reading = asyncio.Lock()
        self._state: WorldState | None = None
        self._seq = 0
        # The world as the latest tick found it.
        self.inputs: TickInputs | None = None

    async def read(self) -> WorldState:
        """Call it before taking the log's lock, so that little is left to read under that."""
        async with self._database.autocommit() as connection:
            return await self.read_on(connection)

    async def read_on(self, connection: AsyncConnection) -> WorldState:
        """The connection must not have appended anything, since that could still be rolled back."""
        wanted = EventFilter(WorldState.event_types())
        async with self._reading:
            state = self._state = self._state or await self._resume(connection)
            while page := await read_events(
                connection, wanted, after=self._seq, limit=EVENTS_PER_PAGE_MAX
            ):
                latest = await connection.scalar(select(func.max(ticks.c.number))) or 0
                for event in page:
                    await self._apply(connection, state, event, latest)
                if len(page) < EVENTS_PER_PAGE_MAX:
                    break
            return state

    async def _apply(
        self, connection: AsyncConnection, state: WorldState, event: Event, latest_tick: int
    ) -> None:
        payload = event.decoded()
        if (
            isinstance(payload, (*_REOPENING, e.IdeaHastened))
            and payload.thought not in state.state.ideas
        ):
            state.state.ideas[payload.thought] = await _idea_before(connection, event)
        if isinstance(payload, e.TickOpened):
            if (
                latest_tick - _CHECKPOINT_TICKS < payload.tick
                and not payload.tick % _CHECKPOINT_TICKS
            ):
                await self._save(state, event)
            self.inputs = state.tick_inputs(payload) if payload.tick == latest_tick else None
        # An event that fails half way leaves a state that must not be used again.
        self._state = None
        state.apply(payload, event.seq)
        self._state, self._seq = state, event.seq

    async def _save(self, state: WorldState, opening: Event) -> None:
        saved = _Checkpoint(RULES_VERSION, opening.seq, opening.hash, state.saved())
        with suppress(OSError):
            await asyncio.to_thread(
                write_private, self._checkpoint, _CHECKPOINT.dump_json(saved).decode()
            )

    async def _resume(self, connection: AsyncConnection) -> WorldState:
        """A checkpoint of another log, as after a restore, is passed over."""
        self._seq = 0
        try:
            saved = _CHECKPOINT.validate_json(self._checkpoint.read_bytes())
        except (OSError, ValidationError):
            return WorldState(kept=())
        logged = await connection.scalar(select(events.c.hash).filter_by(seq=saved.seq))
        if (saved.rules_version, saved.hash) != (RULES_VERSION, logged):
            return WorldState(kept=())
        self._seq = saved.seq - 1
        return WorldState(saved.state, kept=())


async def _idea_before(connection: AsyncConnection, reopening: Event) -> Idea:
    alone, thought = WorldState(), reopening.payload["thought"]
    its = EventFilter(WorldState.event_types(), thought=thought)
    for event in await read_events(connection, its, after=0, limit=SEQ_MAX):
        if event.seq < reopening.seq and isinstance(payload := event.decoded(), _OF_AN_IDEA):
            alone.apply(payload, event.seq)
    return alone.state.ideas[thought]
