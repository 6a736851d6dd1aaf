"""Moderates and assesses a thought. With no model to answer, the thought waits."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Final

from contract.events import Payload, ThoughtAllowed, ThoughtAssessed, ThoughtDropped, ThoughtRefused
from contract.steps import IdeaRef, IdeaState, WaitingForModel
from contract.vocabulary import OPEN_STAGES, OWNER, Failure, ProhibitedClass, Stage
from domains.budget.calls import fails_alone
from domains.changes.queries import owner_has_allowed
from domains.models.service import Broker
from domains.thoughts.bans import count_strikes
from domains.thoughts.ideas import ThoughtAtIntake, awaiting_intake, idea_state
from domains.thoughts.memory import remember, unremembered
from substrate.db.database import Database
from substrate.db.log import Log, appending, happened, head_seq
from substrate.db.texts import publish_text
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from substrate.settings import schema
from substrate.telemetry.places import arrival_place
from substrate.telemetry.recording import Span, mark

_REMEMBERED_AT_ONCE: Final = 500


@dataclass
class IntakeSteps:
    database: Database
    broker: Broker
    limits: schema.Intake
    site: str
    _remembered_seq: int = 0

    async def moderate(self, idea: IdeaRef, *, is_retry: bool = False) -> IdeaState:
        key = f"moderation/{idea.thought}"
        if (waiting := await self._awaiting(idea, "moderating")) is None:
            return await self._state(idea)
        if waiting.origin != "visitor" and not is_retry:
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
            about=(waiting.stated_topic or assessment.about) if kind == "change" else None,
            features=assessment.features,
        )
        vector = await self.broker.embedder.embed(waiting.text)
        keep = None if vector is None else lambda log: remember(log, idea.thought, vector)
        return await self._record(idea, key, assessed, then=keep)

    async def give_up(self, idea: IdeaRef) -> IdeaState:
        dropped = ThoughtDropped(thought=idea.thought, reason="fault")
        state = await self._state(idea)
        if state.stage not in ("moderating", "assessing"):
            return state
        return await self._record(idea, f"fault/{idea.thought}", dropped)

    async def remember_the_rest(self) -> None:
        """Embeds the thoughts that came while the encoder was still being downloaded."""
        while True:
            async with self.database.autocommit() as connection:
                head = await head_seq(connection)
                missed = await unremembered(connection, self._remembered_seq, _REMEMBERED_AT_ONCE)
            if not missed:
                self._remembered_seq = head
                return
            for seq, thought, text in missed:
                if (vector := await self.broker.embedder.embed(text)) is None:
                    return
                async with appending(self.database) as log:
                    await remember(log, thought, vector)
                self._remembered_seq = seq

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
        raise WaitingForModel(reason) from None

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
