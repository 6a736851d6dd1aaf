import asyncio

import pytest

from domains.world.queries import show_presence
from tests.support.visits import failure, send


async def test_a_thought_is_accepted_and_hidden_until_it_is_moderated(visit):
    sent = await send(visit(), "Plant a park")
    receipt = sent.json()
    assert (sent.status_code, receipt["status"]) == (202, "received")
    assert receipt["url"].endswith(f"/t/{receipt['id']}")
    for path in (sent.headers["Location"], "/v1/thoughts", "/v1/events", "/v1/snapshot"):
        read = await visit().get(path, follow_redirects=True)
        assert receipt["id"] in read.text
        assert "Plant" not in read.text
        assert "null" not in read.text


async def test_an_idempotency_key_sends_a_thought_once(visit, store):
    key = {"Idempotency-Key": "abc"}
    sent = await asyncio.gather(*(send(visit(), "Plant a park", headers=key) for _ in range(10)))
    assert {(each.status_code, each.text) for each in sent} == {(202, sent[0].text)}
    assert len(await store.events("thought.injected", "thought.joined")) == 1
    assert failure(await send(visit(), "Something else", headers=key)) == (409, "conflict")
    assert (await send(visit("192.0.2.2"), "Something else", headers=key)).status_code == 202


async def test_the_same_text_joins_an_open_idea(visit, store):
    thought = await store.pool("Plant a park")
    joined = (await send(visit(), " plant  a PARK\n")).json()
    assert (joined["id"], joined["status"], joined["joined"]) == (thought, "pooled", True)
    asked = await visit().post("/v1/thoughts", json={"text": "Plant a park", "kind": "question"})
    assert asked.json()["id"] != thought


async def test_a_stranger_cannot_learn_an_unmoderated_thought_by_joining_it(visit):
    client = visit()
    first, again = [(await send(client, "Plant a park")).json() for _ in range(2)]
    stranger = (await send(visit("192.0.2.2"), "Plant a park")).json()
    assert (again["id"], stranger["joined"]) == (first["id"], False)


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        ('{"text": ""}', 400, "empty"),
        ('{"text": " \\u0000\\u200b "}', 400, "empty"),
        ('{"text": "\\u3164"}', 400, "empty"),
        ('{"text": "%s"}' % ("x" * 2001), 413, "2,000"),
        ('{"text": "%s"}' % ("x" * 100_000), 413, "32,768 bytes"),
        ('{"text": 5}', 400, "valid string"),
        ('{"text": "a", "kind": "order"}', 400, "'question', 'proposal' or 'change'"),
        ('{"text": "a", "knid": "change"}', 400, "Did you mean 'kind'?"),
        ('{"text": "a", "\\ud800": 1}', 400, ""),
        ("{}", 400, "'text': Field required"),
        ('{"text": ', 400, "not a JSON object"),
        ("[]", 400, "not a JSON object"),
        ("", 400, "not a JSON object"),
        ("[" * 30_000, 400, ""),
        (b"\xff\xfe\xfd", 400, ""),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_bad_thought_gets_its_cause_and_is_not_logged(visit, store, body, status, said):
    headers = {"Content-Type": "application/json"}
    sent = await visit().post("/v1/thoughts", content=body, headers=headers)
    assert failure(sent) == (status, "too_large" if status == 413 else "invalid_request")
    assert said in sent.json()["error"]["message"]
    assert await store.events("thought.injected") == []


@pytest.mark.parametrize(
    ("path", "body", "said"),
    [
        ("contributions", {"file": "", "name": "", "hooks": ""}, "Did you mean 'hook'?"),
        ("decisions", {"question": "A?", "context": [{"text": ""}]}, "'name' in 'context': Field"),
        ("decisions", {"question": "A?", "context": [{"path": ""}]}, "field 'path' in 'context'."),
    ],
)
async def test_an_error_names_the_field_at_fault_and_suggests_one_of_that_route(
    visit, path, body, said
):
    assert said in (await visit().post(f"/v1/{path}", json=body)).json()["error"]["message"]


async def test_the_longest_thought_fits_however_it_is_escaped(visit):
    body = '{"text": "%s"}' % ("\\ud83c\\udf33" * 2000)
    sent = await visit().post(
        "/v1/thoughts", content=body, headers={"Content-Type": "application/json"}
    )
    assert sent.status_code == 202


