"""What the implementer is asked at each turn: its task, what it has done, and its next action."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Final, get_args

from contract.parameters import ModelCard
from contract.text import Untrusted, printable
from contract.workloads import Action, ImplementerTurn
from domains.workloads.excerpts import ends_of, start_of
from mind.budget import thinking_tokens
from prompts.render import render
from substrate.llm import replies
from substrate.llm.by_schema import TEXT, Json, Question, choice_of, object_of
from substrate.llm.context_window import estimated_tokens, text_tokens
from substrate.llm.failures import InvalidReply

_FRAMING: Final = "workload/implement"
_REPLY_MAX_TOKENS: Final = 4000
_RESULT_MAX_CHARS: Final = 16_000
# A longer prompt costs more at every turn than it helps.
_PROMPT_MAX_TOKENS: Final = 60_000
_FIELDS: Final = ("path", "text", "new_text")
_SCHEMA: Final = object_of(
    reason=TEXT, action=choice_of(get_args(Action)), **dict.fromkeys(_FIELDS, TEXT)
)


@dataclass(frozen=True, repr=False)
class _Shown:
    """A turn as the prompt gives it back."""

    said: Untrusted
    result: Untrusted

    @property
    def tokens(self) -> int:
        return text_tokens(json.dumps([self.said.unquoted, self.result.unquoted])) + 50


def result_room_chars(models: Sequence[ModelCard]) -> int:
    """How much of one action's result is kept: about a quarter of the smallest prompt."""
    return min(_RESULT_MAX_CHARS, _prompt_tokens(models) // 2)


def next_action(
    models: Sequence[ModelCard],
    turns: Sequence[ImplementerTurn],
    files: str,
    outputs: Mapping[str, str],
    **facts: object,
) -> Question[ImplementerTurn]:
    room, chars = _prompt_tokens(models), result_room_chars(models)
    facts |= {
        "files": start_of(files, chars // 3),
        "outputs": [
            (Untrusted(name), ends_of(output, chars // 2 // len(outputs)))
            for name, output in outputs.items()
        ],
    }
    room -= estimated_tokens(render(_FRAMING, turns=(), **facts))
    facts["turns"] = _fitted(turns, room, chars)
    return Question("implement", facts, _SCHEMA, _turn_of, _reply_tokens(models), framing=_FRAMING)


def _fitted(turns: Sequence[ImplementerTurn], room_tokens: int, chars: int) -> list[_Shown]:
    """The latest turns whole, earlier ones without their texts, and the earliest not at all."""
    shown: list[_Shown] = []
    is_tight = False
    for turn in reversed(turns):
        whole = _whole(turn, chars)
        is_tight |= whole.tokens > (room_tokens * 0.8 if shown else room_tokens)
        each = _brief(turn, whole.result if not shown else None) if is_tight else whole
        if (room_tokens := room_tokens - each.tokens) < 0:
            break
        shown.append(each)
    return shown[::-1]


def _whole(turn: ImplementerTurn, chars: int) -> _Shown:
    said = turn.model_dump(mode="json", by_alias=False, exclude={"result"})
    result = (turn.result or Untrusted("")).unquoted
    return _Shown(Untrusted(json.dumps(said, ensure_ascii=False)), ends_of(result, chars + 200))


def _brief(turn: ImplementerTurn, result: Untrusted | None) -> _Shown:
    cut = {name: start_of(getattr(turn, name).unquoted, 150) for name in ("reason", *_FIELDS)}
    brief = _whole(turn.model_copy(update=cut), 0)
    return _Shown(brief.said, result or brief.result)


def _turn_of(reply: Json) -> ImplementerTurn:
    """A model that is not held to the schema leaves out the fields that its action does not use."""
    given = {name: reply.get(name) or "" for name in ("reason", *_FIELDS)}
    if not all(isinstance(each, str | int) for each in given.values()):
        raise InvalidReply
    words = {name: printable(str(each)) for name, each in given.items()}
    action = replies.one_of(reply.get("action"), get_args(Action))
    # Content in the wrong field would otherwise empty the file.
    if action == "write" and not words["new_text"]:
        words |= {"text": "", "new_text": words["text"]}
    return ImplementerTurn(action=action, **words | {"path": words["path"].strip()})


def _implementers(models: Sequence[ModelCard]) -> list[ModelCard]:
    return [each for each in models if "implementer" in each.roles] or list(models)


def _reply_tokens(models: Sequence[ModelCard]) -> int:
    return min(_REPLY_MAX_TOKENS, *(each.context_tokens // 4 for each in _implementers(models)))


def _prompt_tokens(models: Sequence[ModelCard]) -> int:
    left = min(each.context_tokens - thinking_tokens(each) for each in _implementers(models))
    return max(min(left - _reply_tokens(models), _PROMPT_MAX_TOKENS), 1000)
