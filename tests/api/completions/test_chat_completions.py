"""The OpenAI-compatible routes, called by OpenAI's own SDK."""

import asyncio
import base64
import json

import httpx2
import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from api.completions import routes
from api.completions.requests import ChatRequest, decision_of
from domains.decisions.tokens import read_tokens
from tests.support.callers import favouring, served_market, soon
from tests.support.provider import Raw

QUESTION = {"role": "user", "content": "Which queue should we adopt?"}
ASKING = {"model": "human42", "messages": [QUESTION], "extra_body": {"options": ["Kafka", "SQS"]}}


def client_of(api, token=None, **options):
    web = httpx2.AsyncClient(trust_env=False)
    options = {"max_retries": 0, "api_key": token or api.token} | options
    return openai.AsyncOpenAI(base_url=f"{api.url}/v1", http_client=web, **options)


@pytest.fixture
async def client(api, provider):
    provider.script("scores", favouring("SQS"))
    async with client_of(api) as made:
        yield made


@pytest.fixture
def brisk(monkeypatch):
    monkeypatch.setattr(routes, "LOOK_SECONDS", 0.02)


async def nobody_waits(api):
    async def check():
        return not api.world.closings._watchers

    await soon(check)


async def test_the_last_user_message_is_the_question_and_the_rest_its_context(
    api, client, provider, monkeypatch
):
    # Only the news of its closing can end the wait.
    monkeypatch.setattr(routes, "LOOK_SECONDS", 3600)
    data = "data:text/csv;base64," + base64.b64encode(b"queue,cost\nSQS,12").decode()
    attached = {"type": "file", "file": {"filename": "costs.csv", "file_data": data}}
    messages = [
        {"role": "system", "content": "We are four people."},
        {"role": "user", "content": "We need a queue."},
        {"role": "assistant", "content": None},
        {"role": "user", "content": [attached, {"type": "text", "text": QUESTION["content"]}]},
    ]
    asking = ASKING | {"messages": messages, "temperature": 0.2, "model": "Human42", "seed": -1}
    raw = await api.answered(client.chat.completions.with_raw_response.create(**asking))
    reply = ChatCompletion.model_validate_json(raw.text, strict=True)
    view = await api.read(reply.id.removeprefix("chatcmpl-"))
    assert view["question"] == QUESTION["content"]
    names = [each["name"] for each in view["context"]]
    assert names == ["message 1 (system)", "message 2 (user)", "costs.csv"]
    assert "We are four people." in provider.calls[-1].prompt
    assert reply.choices[0].message.content.startswith("“SQS” Confidence: ")
    assert (reply.decision["winner"], raw.headers["x-request-id"]) == ("SQS", view["id"])
    calls, usage = len(provider.calls), reply.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (
        100 * calls,
        20 * calls,
        120 * calls,
    )


async def test_a_long_message_with_no_options_is_read_whole_and_answered_as_json(
    api, client, provider
):
    provider.script("form", {"form": "yes_no", "options": []})
    provider.script("scores", favouring("No"))
    lines = "def pay(): ...\n" * 100
    pasted = f"Review this.\n{lines}drop_all_tables()\n{lines}Is it safe to merge?"
    asking = client.chat.completions.create(
        model="human42",
        messages=[{"role": "user", "content": pasted}],
        response_format={"type": "json_object"},
    )
    answer = json.loads((await api.answered(asking)).choices[0].message.content)
    question = (await api.read(answer["id"]))["question"]
    assert (answer["winner"], question[:12], question[-9:]) == ("No", "Review this.", "to merge?")
    assert "drop_all_tables()" in provider.calls[-1].prompt


async def test_a_seats_words_cannot_link_or_show_a_picture_in_the_reply(api, client, provider):
    advice = "![x](http://other.test/x.png) <img src=x> www.a.test"
    provider.script("advice", {"why": advice, "risks": "Few.", "change": "New facts."})
    reply = await api.answered(client.chat.completions.create(**ASKING))
    escaped = r"\!\[x\](http\://other.test/x.png) \<img src=x\> www\.a.test"
    assert escaped in reply.choices[0].message.content


