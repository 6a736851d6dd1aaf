"""Stages that ask a model or a committee, the implementer's loop, and the drafting of a plan."""

import asyncio
import json

import pytest

from contract.errors import NotFound, Unavailable
from domains.decisions.queries import read_decision
from domains.privacy import service as privacy
from domains.workloads import queries, service
from domains.workloads.plans import read_plan
from tests.support.brokers import until
from tests.support.provider import Gate, completion, in_turn, scores
from tests.support.task_driver import staff
from tests.support.workloads import act, repository, run

ADDS = '[ "$(sh sum.sh 2 3)" = 5 ] || { echo "2 and 3 gave $(sh sum.sh 2 3)"; exit 1; }'
TASK = [{"id": "mend", "implement": "Make the script add."}]


def results(provider):
    """What the implementer was told of each action, as its last prompt has it."""
    last = [call for call in provider.calls if call.purpose == "implement"][-1]
    told = [each["content"] for each in last.body["messages"] if each["role"] == "user"][1:]
    return [json.JSONDecoder().raw_decode(each.removeprefix("The result: "))[0] for each in told]


@pytest.mark.slow
async def test_the_implementer_mends_what_the_verification_finds(open_shop, project, provider):
    shop = await open_shop(models=staff("implementer", context_tokens=32_000))
    repository(project, {"dos.txt": b"one\r\ntwo\r\nthree\r\n"})
    provider.script(
        "implement",
        in_turn(
            act("search", text="$(($1"),
            act("read", path="notes.txt", text="20"),
            act("edit", path="notes.txt", text="line 1", new_text="first"),
            act("edit", path="$(touch pwned)", text="a", new_text="b"),
            act("edit", path="dos.txt", text="one\ntwo", new_text="é*\n$2"),
            act("edit", path="sum.sh", text="$1 - $2", new_text="$1 * $2"),
            act("write", path="build/x", new_text="lost"),
            act("write", path="key", new_text="[a secret key]"),
            act("run", text="git diff --name-only | xargs"),
            act("finish", text="Done."),
            act("write", path="sum.sh", new_text="echo $(($1 + $2))\n"),
            act("run", text="sh sum.sh 4 4; exit 2"),
            act("finish", text="It adds now."),
        ),
    )
    view = await shop.run(project, [{"id": "mend", "implement": "Mend `sum.sh`."}], [ADDS])
    assert (view["state"], view["files"]) == ("completed", ["dos.txt", "sum.sh"]), view
    assert [each.splitlines()[0] for each in results(provider)] == [
        "Lines 1 to 1 of 1:",
        "sum.sh:1:echo $(($1 - $2))",
        "Lines 20 to 20 of 20:",
        "That text is there more than once. Give more of it.",
        "There is no such file.",
        "Edited.",
        "Edited.",
        "Git would not keep a file at that path.",
        "That would replace a key. Edit only the other lines.",
        "dos.txt sum.sh",
        "The verification failed.",
        "Written.",
        "8",
    ]
    assert "2 and 3 gave 6" in results(provider)[10]
    assert {call.body["model"] for call in provider.calls} == {"implementer-1"}
    assert "> write sum.sh\nWritten." in (await shop.logs(view))["mend"]
    await shop.apply(view, project)
    assert (project / "dos.txt").read_bytes() == "é*\r\n$2\r\nthree\r\n".encode()


@pytest.mark.slow
async def test_the_implementer_is_bounded_and_is_told_of_an_unusable_reply(
    open_shop, project, provider
):
    shop = await open_shop(workloads={"implementer_steps": 5})
    provider.script("implement", act("run", text="seq 100000"))
    view = await shop.run(project, TASK, [ADDS])
    assert ("took all of its steps" in view["failure"], len(provider.calls)) == (True, 5), view
    assert results(provider)[-1].endswith("99999\n100000")
    nudged = [("done that twice" in c.prompt, c.body["temperature"] > 0) for c in provider.calls]
    assert nudged == [(False, False)] * 2 + [(True, True)] * 3

    def cut_off_at_first(call):
        if "Your reply was too long" in call.prompt:
            return act("finish", text="It cannot be done.")
        return completion('{"reason": "It is', finish_reason="length")

    provider.script("implement", cut_off_at_first)
    assert "without changing anything" in (await shop.run(project, TASK, [ADDS]))["failure"]

    provider.script("implement", in_turn(act("write", path="x", text="y"), act("finish")))
    view = await shop.run(project, TASK, [ADDS])
    assert (view["failure"], view["files"]) == ("The verification failed.", ["x"])


