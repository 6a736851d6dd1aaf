"""Moderates and assesses a thought. With no model to answer, the thought waits."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Final

from temporalio import activity
from temporalio.exceptions import ApplicationError

from contract import steps
from contract.events import Payload, ThoughtAllowed, ThoughtAssessed, ThoughtDropped, ThoughtRefused
from contract.steps import IdeaRef, IdeaState
from contract.vocabulary import OPEN_STAGES, Failure, ProhibitedClass, Stage
from contract.wording import thought_wording
from domains.budget.calls import fails_alone
from domains.committees.pool import ThoughtAtIntake, awaiting_intake, idea_state
from domains.models.service import Broker
from domains.thoughts.bans import count_strikes
from domains.thoughts.intake import OWNER
from domains.thoughts.memory import remember, unremembered
from domains.thoughts.withdrawal import owner_has_allowed
from substrate.db.database import Database
from substrate.db.log import Log, appending, happened, head_seq
from substrate.db.texts import publish_text
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from substrate.settings import schema
from substrate.telemetry.places import arrival_place
from substrate.telemetry.recording import Span, mark

# Asking again costs nothing: the broker spaces out the calls that it really sends.
_LONGEST_WAIT_SECONDS: Final = 30
_REMEMBERED_AT_ONCE: Final = 500


@dataclass
class IntakeActivities:
    database: Database
    broker: Broker
    limits: schema.Intake
    site: str
    _remembered_seq: int = 0

    @activity.defn(name=steps.MODERATE.name)
    async def moderate(self, idea: IdeaRef) -> IdeaState:
        key = f"moderation/{idea.thought}"
        if (waiting := await self._awaiting(idea, "moderating")) is None:
            return await self._state(idea)
        if waiting.origin != "visitor" and activity.info().attempt == 1:
            # It came by no request, which would have been the root of its trace.
            mark(Span(f"{waiting.origin}'s thought", at=arrival_place(idea.thought)))
        call_context = CallContext(key, "moderator", "intake", [waiting.text_id], idea.thought)
        try:
            model, prohibited = await self._moderate(call_context, idea, waiting)
        except NoAnswer as failure:
            return await self._drop_or_wait(idea, key, failure.reason)
        if not prohibited:
            allowed = ThoughtAllowed(thought=idea.thought, moderator=model)
            return await self._record(
                idea, key, allowed, then=lambda log: publish_text(log.connection, waiting.text_id)
            )
        confirmed_by = None
        if waiting.origin == "visitor" and prohibited != "self_harm":
            # A check that cannot be made is not held against anyone.
            with suppress(NoAnswer):
                again = replace(call_context, key=f"second-check/{idea.thought}")
                checker, agrees = await self.broker.check_again(again, waiting.text, first=model)
                confirmed_by = checker if agrees else None
        refused = ThoughtRefused(
            thought=idea.thought, moderator=model, prohibited=prohibited, confirmed_by=confirmed_by
        )
        return await self._record(
            idea, key, refused, then=lambda log: count_strikes(log, idea.thought, self.limits)
        )

    @activity.defn(name=steps.ASSESS.name)
    async def assess(self, idea: IdeaRef) -> IdeaState:
        key = f"assessment/{idea.thought}"
        if (waiting := await self._awaiting(idea, "assessing")) is None:
            return await self._state(idea)
        call_context = CallContext(key, "assessor", "intake", [waiting.text_id], idea.thought)
        try:
            model, assessment = await self.broker.assess(call_context, waiting.text)
        except NoAnswer as failure:
            return await self._drop_or_wait(idea, key, failure.reason)
        kind = waiting.stated_kind or assessment.kind
        assessed = ThoughtAssessed(
            thought=idea.thought,
            assessor=model,
            kind=kind,
            form=assessment.form if kind == "question" else None,
            features=assessment.features,
        )
        vector = await self.broker.embedder.embed(waiting.text)
        keep = None if vector is None else lambda log: remember(log, idea.thought, vector)
        return await self._record(idea, key, assessed, then=keep)

    async def remember_the_rest(self) -> None:
        """Embeds the thoughts that came while the encoder was still being downloaded."""
        async with self.database.autocommit() as connection:
            head = await head_seq(connection)
            missed = await unremembered(connection, self._remembered_seq, _REMEMBERED_AT_ONCE)
        for seq, thought, text in missed:
            if (vector := await self.broker.embedder.embed(text)) is None:
                return
            async with appending(self.database) as log:
                await remember(log, thought, vector)
            self._remembered_seq = seq
        if not missed:
            self._remembered_seq = head

    async def _moderate(
        self, call_context: CallContext, idea: IdeaRef, waiting: ThoughtAtIntake
    ) -> tuple[str, ProhibitedClass | None]:
        async with self.database.autocommit() as connection:
            allowed = await owner_has_allowed(connection, idea.thought)
        return (OWNER, None) if allowed else await self.broker.moderate(call_context, waiting.text)

    async def _drop_or_wait(self, idea: IdeaRef, key: str, reason: Failure) -> IdeaState:
        if reason == "too_long" or reason == "filtered":
            return await self._record(
                idea, key, ThoughtDropped(thought=idea.thought, reason=reason)
            )
        async with self.database.autocommit() as connection:
            hopeless = await fails_alone(connection, key, idea.thought)
        if hopeless:
            dropped = ThoughtDropped(thought=idea.thought, reason="unreadable")
            return await self._record(idea, key, dropped)
        raise wait_for_a_model(reason) from None

    async def _awaiting(self, idea: IdeaRef, stage: Stage) -> ThoughtAtIntake | None:
        async with self.database.transaction() as connection:
            return await awaiting_intake(connection, idea.thought, stage)

    async def _state(self, idea: IdeaRef) -> IdeaState:
        async with self.database.transaction() as connection:
            return await idea_state(connection, idea.thought, self.site)

    async def _record(
        self,
        idea: IdeaRef,
        key: str,
        event: Payload,
        then: Callable[[Log], Awaitable[None]] | None = None,
    ) -> IdeaState:
        async with appending(self.database) as log:
            # Its sender may have withdrawn it while the model was reading.
            still_open = (await idea_state(log.connection, idea.thought, "")).stage in OPEN_STAGES
            if still_open and not await happened(log.connection, key):
                await log.append(event, key=key)
                if then:
                    await then(log)
            return await idea_state(log.connection, idea.thought, self.site)


def wait_for_a_model(
    reason: Failure, longest_seconds: int = _LONGEST_WAIT_SECONDS
) -> ApplicationError:
    """Waits as a retry of the activity, which adds nothing to the workflow's history."""
    seconds = min(2 ** min(activity.info().attempt, 12), longest_seconds)
    return ApplicationError(
        f"It waits: {thought_wording.FAILURE[reason]}.",
        type="NoAnswer",
        next_retry_delay=timedelta(seconds=seconds),
    )