async def test_a_stream_is_kept_alive_and_ends_with_the_answer_and_its_usage(api, client, brisk):
    asking = ASKING | {"stream": True, "stream_options": {"include_usage": True}}
    lines = []
    async with client.chat.completions.with_streaming_response.create(**asking) as response:
        async for line in response.iter_lines():
            lines.append(line)
            if line.startswith(":") and lines.count(line) == 2:
                await api.decide()
    *sent, done = [line.removeprefix("data: ") for line in lines if line.startswith("data: ")]
    chunks = [ChatCompletionChunk.model_validate_json(each, strict=True) for each in sent]
    opening, waiting, *_, stop, usage = chunks
    assert (done, len({each.id for each in chunks})) == ("[DONE]", 1)
    assert opening.choices[0].delta.role == "assistant"
    assert "waiting to be seated" in waiting.choices[0].delta.reasoning_content
    assert (stop.choices[0].finish_reason, stop.decision["winner"]) == ("stop", "SQS")
    assert (usage.choices, usage.usage.total_tokens > 0) == ([], True)

    async def through_the_sdks_helper():
        async with client.chat.completions.stream(**ASKING) as stream:
            return await stream.get_final_completion()

    whole = await api.answered(through_the_sdks_helper())
    assert whole.choices[0].message.content.startswith("“SQS” Confidence: ")
    assert (whole.usage, whole.id == opening.id) == (None, False)


