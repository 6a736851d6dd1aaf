"""Intake on the embedded models: the encoder assesses, and moderates with the chat model."""

import asyncio
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Final

from contract.text import Untrusted
from contract.vocabulary import ProhibitedClass
from contract.wording import thought_wording
from substrate.encoder.embedder import shared_encoder
from substrate.llm import replies
from substrate.llm.model import PROBE_TEXT, Model, assessment_of
from substrate.llm.replies import Assessment
from substrate.llm.small_model import SmallModel

# The chat model is alarmed by single words, and the encoder by topics, so their log-odds are
# summed. docs/models.md has the error rates.
_ENCODER_WEIGHT: Final = 0.25
_THRESHOLD: Final = 1.0
_BANNING_THRESHOLD: Final = 1.8


class EncoderServer:
    """Answers like a provider, so that its calls are queued and recorded like any other."""

    def __init__(self, folder: Path) -> None:
        # Imported here, so that a world on other models never loads the runtime.
        from substrate.encoder.heads import Reader

        self._reader = Reader(shared_encoder(folder))

    async def send(self, request: dict[str, Any], queue: str) -> str:
        if request["task"] == "screening":
            return json.dumps(
                asdict(await asyncio.to_thread(self._reader.screen, request["input"]))
            )
        kind, features = await asyncio.to_thread(self._reader.assess, request["input"])
        return json.dumps({"kind": kind, "features": features})

    async def answers(self) -> bool:
        return True

    async def key_is_unlimited(self) -> None:
        return None

    async def close(self) -> None:
        pass


@dataclass(frozen=True)
class EncoderModel(Model):
    """The encoder's pair, which has only the roles of intake."""

    chat: SmallModel

    async def probe(self) -> None:
        await self._read("assessment", PROBE_TEXT)

    async def assess(self, thought: Untrusted) -> Assessment:
        assessment = assessment_of(await self._read("assessment", thought))
        if assessment.kind != "question" and "?" not in thought.unquoted:
            return assessment
        return replace(assessment, form=(await self.chat.read_form(thought)).form)

    async def moderate(self, thought: Untrusted, *, again: bool = False) -> ProhibitedClass | None:
        if again:
            return await self.screen(thought)
        unsafe = await self.chat.unsafe_log_odds(thought)
        likeliest, prohibited = await self._screening(thought)
        return likeliest if unsafe + _ENCODER_WEIGHT * prohibited > _THRESHOLD else None

    async def screen(self, text: Untrusted) -> ProhibitedClass | None:
        """For a refusal either model may carry the other. For a ban each must say so by itself."""
        likeliest, prohibited = await self._screening(text)
        both = prohibited > 0 and await self.chat.unsafe_log_odds(text) > _BANNING_THRESHOLD
        return likeliest if both else None

    async def _screening(self, text: Untrusted) -> tuple[ProhibitedClass, float]:
        screening = await self._read("screening", text)
        return replies.one_of(screening["likeliest"], thought_wording.PROHIBITED), screening[
            "log_odds"
        ]

    async def _read(self, task: str, text: Untrusted) -> dict[str, Any]:
        async with self.session.to(self.pair) as ask:
            return await ask(task, {"task": task, "input": text.unquoted}, replies.decoded)
