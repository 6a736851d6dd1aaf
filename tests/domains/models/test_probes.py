from contextlib import suppress
from typing import get_args

from contract.vocabulary import ModelRole
from substrate.llm.failures import NoAnswer
from tests.support.brokers import entry


async def test_each_role_has_probes_whose_prompts_can_be_written(make_broker, provider):
    roles = get_args(ModelRole)
    broker = await make_broker(
        models=[entry(role, roles=[role], capabilities=["vision"]) for role in roles]
    )
    for model in broker.models:
        # The scripted replies need not suit every probe.
        with suppress(NoAnswer):
            await broker.probe(model, every_kind=True)
    assert {"assessment", "vote", "plan", "review", "picture"} <= {
        call.purpose for call in provider.calls
    }
