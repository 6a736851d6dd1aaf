"""Replies that are on record, each found by the request that it answered."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Final, Literal

from contract.chain import sha256_hex
from contract.vocabulary import Failure
from substrate.llm.pictures import as_recorded

# The rest of a request is either compared apart, or says how to send it and not what is asked.
_ASKING: Final = ("messages", "stop", "logprobs", "task", "input")
# Each retry adds one to the sampling seed.
_RETRIES_MAX: Final = 10


@dataclass(frozen=True, repr=False)
class RecordedCall:
    seed: int | None
    temperature: float | None
    outcome: Literal["ok"] | Failure
    reply: str

    def answers(self, request: dict[str, Any]) -> bool:
        """A provider that takes no seed or temperature was sent none."""
        same_seed = self.seed is None or 0 <= self.seed - request.get("seed", 0) < _RETRIES_MAX
        return same_seed and self.temperature in (None, request.get("temperature"))


class RecordedReplies:
    def __init__(self) -> None:
        self._calls: defaultdict[str, list[RecordedCall]] = defaultdict(list)

    def add(self, model: str, request: str, outcome: Literal["ok"] | Failure, reply: str) -> None:
        sent = json.loads(request)
        call = RecordedCall(sent.get("seed"), sent.get("temperature"), outcome, reply)
        self._calls[_key(model, sent)].append(call)

    def find(self, model: str, request: dict[str, Any]) -> RecordedCall | None:
        """One that was answered comes before one that failed."""
        if not self._calls:
            return None
        same = (call for call in self._calls.get(_key(model, request), ()) if call.answers(request))
        return min(same, key=lambda call: call.outcome != "ok", default=None)


def _key(model: str, request: dict[str, Any]) -> str:
    return sha256_hex(json.dumps([model, *map(as_recorded(request).get, _ASKING)]).encode())
