"""Replays a bundle, with no server, model or network."""

from collections.abc import AsyncIterator, Callable, Iterator

from google.protobuf.json_format import ParseError
from temporalio.client import WorkflowHistory

from contract.errors import Conflict
from contract.shape import Shape
from domains.research.bundle.reading import MISFITS, Bundle, Damaged
from mind.replay_verifier import Divergence, ReplayVerifier
from mind.world_state import WorldState
from workers.engine import WORKFLOWS
from workers.temporal import make_replayer


class Diverged(Conflict):
    def __init__(self, cause: str) -> None:
        super().__init__(cause, "The record and this release's rules disagree from there on.")


class Replayed(Shape):
    events: int
    ticks: int
    committees: int
    votes: int
    verdicts: int
    head: str


def replay_log(bundle: Bundle, on_tick: Callable[[int], None] = lambda tick: None) -> Replayed:
    manifest = bundle.manifest
    verifier = ReplayVerifier(WorldState(bundle.start()[0], kept=set(manifest.returning)))
    for entry in bundle.entries():
        event = entry.event
        try:
            verifier.follow(entry.payload, event.seq)
        except (Divergence, *MISFITS) as error:
            why = error if isinstance(error, Divergence) else "it does not fit what came before"
            tick = verifier.world_state.state.tick
            raise Diverged(
                f"Event {event.seq} ({event.type}, at tick {tick}) diverges: {why}."
            ) from None
        if event.type == "tick.completed":
            on_tick(verifier.world_state.state.tick)
    checked = verifier.checked
    return Replayed(
        events=manifest.end_seq - manifest.start_seq,
        ticks=checked["tick.completed"],
        committees=checked["committee.seated"],
        votes=checked["votes"],
        verdicts=sum(checked[f"idea.{each}"] for each in ("graduated", "abandoned", "answered")),
        head=manifest.end_hash,
    )


async def replay_histories(bundle: Bundle) -> int:
    async def histories() -> AsyncIterator[WorkflowHistory]:
        for history in _parsed(bundle):
            yield history

    # Read once beforehand, since the replayer would wait for ever on a stream that fails.
    if not (count := sum(1 for _ in _parsed(bundle))):
        return 0
    replayer = make_replayer(WORKFLOWS)
    async with replayer.workflow_replay_iterator(histories()) as results:
        async for result in results:
            if failure := result.replay_failure:
                name, why = result.history.workflow_id, str(failure)[:300]
                raise Diverged(f"The history of {name!a} diverges: {why!a}.")
    return count


def _parsed(bundle: Bundle) -> Iterator[WorkflowHistory]:
    for name, history in bundle.histories():
        try:
            yield WorkflowHistory.from_json(name, history)
        except (ParseError, ValueError, TypeError):
            raise Damaged(f"The history of {name!a} cannot be read.") from None
