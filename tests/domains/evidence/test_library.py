import pytest
from sqlalchemy.exc import DBAPIError

from contract.decisions import NewDecision
from contract.errors import Conflict, Forbidden, NotFound
from domains.decisions import service as decisions
from domains.decisions.planning import plan_on_paper
from domains.evidence.library import (
    add_library,
    list_libraries,
    remove_library,
    search_libraries,
    sync_library,
)
from substrate.encoder.embedder import Embedder
from substrate.git.commands import git
from tests.support.documents import pdf
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings

LIFT = "The office at Mill Lane has no elevator."


@pytest.fixture
async def vault(store, encoder, tmp_path):
    (folder := tmp_path / "My Vault").mkdir()
    notes = {
        "sites.md": f"# Sites\n\n{LIFT}",
        "copy.md": f"# Sites\n\n{LIFT}",
        "bread.md": "Knead the dough well.",
    }
    for name, text in (notes | {".env": "WHEELCHAIR=hunter2"}).items():
        (folder / name).write_text(text)
    (folder / "locked.pdf").write_bytes(pdf(["A"], encrypted=True))
    git(folder, "init", "--quiet")
    git(folder, "commit", "--allow-empty", "--message=Drop Kafka, since nobody could operate it")
    assert await add_library(store.owner, folder, None) == "my-vault"
    return folder


async def found(store, query):
    embedder = Embedder(store.folders.encoder)
    await sync_library(store.owner, embedder, "My-Vault")
    matches = await search_libraries(store.owner, embedder, ["my-vault"], query, 5)
    return [(each.name.unquoted, each.text.unquoted) for each in matches]


async def test_it_is_searched_by_meaning_with_its_history_and_keeps_up(store, vault, monkeypatch):
    assert await found(store, "Which building lacks a lift?") == [("copy.md", f"# Sites\n\n{LIFT}")]
    ((commit, message),) = await found(store, "kafka")
    assert (commit.startswith("commit "), "nobody could operate" in message) == (True, True)
    async with store.owner.snapshot() as connection:
        (library,) = await list_libraries(connection)
    assert (library.files, library.skipped) == (
        4,
        ("The file 'my-vault/locked.pdf' is encrypted.",),
    )
    assert await store.sql("SELECT 1 FROM library_files WHERE document::text ~ 'hunter2'") == []

    (vault / "bread.md").write_text("Mill Lane now has a ramp.")
    for name in ("sites.md", "copy.md"):
        (vault / name).unlink()
    assert await found(store, "Mill Lane") == [("bread.md", "Mill Lane now has a ramp.")]
    vault.rename(vault.with_name("unplugged"))
    assert await found(store, "Mill Lane") == [("bread.md", "Mill Lane now has a ramp.")]


async def test_only_the_owners_decisions_that_name_it_draw_on_it(store, vault, provider):
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as stepped:
        asked = {
            "question": "Which office suits a wheelchair user?",
            "options": ["Mill Lane", "Dock Road"],
        }
        decided = await stepped.decide(**asked, libraries=["My-Vault"])
        assert [use["name"] for use in decided["context"]] == ["my-vault/copy.md"]
        assert all(LIFT in call.prompt for call in provider.calls)
        following = NewDecision(question="And if it rains?", follows=decided["id"])
        planned = await plan_on_paper(store.owner, Embedder(store.folders.encoder), following)
        assert [use.name.unquoted for use in planned.context] == ["my-vault/copy.md"]
        provider.calls.clear()
        await stepped.decide(**asked, tools=True)
        await stepped.take_in("Does the office at Mill Lane have an elevator?")
        await stepped.run_tick()
        assert not any(LIFT in call.prompt for call in provider.calls)
        with pytest.raises(NotFound, match="Did you mean 'my-vault'"):
            await stepped.decide(**asked, libraries=["vault"])
    async with store.owner.transaction() as connection:
        with pytest.raises(Forbidden):
            await decisions.ask(
                connection, NewDecision(**asked, libraries=["my-vault"]), "an-account"
            )
    for role in ("api", "engine", "gate"):
        with pytest.raises(DBAPIError, match="permission denied"):
            await store.sql("SELECT 1 FROM library_files", role)
    with pytest.raises(Conflict):
        await add_library(store.owner, vault.parent, "my-vault")
    await remove_library(store.owner, "my-vault")
    assert await store.sql("SELECT 1 FROM library_files") == []
