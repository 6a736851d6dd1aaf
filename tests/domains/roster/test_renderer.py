"""The renderer in the mind's repository: how it is served, updated, rolled back and redacted."""

import shutil

import pytest

from contract import events as e
from contract.errors import Conflict, InvalidRequest
from domains.changes.commit_subjects import carrying_out
from domains.changes.erase import merged_words
from domains.changes.queries import keep, read_task
from domains.changes.renderer_rollback import roll_back_renderer
from domains.operations.verify import verify
from domains.privacy.service import erase, redact
from domains.roster import stock_renderer
from domains.roster.loading import read_attested_commit
from domains.roster.renderer import RendererPublisher, read_renderer, update_renderer
from domains.roster.service import apply_edits
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.git.patches import diff_of
from substrate.git.trees import commit_edits, edits_between, read_tree
from substrate.renderer.files import ENTRY, renderer_files, renderer_id, stock_files, stock_id
from tests.support.record import RELEASES
from tests.support.renderers import attest, attested, attested_files, published, renderer, served_id
from tests.support.snapshots import restored, snapshot_writer, tables_that_say
from tests.support.task_driver import task_driver
from tests.support.visits import visiting

SHEET, PART = "observatory/styles/own.css", "observatory/part.js"
LINES = b"".join(b"/* %d */\n" % number for number in range(9))
RELEASE = renderer() | {SHEET: LINES, PART: b"export const one = 1;\n"}


def sheet(word):
    return {SHEET: f".{word} {{ color: red }}\n".encode()}


async def roll_back(store, *, to_stock=False):
    await roll_back_renderer(store.owner, store.folders.roster, to_stock=to_stock)
    return await published(store)


@pytest.fixture
def upgrade(store, monkeypatch):
    """Starts the engine of a release with that stock renderer. Gives what is then attested."""

    async def starting(release):
        monkeypatch.setattr(stock_renderer, "stock_files", lambda: release)
        await update_renderer(store.engine, store.folders.roster)
        return await attested_files(store)

    return starting


async def test_a_new_world_has_the_stock_renderer_and_logs_nothing_about_it(store, visit):
    before = await store.events()
    await RendererPublisher(store.engine, store.folders.roster).publish()
    assert await attested_files(store) == stock_files()
    assert len(await store.events()) == len(before)
    async with visit() as client:
        assert (await client.get("/v1/snapshot")).json()["state"]["world"]["renderer"] == stock_id()
        first = await client.get(f"/renderer/{stock_id()}")
        again = await client.get(
            "/renderer/stock", headers={"if-none-match": first.headers["etag"]}
        )
    assert (first.status_code, again.status_code) == (200, 304)
    assert again.headers["content-security-policy"] == first.headers["content-security-policy"]


async def test_only_the_attested_renderer_is_served_and_without_the_repository(store, visit):
    repository = store.folders.roster
    unattested = commit_edits(repository, await attested(store), sheet("unattested"), "Edit")
    (repository / SHEET).write_bytes(b".unapplied {}")
    assert await published(store) == stock_id()
    first, second = [await published(store, sheet(word)) for word in ("first", "second")]
    never = renderer_id(read_tree(repository, unattested))
    await published(store, {"framings/conversation.md": b"Be brief."})
    assert len(await store.events("renderer.published")) == 2
    shutil.rmtree(repository)
    async with visit() as client:
        assert (await client.get("/v1/snapshot")).json()["state"]["world"]["renderer"] == second
        assert ".second {" in (await client.get(f"/renderer/{second}")).text
        for gone in (first, never, "nothing"):
            assert (await client.get(f"/renderer/{gone}")).status_code == 404


async def test_only_the_front_page_may_hold_a_frame(visit):
    async with visit() as client:
        assert "frame-src 'self'" in (await client.get("/")).headers["content-security-policy"]
        for path in ("/owner", "/owner/approvals", "/account", "/changes", "/agents"):
            page = await client.get(path, follow_redirects=True)
            policy = page.headers["content-security-policy"]
            assert policy.startswith("default-src 'none'")
            assert "frame-src" not in policy
            assert "observatory.js" not in page.text


@pytest.mark.slow
async def test_a_snapshot_carries_it(store):
    await store.found()
    own = await published(store, sheet("kept"))
    await snapshot_writer(store).before_merge()
    _, url, _ = await restored(store)
    async with Database(url) as database, database.autocommit() as connection:
        assert await read_renderer(connection, own) == await attested_files(store)


@pytest.mark.slow
async def test_a_world_of_the_first_release_gets_the_renderer_once(store):
    _, url, folders = await restored(store, RELEASES[0] / "snapshot")
    async with Database(url) as database:

        async def start():
            await RendererPublisher(database, folders.roster).publish()
            async with database.autocommit() as connection:
                return await read_attested_commit(connection)

        before = read_tree(folders.roster, "HEAD")
        commit = await start()
        assert renderer_files(before) == {}
        assert edits_between(before, read_tree(folders.roster, commit)) == stock_files()
        assert await start() == commit
        async with database.snapshot() as connection:
            assert (await verify(connection, rebuild=True)).rebuilt


