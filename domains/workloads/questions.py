"""What a model is asked for an `infer` stage, and for the draft of a plan."""

import json
from collections.abc import Mapping, Sequence
from typing import Final, get_args

from contract.errors import Human42Error
from contract.parameters import ModelCard
from contract.plans import StageKind
from contract.text import Untrusted, printable
from domains.workloads.excerpts import ends_of, start_of
from domains.workloads.plans import as_written, plan_of
from mind.budget import thinking_tokens
from substrate.llm.by_schema import TEXT, Json, Question, choice_of, object_of
from substrate.llm.context_window import text_tokens
from substrate.llm.failures import InvalidReply

_ANSWER_MAX_TOKENS: Final = 1500
_MATERIAL_MAX_CHARS: Final = 100_000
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

    tokens, chars = _room(models, prompt)
    shown: dict[str, Untrusted] = {}
    # The shortest first, so that what they leave over goes to the longer ones.
    for left, name in enumerate(sorted(material, key=lambda name: len(material[name]))):
        shown[name] = ends_of(material[name], chars // (len(material) - left))
        chars = max(chars - len(shown[name].unquoted), 0)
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
        return json.dumps(as_written(plan), indent=2, ensure_ascii=False)

    tokens, chars = _room(models, goal)
    facts = {"goal": goal, "files": start_of(files, min(chars, 4000))}
    return Question("draft", facts, _PLAN, parse, tokens, seed=0, framing="workload/draft")


def _room(models: Sequence[ModelCard], words: Untrusted) -> tuple[int, int]:
    """The tokens for the answer, and the characters for material, in the smallest voice."""
    voices = [each for each in models if "agent" in each.roles]
    usual = [each for each in voices if not each.standby] or voices
    context = min((each.context_tokens - thinking_tokens(each) for each in usual), default=0)
    answer_tokens = min(_ANSWER_MAX_TOKENS, context // 4)
    # Code can take a token for each character.
    chars = context - answer_tokens - text_tokens(words.unquoted) - _RULES_TOKENS
    return answer_tokens, max(min(chars, _MATERIAL_MAX_CHARS), 0)
