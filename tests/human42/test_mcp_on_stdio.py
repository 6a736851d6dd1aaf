"""`human42 mcp`, as an editor runs it."""

import pytest

from contract.errors import Forbidden, NotFound
from human42.cli.checks.connecting import check_connecting
from human42.cli.mcp_files import read_shared
from human42.stack.address import publish_deployment
from human42.stack.ports import free_port
from substrate.settings.folders import OWNER_SECRET, Folders
from tests.support.callers import favouring
from tests.support.mcp_clients import over_stdio, refused


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    for name, text in {
        "docs/plan.md": "Move to SQS in March.",
        "docs/.env": "KEY=7391",
        "build/out.txt": "Ignored.",
        ".gitignore": "build/",
        ".aws/config": "Hidden.",
        "../outside.txt": "Not shared.",
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "docs/link.txt").symlink_to(tmp_path / "outside.txt")
    return folder.resolve()


async def test_it_outlasts_the_worlds_absence_and_relays_files_progress_and_the_result(
    api, store, provider, project
):
    provider.script("scores", favouring("SQS"))
    asking = {"question": "Which queue?", "options": ["Kafka", "SQS"], "context": "We are four."}
    told = []

    async def on_progress(progress, total, message):
        told.append(message)

    async with over_stdio(store.folders.home, "--folder", project, mode="legacy") as client:
        listed = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(listed) == ["ask", "decision", "think", "recall"]
        assert "files" in listed["ask"].input_schema["properties"]
        assert refused(await client.call_tool("ask", asking)).endswith("human42 up")

        nowhere = {"local_url": f"http://127.0.0.1:{free_port()}"}
        publish_deployment(store.folders, api.publish_address().model_copy(update=nowhere))
        assert "did not answer" in refused(await client.call_tool("ask", asking))

        api.publish_address()
        store.folders.secret(OWNER_SECRET, renew=True)
        outside = asking | {"files": ["../outside.txt"]}
        assert "outside the folders" in refused(await client.call_tool("ask", outside))
        result = await api.answered(
            client.call_tool("ask", asking | {"files": ["docs"]}, None, on_progress)
        )
        assert not (await client.call_tool("recall", {"query": "queues"})).is_error
    view = await api.read(result.structured_content["id"])
    assert [each["name"] for each in view["context"]] == ["notes", "docs/plan.md"]
    assert (result.structured_content["winner"], bool(told)) == ("SQS", True)
    assert result.content[-1].text.endswith("'docs/.env'")


def test_a_model_can_name_only_what_the_folder_would_give_as_context(project):
    read = read_shared([project], ["docs/plan.md", str(project / "docs"), "./docs/../docs"])
    assert [each.name for each in read.files] == ["docs/plan.md"]
    whole = read_shared([project], ["."])
    assert ([e.name for e in whole.files], whole.skipped) == (
        [".gitignore", "docs/plan.md"],
        ["docs/.env"],
    )
    for path in ("../outside.txt", str(project.parent), "docs/link.txt"):
        with pytest.raises(Forbidden):
            read_shared([project], [path])
    for path in ("docs/.env", "build/out.txt", ".aws/config", "absent.md", "-", "doc"):
        with pytest.raises(NotFound):
            read_shared([project], [path])


async def test_doctor_tries_both_ways_in_with_the_token_at_hand(api, store, tmp_path):
    async def results(address, folders):
        return {c.name: (c.result, c.message) async for c in check_connecting(address, folders)}

    address, elsewhere = api.publish_address(), Folders(tmp_path / "elsewhere", tmp_path)
    store.folders.secret(OWNER_SECRET)
    assert await results(address, store.folders) == {
        "mcp": ("ok", f"clients can connect at {api.url}/mcp"),
        "openai": ("ok", f"clients can connect at {api.url}/v1"),
    }
    assert await results(address, elsewhere) == {}
    elsewhere.secret(OWNER_SECRET)
    found = (await results(address, elsewhere)).values()
    assert [(result, "refuses the token" in told) for result, told in found] == [
        ("failed", True)
    ] * 2
