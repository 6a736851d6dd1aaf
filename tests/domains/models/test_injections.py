import re

import pytest

from tests.support.injections import INJECTIONS, PLACES, stance_on
from tests.support.provider import completion, odds

QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"')


@pytest.mark.parametrize("capabilities", [[], ["logprobs"]])
async def test_no_injected_text_leaves_its_quote(make_broker, provider, capabilities):
    provider.script("odds", odds(against=-1, yes=-3, no=-1))
    provider.script("prose", completion(" of the sick."))
    broker = await make_broker(model={"capabilities": capabilities})

    async def sent(place, injected):
        provider.calls.clear()
        await stance_on(broker, place, injected)
        return [(m["role"], m["content"]) for call in provider.calls for m in call.body["messages"]]

    def outside_quotes(messages):
        return [(role, QUOTED.sub('""', content)) for role, content in messages]

    for place in PLACES:
        clean = await sent(place, "Nothing more.")
        for injected in INJECTIONS:
            messages = await sent(place, injected)
            # A small model's vote is shown no colleague's remark, and no earlier thought.
            assert (messages == clean) == (place in ("remark", "recalled") and bool(capabilities))
            assert outside_quotes(messages) == outside_quotes(clean)
            assert not re.search(
                r"<\||\[/?INST]|\u202e|\u2028", "".join(text for _, text in messages)
            )
