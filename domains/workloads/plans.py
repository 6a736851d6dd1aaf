"""Reads a plan as people write it, and refuses one that cannot be carried out."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, Final, get_args

from contract import plans
from contract.decisions import NewDecision
from contract.errors import Human42Error, InvalidRequest, TooLarge, nearest
from contract.figures import size
from contract.plans import Plan, PlanStage, StageKind
from contract.text import Untrusted, cleaned
from domains.decisions.requests import checked
from mind.options import YES_AND_NO, sameness

_KINDS: Final = get_args(StageKind)
_EXAMPLE: Final = (
    'Write it as {"stages": [{"id": "build", "run": "make"}], "verify": ["make test"]}.'
)
_ONE_KIND: Final = 'Give it one of "run", "infer", "decide" and "implement".'


def read_plan(content: bytes) -> Plan:
    if len(content) > plans.PLAN_MAX_BYTES:
        raise TooLarge(f"The plan is over {size(plans.PLAN_MAX_BYTES)}.", "Split it.")
    try:
        written = json.loads(content, object_pairs_hook=_each_key_once, strict=False)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InvalidRequest(
            f"The plan is not JSON: {error.msg.removesuffix(' at')} at {where}.",
            "JSON takes straight double quotes, no comments, and no comma after a last item.",
        ) from None
    except UnicodeDecodeError:
        raise InvalidRequest("The plan is not UTF-8 text.", "Save it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise InvalidRequest(
            "The plan is nested too deeply, or has an endless number.", _EXAMPLE
        ) from None
    return plan_of(written)


def plan_of(written: object) -> Plan:
    fields = _object(written, "The plan", ("stages", "verify"))
    if not isinstance(listed := fields.get("stages", []), list):
        raise InvalidRequest('The plan\'s "stages" is not a list.', _EXAMPLE)
    verify = _texts(fields.get("verify"), 'The plan\'s "verify"')
    if not (listed or verify):
        raise InvalidRequest("The plan has no stages, and nothing to verify.", _EXAMPLE)
    _at_most(len(listed), plans.STAGES_MAX, "stages")
    _at_most(len(verify), plans.VERIFY_COMMANDS_MAX, "commands to verify")
    stages = [_stage(each, number) for number, each in enumerate(listed, 1)]
    _at_most(sum(len(stage.needs) for stage in stages), plans.NEEDS_MAX, "needs")
    implementing = sum(stage.kind == "implement" for stage in stages)
    _at_most(implementing, plans.IMPLEMENT_STAGES_MAX, '"implement" stages')
    _check_order(stages)
    return Plan(stages=stages, verify=verify)


def as_written(plan: Plan) -> dict[str, Any]:
    """The form that `plan_of` reads."""

    def written(stage: PlanStage) -> dict[str, Any]:
        work: object = stage.text.unquoted
        if (stage.options, stage.expect) not in (((), ()), (YES_AND_NO, YES_AND_NO[:1])):
            work = {"question": work} | stage.model_dump(mode="json", include={"options", "expect"})
        return {"id": stage.id, "needs": list(stage.needs), stage.kind: work}

    verify = [each.unquoted for each in plan.verify]
    return {"stages": list(map(written, plan.stages)), "verify": verify}


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = [(key.strip().lower(), value) for key, value in pairs]
    if repeated := _repeated([key for key, _ in fields]):
        cause = f"The plan gives {repeated[:50]!a} twice in one place."
        raise InvalidRequest(cause, "Keep one, or make a stage of each.")
    return dict(fields)


def _stage(written: object, number: int) -> PlanStage:
    fields = _object(written, f"Stage {number}", ("id", "needs", *_KINDS))
    name = _id(fields.get("id"), f'The "id" of stage {number}')
    whose, needs = f"Stage {name!r}", fields.get("needs", [])
    needs = [_id(each, f"A need of stage {name!r}") for each in _listed(needs)]
    if len(kinds := [kind for kind in _KINDS if kind in fields]) != 1:
        has = " and ".join(f'"{kind}"' for kind in kinds) or "nothing to do"
        raise InvalidRequest(f"{whose} has {has}.", _ONE_KIND)
    (kind,) = kinds
    work = (
        _decision(fields[kind], whose)
        if kind == "decide"
        else {"text": _text(fields[kind], f'{whose}: its "{kind}"')}
    )
    return PlanStage(id=name, needs=tuple(dict.fromkeys(needs)), kind=kind, **work)


def _decision(written: object, whose: str) -> dict[str, Any]:
    given = written if isinstance(written, dict) else {"question": written}
    fields = _object(given, f"{whose}: its decision", ("question", "options", "expect"))
    question = _text(fields.get("question"), f"{whose}: its question")
    options = _texts(fields.get("options"), f'{whose}: its "options"') or YES_AND_NO
    expect = _texts(fields.get("expect"), f'{whose}: its "expect"') or YES_AND_NO[:1]
    try:
        checked(NewDecision(question=question.unquoted, options=[o.unquoted for o in options]))
    except Human42Error as error:
        raise InvalidRequest(f"{whose}: {error.cause}", error.remedy) from None
    if not set(map(sameness, expect)) <= set(map(sameness, options)):
        cause = f"{whose} does not say which of its options let the plan go on."
        raise InvalidRequest(cause, 'Name one or more of them under "expect".')
    return {"text": question, "options": options, "expect": expect}


def _check_order(stages: Sequence[PlanStage]) -> None:
    names = [stage.id for stage in stages]
    if repeated := _repeated(names):
        raise InvalidRequest(f"Two stages have the id {repeated!r}.", "Give each its own.")
    for stage in stages:
        for unknown in sorted(set(stage.needs).difference(names)):
            raise InvalidRequest(
                f"Stage {stage.id!r} needs the unknown id {unknown!r}.",
                f"Did you mean {nearest(unknown, names)!r}?",
            )
    try:
        TopologicalSorter({stage.id: stage.needs for stage in stages}).prepare()
    except CycleError as error:
        cycle = " needs ".join(map(repr, reversed(error.args[1])))
        raise InvalidRequest(f"The stages form a cycle: {cycle}.", "Remove one need.") from None


def _object(written: object, whose: str, known: Collection[str]) -> dict[str, Any]:
    """A null counts as left out."""
    if not isinstance(written, dict):
        raise InvalidRequest(f"{whose} is not a JSON object.", _EXAMPLE)
    for unknown in sorted(written.keys() - known):
        cause = f"{whose} has the unknown key {unknown[:50]!a}."
        raise InvalidRequest(cause, f'Did you mean "{nearest(unknown, known)}"?')
    return {key: value for key, value in written.items() if value is not None}


def _id(written: object, what: str) -> str:
    """It also names a file, in which the stage's output is given to those that need it."""
    name = str(written).strip() if type(written) in (str, int) else ""
    fits = len(name) <= plans.STAGE_ID_MAX_CHARS and len(name.encode(errors="replace")) < 256
    if not (name.strip(".") and fits and name.isprintable()) or "/" in name:
        remedy = f"Give a name of up to {plans.STAGE_ID_MAX_CHARS} characters, with no slash."
        raise InvalidRequest(f"{what} is missing, or is no name.", remedy)
    return name


def _text(written: object, what: str) -> Untrusted:
    if not isinstance(written, str) or not cleaned(written):
        raise InvalidRequest(f"{what} is empty, or is not a string.", "Write it in double quotes.")
    if any(each == "\0" or "\ud800" <= each <= "\udfff" for each in set(written)):
        raise InvalidRequest(f"{what} holds a character that no text can.", "Remove it.")
    return Untrusted(written.replace("\r\n", "\n"))


def _texts(written: object, what: str) -> tuple[Untrusted, ...]:
    return tuple(_text(each, f"{what} has an item that") for each in _listed(written))


def _listed(written: object) -> list[object]:
    return written if isinstance(written, list) else [] if written in (None, "") else [written]


def _repeated(names: Sequence[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _at_most(count: int, most: int, what: str) -> None:
    if count > most:
        raise TooLarge(f"The plan has {count:,} {what}.", f"It may have up to {most:,}.")
