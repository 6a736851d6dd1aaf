"""A task's steps, each of which answers with the state that it leaves its idea in."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from activities.binding import Activity, Binder
from contract.steps import IdeaRef, IdeaState, Step
from domains.changes import service as changes
from domains.thoughts.ideas import idea_state
from substrate.db.database import Database

Ref = TypeVar("Ref", bound=IdeaRef)


@dataclass(frozen=True)
class TaskBinder:
    """Binds the steps of a task. One that keeps failing ends the task."""

    bind: Binder
    database: Database
    site: str

    def step(self, step: Step[Ref, IdeaState], work: Callable[[Ref], Awaitable[None]]) -> Activity:
        async def run(idea: Ref) -> IdeaState:
            await work(idea)
            return await self.read(idea)

        return self.bind.step(step, run, self.give_up)

    async def read(self, idea: IdeaRef) -> IdeaState:
        async with self.database.snapshot() as connection:
            return await idea_state(connection, idea.thought, self.site)

    async def give_up(self, idea: IdeaRef) -> IdeaState:
        await changes.give_up(self.database, idea.thought)
        return await self.read(idea)
