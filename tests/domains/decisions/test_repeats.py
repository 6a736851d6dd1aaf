import pytest

from contract.decisions import NewDecision
from contract.errors import Conflict
from domains.decisions.service import ask_as_owner

ASKED = {"question": "Move?", "options": ["Yes", "No"], "context": [{"name": "n", "text": "Rent."}]}


@pytest.mark.parametrize("stored_by_version_1", [False, True])
async def test_a_key_finds_its_decision_and_refuses_another(store, stored_by_version_1):
    async def asking(**changed):
        return await ask_as_owner(store.owner, NewDecision(**ASKED | changed), key="a key")

    await store.found()
    first = await asking()
    if stored_by_version_1:
        await store.sql("UPDATE questions SET fingerprint = repeat('a', 64)")
    assert await asking() == first
    for changed in ({"question": "Stay?"}, {"context": [{"name": "n", "text": "Rain."}]}):
        with pytest.raises(Conflict, match="another decision"):
            await asking(**changed)
