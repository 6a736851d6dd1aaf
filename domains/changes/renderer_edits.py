"""Has the implementer edit one of the renderer's files, within whatever context its model has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

from contract.parameters import ModelCard
from contract.text import Untrusted
from domains.changes.task_steps import Job, TaskSteps
from domains.models.questions import renderer
from domains.models.questions.implementer import Edit, Stage
from domains.roster.drafting import Draft, Impossible, Unmatched
from mind.cage import is_renderer_file
from substrate.llm.failures import NoAnswer

# Enough to write a file of 300 lines whole, and enough for some replacements.
_FILE_MAX_TOKENS: Final = 6000
_REPLACEMENTS_MAX_TOKENS: Final = 1200


@dataclass(frozen=True)
class RendererEditor:
    """One attempt's edits. `failed` is the diff of the attempt before it, if that had one."""

    work: TaskSteps
    job: Job
    draft: Draft
    seed: int
    facts: Mapping[str, object]
    failed: Untrusted | None

    async def edit(self, act: str, stage: Stage) -> set[str]:
        """Returns the families that had a hand in it. A misquoted passage gets a second try."""
        first, made = await self._ask(act, stage, None)
        try:
            made(self.draft)
            return {first.family}
        except Unmatched as unmatched:
            second, made = await self._ask(f"{act}/again", stage, unmatched)
        made(self.draft)
        return {first.family, second.family}

    async def _ask(
        self, act: str, stage: Stage, unmatched: Unmatched | None
    ) -> tuple[ModelCard, Edit]:
        """Shows less until the prompt fits. One that does not fit is never sent, and is free."""
        files = self.draft.files
        read = [p for p in stage.read if is_renderer_file(p) and p in files and p != stage.target]
        call_context = self.work.call_context(self.job, act, "implementer")
        choices = [
            (read, self.failed, _FILE_MAX_TOKENS),
            *((read[:count], None, _FILE_MAX_TOKENS) for count in range(len(read), -1, -1)),
            ([], None, _REPLACEMENTS_MAX_TOKENS),
        ]
        for others, failed, max_tokens in choices:
            question = renderer.edit(
                stage,
                files,
                others,
                max_tokens,
                self.seed,
                failed=failed,
                unmatched=unmatched,
                brief=max_tokens < _FILE_MAX_TOKENS,
                **self.facts,
            )
            try:
                return await self.work.broker.ask(call_context, question)
            except NoAnswer as failure:
                if failure.reason != "too_long":
                    raise
        raise Impossible(
            f"{stage.target} is too long for the implementer's context. Change a shorter file, or "
            "add one. The owner can raise the model's context_tokens."
        )