async def test_a_body_with_no_declared_length_is_not_read_to_its_end(visit):
    chunks = 0

    async def long_body():
        nonlocal chunks
        for chunks in range(1000):  # noqa: B007
            yield b" " * 4096

    assert failure(await visit().post("/v1/thoughts", content=long_body())) == (413, "too_large")
    assert chunks < 10


async def test_events_are_filtered_and_paged(visit, store):
    first, second = await store.pool("One"), await store.pool("Two")

    async def seqs(**query):
        read = await visit().get("/v1/events", params=query)
        return [event["seq"] for event in read.json()["events"]]

    last = (await seqs())[-1]
    assert await seqs(after=3, limit=2) == [4, 5]
    assert await seqs(thought=second) == [last - 2, last - 1, last]
    assert await seqs(thought=first, type="thought.assessed") == [last - 3]
    assert len(await seqs(agent="amygdala")) == 1
    assert await seqs(until="2020-01-01") == await seqs(since="2999-01-01T00:00:00Z") == []
    assert await seqs(since="2020-01-01T00:00:00+02:00", limit=1) == [1]
    assert await seqs(agent="\0", type="\0") == []


async def test_thoughts_are_listed_newest_first_in_pages(visit, store):
    thoughts = [await store.pool(f"Idea {number}") for number in range(3)]
    await store.submit("Unread")
    page = (await visit().get("/v1/thoughts?status=pooled&limit=2")).json()
    rest = (await visit().get(f"/v1/thoughts?status=pooled&before={page['nextBefore']}")).json()
    assert [each["id"] for each in page["thoughts"] + rest["thoughts"]] == thoughts[::-1]
    assert "safety_risk" in page["thoughts"][0]["features"]


async def test_the_roster_is_served(visit):
    agent = (await visit().get("/v1/agents/amygdala")).json()
    assert (agent["name"], agent["kind"], agent["hue"], agent["standing"]) == (
        "amygdala",
        "region",
        12,
        1000,
    )
    assert agent in (await visit().get("/v1/agents")).json()["agents"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/v1/thoughts/nope", (404, "not_found")),
        ("/v1/thoughts/%00", (404, "not_found")),
        ("/v1/agents/amigdala", (404, "not_found")),
        ("/nowhere", (404, "not_found")),
        ("/v1/events?after=-1", (400, "invalid_request")),
        ("/v1/events?after=" + "9" * 30, (400, "invalid_request")),
        ("/v1/events?since=yesterday", (400, "invalid_request")),
        ("/v1/events?since=0001-01-01T00:00:00%2B05:00", (400, "invalid_request")),
        ("/v1/thoughts?status=lost", (400, "invalid_request")),
    ],
)
async def test_every_error_has_the_one_shape(visit, path, expected):
    assert failure(await visit().get(path)) == expected


async def test_so_does_a_fault_of_our_own(visit, store):
    await store.sql("DROP TABLE model_states")
    assert failure(await visit().get("/v1/status")) == (500, "internal_error")


async def test_the_world_is_healthy_only_with_its_engine_and_its_broker(visit, store):
    for process in ("engine", "broker"):
        assert failure(await visit().get("/healthz")) == (503, "unavailable")
        async with getattr(store, process).transaction() as connection:
            await show_presence(connection, process)
    assert (await visit().get("/healthz")).status_code == 200


async def test_the_routes_describe_themselves(visit):
    paths = (await visit().get("/openapi.json")).json()["paths"]
    assert set(paths["/v1/thoughts"]["post"]["responses"]) == {"202", "4XX", "5XX"}


async def test_a_full_disk_is_an_outage_and_not_a_fault(store, visit):
    await store.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql "
        "AS $$ BEGIN RAISE disk_full; END $$"
    )
    await store.sql("CREATE TRIGGER no_room BEFORE INSERT ON texts EXECUTE FUNCTION no_room()")
    sent = await visit().post("/v1/thoughts", json={"text": "Plant a park"})
    assert sent.status_code == 503
    assert "out of disk space" in sent.json()["error"]["message"]
