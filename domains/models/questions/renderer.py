"""What the implementer is asked about the renderer: which files to change, and then how."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Literal, get_args

from contract.text import Untrusted, cleaned, printable, shortened
from contract.wording.renderer_wording import WORDS
from domains.models.questions.implementer import STAGES_MAX, Edit, Plan, Stage
from substrate.git.trees import Tree
from substrate.llm import replies
from substrate.llm.by_schema import TEXT, Json, Question, choice_of, object_of
from substrate.llm.failures import InvalidReply
from substrate.renderer.files import renderer_files

How = Literal["replace", "append", "write", "delete"]

_NEW_FILE: Final = "new"
_PLAN_MAX_TOKENS: Final = 700
_READ_MAX: Final = 3
_REPLACEMENTS_MAX: Final = 20
_SUMMARY_CHARS: Final = 240
# A file's opening comment, and what it exports.
_TELLING: Final = re.compile(r"(?m)\A(?://|/\*).*|^export (?:\w+ )+\w+")


@dataclass(frozen=True, repr=False)
class Listed:
    """A file as the implementer sees it before it has read any."""

    path: str
    lines: int
    summary: Untrusted


def plan(seed: int, tree: Tree, **facts: object) -> Question[Plan]:
    def parse(reply: Json) -> Plan:
        if len(listed := replies.objects(reply.get("stages"))) > STAGES_MAX:
            raise InvalidReply
        stages = {
            number: Stage(
                replies.speech(each.get("goal")),
                "write_file",
                _path(each.get("new_path" if each.get("path") == _NEW_FILE else "path")),
                # In turn, so that each sees the names that those before it gave.
                [number - 1],
                [_path(path) for path in replies.listed(each.get("read", []))[:_READ_MAX]],
            )
            for number, each in enumerate(listed, 1)
        }
        return Plan(stages, cleaned("") if stages else replies.speech(reply.get("note")))

    read = {"type": "array", "items": TEXT, "maxItems": _READ_MAX}
    # A choice, since a weaker model spends its attempts on paths that it has misremembered.
    path = choice_of([*renderer_files(tree), _NEW_FILE])
    stage = object_of(goal=TEXT, path=path, new_path=TEXT, read=read)
    schema = object_of(stages={"type": "array", "items": stage, "maxItems": STAGES_MAX}, note=TEXT)
    facts |= {"most": STAGES_MAX, "most_read": _READ_MAX, "files": _listing(tree), "words": WORDS}
    return Question(
        "plan_renderer",
        facts,
        schema,
        parse,
        _PLAN_MAX_TOKENS,
        seed=seed,
        framing="change/renderer/plan",
    )


def edit(
    stage: Stage, tree: Tree, read: Sequence[str], max_tokens: int, seed: int, **facts: object
) -> Question[Edit]:
    """`read` are the other files that it is shown."""
    path = stage.target

    def parse(reply: Json) -> Edit:
        how = replies.one_of(reply.get("how"), get_args(How))
        if how == "delete":
            return lambda draft: draft.write(path, "")
        if how != "replace":
            kept = _code(tree[path]).unquoted if how == "append" and path in tree else ""
            apart = "\n" if kept and not kept.endswith("\n") else ""
            code = kept + apart + replies.string(reply.get("text"))
            return lambda draft: draft.write_code(path, code)
        pairs = [
            (replies.string(each.get("old")), replies.string(each.get("new")))
            for each in replies.objects(reply.get("replacements"))
        ]
        return lambda draft: draft.replace_code(path, pairs)

    pair = object_of(old=TEXT, new=TEXT)
    schema = object_of(
        how=choice_of(get_args(How)),
        replacements={"type": "array", "items": pair, "maxItems": _REPLACEMENTS_MAX},
        text=TEXT,
    )
    facts |= {
        "goal": stage.goal,
        "path": path,
        "current": _code(tree[path]) if path in tree else None,
        "others": {other: _code(tree[other]) for other in read},
        "words": WORDS,
    }
    return Question(
        "edit_renderer", facts, schema, parse, max_tokens, seed=seed, framing="change/renderer/edit"
    )


def _listing(tree: Tree) -> list[Listed]:
    def summary(content: bytes) -> Untrusted:
        told = "; ".join(_TELLING.findall(_code(content).unquoted))
        return shortened(Untrusted(told), _SUMMARY_CHARS)

    return [
        Listed(path, content.count(b"\n"), summary(content))
        for path, content in renderer_files(tree).items()
    ]


def _code(content: bytes) -> Untrusted:
    return Untrusted(content.decode(errors="replace"))


def _path(value: object) -> str:
    return printable(replies.string(value)).strip()
