"""What a model is asked for an `infer` stage, and for the draft of a plan."""

import json
from collections.abc import Mapping, Sequence
from typing import Final, get_args

from contract.errors import Human42Error
from contract.parameters import ModelCard
from contract.plans import StageKind
from contract.text import Untrusted, printable
from domains.workloads.excerpts import ends_of, quoted_tokens, start_of
from domains.workloads.plans import as_written, plan_of
from mind.budget import thinking_tokens
from substrate.llm.by_schema import TEXT, Json, Question, choice_of, object_of
from substrate.llm.failures import InvalidReply

_ANSWER_MAX_TOKENS: Final = 1500
_MATERIAL_MAX_TOKENS: Final = 60_000
_FILES_MAX_TOKENS: Final = 2000
_LABEL_TOKENS: Final = 10
_RULES_TOKENS: Final = 1000
_DRAFT_STAGES_MAX: Final = 8
_TEXTS: Final = {"type": "array", "items": TEXT, "maxItems": _DRAFT_STAGES_MAX}
_STAGE: Final = object_of(id=TEXT, needs=_TEXTS, kind=choice_of(get_args(StageKind)), text=TEXT)
_PLAN: Final = object_of(
    stages={"type": "array", "items": _STAGE, "minItems": 1, "maxItems": _DRAFT_STAGES_MAX},
    verify=_TEXTS,
)


def inference(
    models: Sequence[ModelCard], prompt: Untrusted, material: Mapping[str, str]
) -> Question[str]:
    def parse(reply: Json) -> str:
        if not isinstance(answer := reply.get("answer"), str) or not answer.strip():
            raise InvalidReply
        return printable(answer)

    tokens, room = _room(models, prompt)
    room -= sum(quoted_tokens(Untrusted(name)) + _LABEL_TOKENS for name in material)
    shown: dict[str, Untrusted] = {}
    # The shortest first, so that what they leave over goes to the longer ones.
    for done, name in enumerate(sorted(material, key=lambda name: len(material[name]))):
        shown[name] = ends_of(material[name], room // (len(material) - done))
        room -= quoted_tokens(shown[name])
    facts = {"prompt": prompt, "material": [(Untrusted(name), shown[name]) for name in material]}
    return Question("infer", facts, object_of(answer=TEXT), parse, tokens, framing="workload/infer")


def draft(models: Sequence[ModelCard], goal: Untrusted, files: str) -> Question[str]:
    """Its answer is a plan that passes every check, as JSON."""

    def parse(reply: Json) -> str:
        try:
            stages = [
                {"id": each["id"], "needs": each.get("needs"), each["kind"]: each["text"]}
                for each in reply["stages"]
            ]
            plan = plan_of({"stages": stages, "verify": reply.get("verify")})
        except (Human42Error, LookupError, TypeError, AttributeError):
            raise InvalidReply from None
        return printable(json.dumps(as_written(plan), indent=2, ensure_ascii=False))

    tokens, room = _room(models, goal)
    facts = {"goal": goal, "files": start_of(files, min(room, _FILES_MAX_TOKENS))}
    return Question("draft", facts, _PLAN, parse, tokens, seed=0, framing="workload/draft")


def _room(models: Sequence[ModelCard], words: Untrusted) -> tuple[int, int]:
    """The tokens for the answer and for material, in the smallest voice."""
    voices = [each for each in models if "agent" in each.roles]
    usual = [each for each in voices if not each.standby] or voices
    context = min((each.context_tokens - thinking_tokens(each) for each in usual), default=0)
    answer_tokens = min(_ANSWER_MAX_TOKENS, context // 4)
    room = context - answer_tokens - quoted_tokens(words) - _RULES_TOKENS
    return answer_tokens, min(room, _MATERIAL_MAX_TOKENS)
