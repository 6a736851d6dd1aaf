"""What the implementer is asked at each turn: its task, what it has done, and its next action."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final, get_args

from contract.parameters import ModelCard
from contract.text import Untrusted, printable, quote_as_own_turn
from contract.workloads import Action, ImplementerTurn
from domains.workloads.excerpts import ends_of, quoted_tokens, start_of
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
_FIRST_READS_MAX: Final = 3
_BRIEF_TOKENS: Final = 100
_TURN_TOKENS: Final = 50
_FIELDS: Final = ("path", "text", "new_text")
_WORDS: Final = ("reason", *_FIELDS)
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
        own = text_tokens(quote_as_own_turn(self.said))
        return own + quoted_tokens(self.result) + _TURN_TOKENS


def result_room_chars(models: Sequence[ModelCard]) -> int:
    """How much of one action's result is kept. Code of that length fills a third of a prompt."""
    return min(_RESULT_MAX_CHARS, _prompt_tokens(models) // 2)


def next_action(
    models: Sequence[ModelCard],
    turns: Sequence[ImplementerTurn],
    files: str,
    outputs: Mapping[str, str],
    **facts: object,
) -> Question[ImplementerTurn]:
    room, reply_tokens = _prompt_tokens(models), _reply_tokens(models)
    facts |= {
        "files": start_of(files, room // 10),
        "outputs": [
            (Untrusted(name), ends_of(output, room // 6 // len(outputs)))
            for name, output in outputs.items()
        ],
        "reply_chars": 2 * reply_tokens,
        "repeats": (repeats := _repeats(turns)),
    }
    # With one empty turn, for all that the last of them adds.
    blank = _Shown(Untrusted(""), Untrusted(""))
    room -= estimated_tokens(render(_FRAMING, turns=[blank], **facts))
    facts["turns"] = _fitted(turns, room)
    # A model that has begun to repeat itself goes on doing so, unless its reply is sampled.
    seed = len(turns) if repeats else None
    return Question(
        "implement", facts, _SCHEMA, _turn_of, reply_tokens, seed=seed, framing=_FRAMING
    )


def first_reads(task: Untrusted, files: str) -> list[ImplementerTurn]:
    """The files that the task names are read unasked, which spares a call for each."""
    known = set(files.splitlines())
    words = (word.removeprefix("./").rstrip(".") for word in re.findall(r"[\w./-]+", task.unquoted))
    named = [word for word in dict.fromkeys(words) if word in known][:_FIRST_READS_MAX]
    reading = {"reason": "The task names it.", "action": "read", "text": "", "new_text": ""}
    return [ImplementerTurn(path=path, **reading) for path in named]


def unusable(result: str) -> ImplementerTurn:
    return ImplementerTurn(reason="", action=None, result=result, **dict.fromkeys(_FIELDS, ""))


def _repeats(turns: Sequence[ImplementerTurn]) -> bool:
    """Whether its last action was the one before again, with the same result."""
    last = [each.model_dump(exclude={"reason"}) for each in turns[-2:]]
    return len(last) == 2 and last[0] == last[1]


def _fitted(turns: Sequence[ImplementerTurn], room_tokens: int) -> list[_Shown]:
    """The latest turns whole, earlier ones in brief, and the earliest not at all.

    The last is always there, or the model would be asked the same again, and answer the same.
    """
    shown: list[_Shown] = []
    is_tight = False
    for turn in reversed(turns):
        result = (turn.result or Untrusted("")).unquoted
        each = _Shown(_said(turn), ends_of(result, _PROMPT_MAX_TOKENS))
        if is_tight := is_tight or each.tokens > room_tokens * 0.8:
            cut = {name: start_of(getattr(turn, name).unquoted, _BRIEF_TOKENS) for name in _WORDS}
            each = _Shown(_said(turn.model_copy(update=cut)), Untrusted(""))
            left = _BRIEF_TOKENS if shown else (room_tokens - each.tokens) * 4 // 5
            each = replace(each, result=ends_of(result, left))
        if (room_tokens := room_tokens - each.tokens) < 0 and shown:
            break
        shown.append(each)
    return shown[::-1]


def _said(turn: ImplementerTurn) -> Untrusted:
    said = turn.model_dump(mode="json", by_alias=False, exclude={"result"})
    return Untrusted(json.dumps(said if turn.action else {}, ensure_ascii=False))


def _turn_of(reply: Json) -> ImplementerTurn:
    """A model that is not held to the schema leaves out the fields that its action does not use."""
    given = {name: reply.get(name) or "" for name in _WORDS}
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
