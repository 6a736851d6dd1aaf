"""`wait` holds the answer about a decision until it has closed."""

import asyncio

import httpx2
import pytest

from contract.decisions import NewDecision
from domains.decisions.service import ask_as_owner
from human42 import Client
from tests.support.brokers import until


@pytest.fixture
async def decision(api, store):
    return await ask_as_owner(store.owner, NewDecision(question="Which?", options=["A", "B"]))


async def test_the_client_is_answered_when_the_decision_closes(api, decision):
    with Client(api.url, api.token) as client:
        waiting = asyncio.create_task(asyncio.to_thread(client.decision, decision, wait=True))
        await until(lambda: api.world.closings._watchers)
        await api.decide()
        assert (await waiting).status == "decided"


async def test_the_wait_is_bounded_and_shows_a_stranger_nothing(api, decision):
    path, owner = f"/v1/decisions/{decision}", {"Authorization": f"Bearer {api.token}"}
    async with httpx2.AsyncClient(base_url=api.url, trust_env=False, timeout=60) as http:
        assert (await http.get(f"{path}?wait=1", headers=owner)).json()["status"] == "asked"
        assert "error" in (await http.get(f"{path}?wait=26", headers=owner)).json()
        assert (await http.get(f"{path}?wait=25")).status_code == 404
    assert not api.world.closings._watchers