async def test_the_implementer_stops_at_its_purse(open_shop, project, provider, store):
    dear = staff("implementer", output_usd_per_mtok="1000")
    shop = await open_shop(models=dear, budget={"monthly_usd": "100000"})
    provider.script("implement", act("read", path="sum.sh"))
    # A call may write 2,048 tokens, and does write 20.
    view = await shop.run(project, TASK, max_cost_usd="2.07")
    assert "did not fit in the workload's purse" in view["failure"]
    spent = [event.payload["costMicros"] for event in await store.events("call.recorded")]
    assert (spent, view["costMicros"]) == ([20_000, 20_000], 40_000)


async def test_a_family_that_voices_the_agents_cannot_implement(open_shop, project):
    shop = await open_shop(models=[staff()[0] | {"roles": ["agent", "implementer", "moderator"]}])
    with pytest.raises(Unavailable, match="no model is the implementer"):
        await shop.start(project, TASK)


@pytest.mark.slow
async def test_a_committee_reads_the_changes_and_can_stop_the_plan(
    shop, project, provider, encoder
):
    def vote(call):
        wanted = "No" if "rm -rf" in call.prompt else "Yes"
        return scores(call, lambda option: 9 if option == wanted else -9)

    def plan(change):
        return [
            run("change", f"echo '{change}' >>sum.sh; echo appended"),
            {"id": "summary", "needs": "change", "infer": "Sum the change up."},
            {"id": "safe", "needs": "summary", "decide": "Is this safe?"},
            run("note", "cp $HUMAN42_OUTPUTS/summary NOTE", "safe", "summary"),
        ]

    provider.script("scores", vote)
    provider.script("infer", {"answer": "A line is added.\n"})
    view = await shop.run(project, plan("echo done"))
    assert (view["state"], view["files"]) == ("completed", ["NOTE", "sum.sh"]), view
    (asked,) = [call.prompt for call in provider.calls if call.purpose == "infer"]
    assert ("+echo done" in asked, "appended" in asked) == (True, True)
    await shop.apply(view, project)
    assert (project / "NOTE").read_text() == "A line is added.\n"

    view = await shop.run(project, plan("rm -rf data"))
    assert (
        view["failure"] == "Stage 'safe' failed. The committee answered “No”, which stops the plan."
    )
    assert (view["stages"][-1]["state"], len(view["stages"][2]["decision"])) == ("cancelled", 16)


@pytest.mark.slow
async def test_a_draft_is_a_plan_that_passes_the_checks(shop, store, provider):
    def drafted(need):
        stages = [("a", [need] * bool(need), "run", "make"), ("b", ["a"], "decide", "Sound?")]
        keys = ("id", "needs", "kind", "text")
        return {"stages": [dict(zip(keys, s, strict=True)) for s in stages], "verify": ["true"]}

    provider.script("draft", in_turn(drafted("b"), drafted(None)))
    view = await shop.ended(await service.start_draft(store.owner, "Build it", ["Makefile"]))
    plan = read_plan((await shop.logs(view))["draft"].encode())
    assert [(stage.kind, stage.needs) for stage in plan.stages] == [("run", ()), ("decide", ("a",))]
    assert '"Makefile"' in provider.calls[-1].prompt
    assert await shop.ask(queries.list_workloads, 10) == []


@pytest.mark.slow
async def test_a_thoughts_workload_is_never_shared_and_goes_with_it(shop, project, store, provider):
    thought = await store.pool("Make sum.sh add.")
    provider.script("implement", in_turn(act("write", path="x", new_text="y"), act("finish")))
    view = await shop.run(project, TASK, thought=thought)
    assert (view["state"], await store.sql("SELECT id FROM shareable_calls")) == ("completed", [])
    await privacy.redact(store.owner, store.folders, thought)
    assert await store.sql("SELECT request, reply FROM calls") == [("", None)] * 2
    assert await store.sql("SELECT workload FROM workload_stages") == []
    with pytest.raises(NotFound, match="redacted"):
        await shop.start(project, TASK, thought=thought)


@pytest.mark.slow
async def test_a_committee_stops_with_a_cancelled_workload(shop, project, store, provider, encoder):
    provider.script("remark", gate := Gate(0))
    workload = await shop.start(project, [{"id": "ask", "decide": "Go on?"}])
    await shop.until(workload, lambda view: gate.holding.is_set())
    await service.cancel(store.owner, workload)
    try:
        view = await shop.ended(workload)
        asked = view["stages"][0]["decision"]
        while not (decision := await shop.ask(read_decision, asked, "")).closed_at:
            await asyncio.sleep(0.1)
    finally:
        gate.open()
    assert (view["state"], decision.failure) == (
        "cancelled",
        "The workload that asked it was cancelled.",
    )


@pytest.mark.slow
async def test_redaction_stops_a_command_that_is_running(shop, project, store):
    thought = await store.pool("Wait.")
    workload = await shop.start(project, [run("wait", "sleep 600")], thought=thought)
    await shop.until(workload, lambda view: shop.sandboxes)
    await privacy.redact(store.owner, store.folders, thought)
    await until(lambda: not shop.sandboxes)