@pytest.mark.slow
async def test_a_release_updates_what_the_mind_has_not_changed(store, upgrade):
    await store.found()
    assert await upgrade(RELEASE) == RELEASE
    added = {"observatory/own.js": b"// own\n"}
    await attest(store, added | {SHEET: LINES.replace(b"0", b"mind")})
    await store.found()
    unapplied = store.folders.roster / SHEET
    unapplied.write_bytes(unapplied.read_bytes().replace(b"4", b"owner"))

    newer = renderer(on_show="// newer\n") | {SHEET: LINES.replace(b"8", b"release")}
    both = newer[SHEET].replace(b"0", b"mind")
    assert await upgrade(newer) == newer | added | {SHEET: both}
    await store.found()
    assert unapplied.read_bytes() == both.replace(b"4", b"owner")
    assert await upgrade(RELEASE) == RELEASE | added | {SHEET: LINES.replace(b"0", b"mind")}


@pytest.mark.parametrize(
    ("minds", "said"),
    [
        ({PART: b"export const one = 2;\n"}, "have both changed observatory/part.js"),
        (renderer(on_load='import { one } from "./part.js";'), "'one', which observatory/part.js"),
    ],
)
@pytest.mark.slow
async def test_a_release_that_does_not_fit_is_held_back_whole(store, upgrade, minds, said):
    await store.found()
    await upgrade(RELEASE)
    await attest(store, minds)
    newer = RELEASE | sheet("newer") | {PART: b"export const renamed = 1;\n"}
    assert await upgrade(newer) == RELEASE | minds
    (obstacle,) = stock_renderer.stock_update(store.folders.roster, await attested(store)).obstacles
    assert said in obstacle
    await roll_back(store, to_stock=True)
    assert await attested_files(store) == newer


async def test_a_renderer_that_the_owner_founded_the_world_with_is_kept(store):
    (store.folders.roster / ENTRY).parent.mkdir(parents=True)
    (store.folders.roster / ENTRY).write_bytes(renderer()[ENTRY])
    await store.found()
    await RendererPublisher(store.engine, store.folders.roster).publish()
    assert await served_id(store) == renderer_id(renderer())


@pytest.mark.slow
async def test_each_rollback_goes_one_further_and_touches_nothing_else(store):
    await store.found()
    first, _ = [await published(store, sheet(word)) for word in ("first", "second")]
    await attest(store, framing := {"framings/conversation.md": b"Be brief."})
    assert [await roll_back(store), await roll_back(store)] == [first, stock_id()]
    for to_stock in (False, True):
        with pytest.raises(Conflict):
            await roll_back(store, to_stock=to_stock)
    third = await published(store, sheet("third"))
    assert [await roll_back(store, to_stock=True), await roll_back(store)] == [stock_id(), third]
    assert framing.items() <= read_tree(store.folders.roster, await attested(store)).items()


async def test_the_owners_edit_is_refused_if_it_cannot_start(store):
    await store.found()
    parent = await attested(store)
    base, edits = read_tree(store.folders.roster, parent), {ENTRY: None}
    with pytest.raises(InvalidRequest, match="must export start"):
        await apply_edits(store.owner, store.folders.roster, parent, base, edits)
    assert await published(store, edits) == stock_id()


@pytest.mark.slow
async def test_a_redaction_reaches_it_at_once_and_no_rollback_undoes_that(store, provider):
    async with task_driver(store, provider) as mind, visiting(store) as client:
        earlier = await published(store, sheet("earlier"))
        thought = await merged(mind, {SHEET: b".quokka { color: red }\n"})
        await published(store)
        later = await published(store, {PART: b"// later\n"})
        assert "quokka" in (await client.get(f"/renderer/{later}")).text

        async with store.owner.autocommit() as connection:
            words = await merged_words(connection, store.folders.roster, thought)
        async with appending(store.owner) as log:
            await erase(log, thought, words)
        assert (await client.get(f"/renderer/{later}")).status_code == 404
        assert await served_id(store) == stock_id()

        await redact(store.owner, store.folders, thought)
        clean = await published(store)
        assert await attested_files(store) == stock_files() | sheet("earlier") | {
            PART: b"// later\n"
        }
        await redact(store.owner, store.folders, thought, purge_history=True)
        assert await published(store) == clean != stock_id()
        assert await tables_that_say(store.admin_url, "quokka") == set()
        assert await roll_back(store) == earlier


@pytest.mark.slow
async def test_a_version_without_the_redacted_words_is_served_again(store, provider):
    async with task_driver(store, provider) as mind:
        await published(store, {SHEET: LINES})
        thought = await merged(mind, {SHEET: LINES + b".quokka { color: red }\n"})
        await published(store)
        later = await published(store, {SHEET: b"/* later */\n" + LINES})
        await redact(store.owner, store.folders, thought)
        assert await published(store) == later != stock_id()
        assert await tables_that_say(store.admin_url, "quokka") == set()


async def merged(mind, edits):
    """A change that is merged as the engine would, without waiting for its gate."""
    store, thought = mind.store, await mind.graduate("Restyle it")
    base = await attested(store)
    diff = diff_of(read_tree(store.folders.roster, base), edits)
    await mind.give(thought, diff)
    commit = commit_edits(store.folders.roster, base, edits, carrying_out(thought))
    async with appending(store.engine) as log:
        task = await read_task(log.connection, thought)
        kept = await keep(log, task, diff)
        facts = {"base": base, "digest": "", "files": list(edits), "diff": kept, "results": {}}
        await log.append(task.event(e.TaskChecked, commit=commit, **facts))
        await log.append(task.event(e.TaskMerged, commit=commit, tick=1))
        await log.append(e.RosterAttested(commit=commit))
    return thought
