import pytest
from sqlalchemy import Engine, event
from sqlalchemy.exc import DBAPIError

from contract.decisions import NewDecision
from contract.errors import Conflict, Forbidden, NotFound
from contract.evidence import CONTEXT_MAX_CHARS, Document
from domains.decisions import service as decisions
from domains.decisions.planning import plan_on_paper
from domains.evidence.index import embed_passages
from domains.evidence.library import (
    add_library,
    draw_from_libraries,
    embed_once,
    list_libraries,
    remove_library,
    search_libraries,
    sync_library,
)
from substrate.documents import reading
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


async def test_a_file_with_no_room_does_not_keep_a_later_one_from_being_drawn(store, vault):
    (vault / "long.md").write_text(f"{LIFT} Its elevator shaft is empty. " * 9)
    await found(store, "elevator")
    embedder = Embedder(store.folders.encoder)
    own = Document(name="own", text="x" * (CONTEXT_MAX_CHARS - 100))
    for beside, names in (([], {"long.md", "copy.md"}), ([own], {"copy.md"})):
        drawn = await draw_from_libraries(
            store.owner, embedder, ["my-vault"], ["elevator shaft"], beside
        )
        assert {each.name.unquoted.removeprefix("my-vault/") for each in drawn} == names


async def test_a_file_that_was_too_heavy_is_tried_again_only_once_it_changes(
    store, vault, monkeypatch
):
    (vault / "plan.pdf").write_bytes(content := pdf(["Zeppelins"]))
    with monkeypatch.context() as patch:
        patch.setattr(reading, "FILE_SECONDS", 0.001)
        assert await found(store, "Zeppelins") == []
    assert await found(store, "Zeppelins") == []
    (vault / "plan.pdf").write_bytes(content)
    assert await found(store, "Zeppelins") == [("plan.pdf", "Zeppelins")]


async def test_held_vectors_are_fetched_in_one_query_and_keep_their_order(store, vault):
    await found(store, "bread")
    rows = await store.sql("SELECT document FROM library_files ORDER BY name")
    documents = [Document.model_validate(row.document) for row in rows]
    documents.insert(1, Document.model_validate(rows[0].document | {"text": "Not in a library"}))
    embedder, asked = Embedder(store.folders.encoder), []

    def note(connection, cursor, statement, *_):
        asked.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        vectors = await embed_once(store.owner, embedder, documents)
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert sum("library_files" in each for each in asked) == 1
    assert vectors == b"".join([(await embed_passages([d], embedder)).tobytes() for d in documents])
