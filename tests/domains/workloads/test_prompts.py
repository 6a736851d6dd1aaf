import pytest

from contract.text import Untrusted
from contract.workloads import ImplementerTurn
from domains.workloads import implementer, questions
from substrate.llm.context_window import fitted
from substrate.settings.registry import parameters
from tests.support.store import scripted_settings
from tests.support.task_driver import staff

TEXTS = {"markup": "<td></td>", "russian": "привет ", "emoji": "🙂", "prose": "plain words "}


def models(context_tokens):
    listed = [each | {"context_tokens": context_tokens} for each in staff("implementer")]
    return parameters(scripted_settings(models=listed)).models


def prompt(question, context_tokens):
    """Raises if it does not fit."""
    return fitted(question.framing, context_tokens - question.max_tokens, **question.facts)


@pytest.mark.parametrize("context_tokens", [4096, 32_000])
@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_a_prompt_fits_whatever_its_material_and_keeps_the_last_result(text, context_tokens):
    long, cards = text * 4000, models(context_tokens)
    turns = [
        ImplementerTurn(
            reason="", action="write", path="a", text="", new_text=long, result=f"{long} end {n}"
        )
        for n in range(6)
    ]
    facts = {"task": Untrusted("Mend it."), "verify": [], "network": False, "steps_left": 1}
    acting = implementer.next_action(cards, turns, long, {"a": long, "b": long}, **facts)
    assert "end 5" in prompt(acting, context_tokens)[-1]["content"]
    asking = questions.inference(cards, Untrusted("Sum it up."), {"a": long, "b": "short"})
    assert '"b": "short"' in prompt(asking, context_tokens)[-1]["content"]


def test_a_drafted_plan_holds_nothing_that_a_terminal_would_hide_or_obey():
    stage = {"id": "a", "kind": "run", "text": "make \u202e\x9b8m; rm x"}
    drafted = questions.draft(models(4096), Untrusted("Build it."), "").parse({"stages": [stage]})
    assert '"run": "make 8m; rm x"' in drafted