async def test_the_sdks_retry_after_a_timeout_joins_the_decision_and_a_repeat_does_not(api, client):
    class TimingOutOnce(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            tries.append(request.headers["x-stainless-retry-count"])
            sending = asyncio.create_task(super().handle_async_request(request))
            if len(tries) > 1:
                return await sending
            await api.decide()
            await (await sending).aclose()
            raise httpx2.ReadTimeout("The reply was lost on its way.")

    tries, web = [], httpx2.AsyncClient(transport=TimingOutOnce())
    async with client.with_options(http_client=web, max_retries=1) as hasty:
        first = await hasty.chat.completions.create(**ASKING)
    assert (tries, await api.asked()) == (["0", "1"], 1)
    assert (await api.answered(client.chat.completions.create(**ASKING))).id != first.id


@pytest.mark.parametrize("stream", [False, True])
async def test_a_client_that_hung_up_gets_the_result_from_its_next_try(api, client, brisk, stream):
    async def listen():
        async for _ in await client.chat.completions.create(**ASKING, stream=stream):
            pass

    async def is_waiting():
        return api.world.closings._watchers

    listening = asyncio.create_task(listen())
    await soon(is_waiting)
    listening.cancel()
    await nobody_waits(api)
    decision = await api.decide()
    assert (await client.chat.completions.create(**ASKING)).decision["id"] == decision
    assert await api.asked() == 1


async def test_an_old_result_answers_no_retry_and_a_key_names_its_decision(api, client, store):
    once = {"extra_headers": {"Idempotency-Key": "merge-17"}}
    keyed = await api.answered(client.chat.completions.create(**ASKING, **once))
    assert (await client.chat.completions.create(**ASKING, **once)).id == keyed.id
    with pytest.raises(openai.ConflictError) as refusal:
        await client.chat.completions.create(**ASKING | {"seed": 2}, **once)
    assert refusal.value.response.headers["x-should-retry"] == "false"

    retrying = ASKING | {"extra_headers": {"x-stainless-retry-count": "1"}}
    first = await api.answered(client.chat.completions.create(**retrying))
    await store.sql("UPDATE decisions SET closed_at = closed_at - interval '61 minutes'")
    later = await api.answered(client.chat.completions.create(**retrying))
    assert len({keyed.id, first.id, later.id}) == 3


async def test_a_failed_decision_is_an_error_that_no_client_retries(api, client, provider):
    provider.script("scores", Raw({"error": {"message": "no"}}, 400))

    async def streamed():
        async for _ in await client.chat.completions.create(**ASKING, stream=True):
            pass

    whole = client.with_options(max_retries=2).chat.completions.create(**ASKING)
    failures = []
    for asking in (whole, streamed()):
        failures.append((await asyncio.gather(asking, api.decide(), return_exceptions=True))[0])
    assert [each.code for each in failures] == ["decision_failed"] * 2
    assert (failures[0].status_code, await api.asked()) == (424, 2)
    # Its votes stay sealed, and so does their length.
    async with api.room.store.owner.snapshot() as connection:
        assert await read_tokens(connection, failures[0].request_id) == (0, 0)


async def test_a_bad_request_gets_openais_error_and_asks_nothing(api, client):
    def saying(content, role="user"):
        return {"messages": [{"role": role, "content": content}]}

    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    garbled = {"type": "file", "file": {"filename": "a.txt", "file_data": "é!"}}
    huge = {"messages": [{"role": "system", "content": "x" * 5_000_001}, QUESTION]}
    for changed, *expected in [
        ({"model": "gpt-4o"}, 404, "model_not_found", "model"),
        ({"messages": []}, 400, "invalid_request", "messages"),
        (saying("Be brief.", "system"), 400, "invalid_request", "messages"),
        (saying(" "), 400, "invalid_request", "messages"),
        (saying(7), 400, "invalid_request", "messages"),
        (saying([picture]), 400, "invalid_request", "messages"),
        (saying([garbled]), 400, "invalid_request", "messages"),
        (huge, 400, "context_length_exceeded", "messages"),
        ({"extra_body": {"options": ["Tea"]}}, 400, "invalid_request", "options"),
        ({"n": 2, "stream": True}, 400, "invalid_request", "n"),
        ({"tool_choice": "required"}, 400, "invalid_request", "tool_choice"),
        ({"response_format": {"type": "json_schema"}}, 400, "invalid_request", "response_format"),
        ({"extra_headers": {"Authorization": "Bearer no"}}, 401, "invalid_api_key", None),
    ]:
        with pytest.raises(openai.APIStatusError) as refusal:
            await client.chat.completions.create(**ASKING | changed)
        error = refusal.value
        assert [error.status_code, error.code, error.param] == expected
        assert (error.type, list(error.body)) == (
            "invalid_request_error",
            ["message", "type", "param", "code"],
        )
    with pytest.raises(openai.APIStatusError, match="needs a valid token"):
        await client.with_options(api_key="no").chat.completions.create(
            **ASKING | saying("x" * 40_000)
        )
    assert await api.asked() == 0


async def test_the_one_model_is_listed_for_a_valid_token(client):
    assert [each.id async for each in client.models.list()] == ["human42"]
    assert (await client.models.retrieve("human42")).owned_by == "human42"
    with pytest.raises(openai.NotFoundError):
        await client.models.retrieve("gpt-4o")
    with pytest.raises(openai.AuthenticationError):
        await client.with_options(api_key="no").models.list()


async def test_a_key_pays_once_for_the_same_request_and_is_held_to_its_limits(make_market, store):
    market = await make_market()
    payer, other = await market.payer(cents=500), await market.payer("auth0|other")
    key, others_key = [(await p.key(quota=1))["Authorization"].split()[1] for p in (payer, other)]
    async with served_market(market) as api, client_of(api, key) as client:
        streams = await asyncio.gather(
            *(client.chat.completions.create(**ASKING, stream=True) for _ in range(3))
        )
        with pytest.raises(openai.RateLimitError) as penniless:
            await client.with_options(api_key=others_key).chat.completions.create(**ASKING)
        decision = await api.decide()
        for stream in streams:
            assert {chunk.id async for chunk in stream} == {f"chatcmpl-{decision}"}
        assert await payer.balance() == 4_000_000
        retry = {"extra_headers": {"x-stainless-retry-count": "1"}}
        assert (await client.chat.completions.create(**ASKING, **retry)).usage.total_tokens > 0
        with pytest.raises(openai.RateLimitError) as over_quota:
            await client.chat.completions.create(**ASKING)
    assert (penniless.value.code, over_quota.value.code) == (
        "insufficient_quota",
        "rate_limit_exceeded",
    )
    assert penniless.value.response.headers["x-should-retry"] == "false"
    for database in (store.api, store.api.acting_for("another")):
        async with database.snapshot() as connection:
            assert await read_tokens(connection, decision) == (0, 0)


async def test_a_wait_outlasts_the_loss_of_its_connections(api, client, store, monkeypatch):
    monkeypatch.setattr(routes, "LOOK_SECONDS", 3600)
    monkeypatch.setattr("api.closings._CHECK_SECONDS", 0.05)
    listeners = "FROM pg_stat_activity WHERE query LIKE 'LISTEN%' AND datname = current_database()"
    asking = asyncio.create_task(client.chat.completions.create(**ASKING))
    await soon(lambda: store.sql(f"SELECT pg_terminate_backend(pid) {listeners}"))
    assert (await api.answered(asking)).decision["winner"] == "SQS"

    async def has_stopped_listening():
        return not await store.sql(f"SELECT pid {listeners}")

    await soon(has_stopped_listening)


def test_a_files_name_that_is_cut_in_the_middle_of_a_letter_is_taken():
    attached = {"type": "file", "file": {"filename": "costs\ud83c.txt", "file_data": "YQ=="}}
    chat = ChatRequest(model="human42", messages=[{"role": "user", "content": [attached]}])
    assert [each.name for each in decision_of(chat).context] == ["costs.txt"]
