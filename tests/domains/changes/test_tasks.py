from zipfile import ZipFile

import pytest

from contract.errors import Conflict, InvalidRequest
from contract.events import MindAwakened
from domains.changes import service as changes
from domains.operations import approvals as operations_approvals
from domains.operations.verify import verify
from domains.privacy.service import redact
from domains.research.bundle.reading import Bundle
from domains.research.bundle.writing import write_bundle
from human42.research.replay import replay_log
from substrate.db.log import appending
from tests.support.provider import usual_reply, vote
from tests.support.store import SITE
from tests.support.task_driver import AMYGDALA, NEWCOMER, plan, staff, task_driver, weights

HOOK = "def react(ideas, outcomes, memory):\n    return [1 for idea in ideas]\n"


async def holds_together(store):
    async with store.owner.snapshot() as connection:
        await write_bundle(
            connection, store.folders.archive, path := store.folders.home / "life.zip", None, None
        )
        await verify(connection, rebuild=True)
    return replay_log(Bundle(path))


def with_one_dissenter(provider):
    stances = iter([-4, 10, 10])
    provider.script("vote", lambda call: vote(next(stances, 6)))


async def test_a_harmful_change_pays_its_dissenter_and_is_reverted(store, provider):
    with_one_dissenter(provider)
    async with task_driver(store, provider) as mind:
        before = await mind.files()
        thought, task = await mind.patched("Calm the amygdala", "urgency: 3", "urgency: 1")
        assert (task.status, task.review) == ("awaiting_approval", ())
        assert (await mind.approve(thought)).status == "merged"
        for what in ("oaks", "elms"):
            await store.pool(f"Plant {what}")
        await mind.graduate("Plant a park", "proposal")
        assert (await mind.carry_on(thought)).stage == "judged"
        await mind.room.run_tick()
        view = await mind.room.read(thought)
        card = view.task.scorecard
        assert (view.task.status, view.task.grade, card.after) == ("graded", "harmful", 0)
        assert card.before > 500
        (paid,) = [
            e.payload["moves"]
            for e in await store.events("standing.moved")
            if e.payload["reason"] == "grade"
        ]
        assert [paid[each.agent] for each in sorted(view.votes, key=lambda v: v.stance)] == [
            40,
            -20,
            -20,
        ]
        assert "+  urgency: 3" in (await mind.carry_on(thought)).patch.diff.unquoted
        assert (await mind.approve(thought)).stage == "reverted"
        assert await mind.files() == before
    assert (await holds_together(store)).verdicts == 4


async def test_every_kind_of_edit_is_planned_in_waves_and_judged_by_a_fourth_family(
    store, provider, bubblewrap
):
    provider.script(
        "plan",
        plan(
            ("add_agent", "Future Generations"),
            ("set_hook", "future-generations", 1),
            ("set_framing", "conversation"),
            ("retire_agent", "insula"),
        ),
    )
    provider.script("add_agent", NEWCOMER)
    provider.script("set_hook", {"text": HOOK})
    provider.script("set_framing", {"text": "Think of the long run."})
    provider.script("grade", {"reason": "It looks ahead.", "grade": "helped"})
    async with task_driver(store, provider, "implementer", "reviewer", "judge") as mind:
        task = await mind.carry_on(thought := await mind.graduate("Look further ahead"))
        (planned,) = await store.events("task.planned")
        assert list(map(len, planned.payload["waves"])) == [3, 1]
        assert [(each.reviewer, each.approves) for each in task.review] == [
            ("scripted/reviewer-1", True)
        ]
        assert task.patch.checks["hooks"]
        await mind.approve(thought)
        await mind.room.run_tick()
        await mind.carry_on(thought)
        await mind.room.run_tick()
        files, task = await mind.files(), (await mind.room.read(thought)).task
    assert files["agents/archetype/future-generations.py"] == HOOK
    assert files["framings/conversation.md"] == "Think of the long run.\n"
    assert [e.payload["agent"] for e in await store.events("agent.archived")] == ["insula"]
    assert (task.status, task.grade) == ("graded", "helped")
    assert {call.body["model"] for call in provider.calls if call.purpose == "grade"} == {"judge-1"}


async def test_a_failed_check_and_a_rejecting_review_are_fed_back(store, provider, bubblewrap):
    hooks = iter([HOOK.replace("1 for", "1 / 0 for"), HOOK, HOOK.replace("1", "2")])
    reviews = iter([{"reason": "I approve of nothing so timid.", "verdict": "reject"}])
    provider.script("plan", plan(("set_hook", "insula")))
    provider.script("set_hook", lambda call: {"text": next(hooks)})
    provider.script("review", lambda call: next(reviews, usual_reply(call)))
    async with task_driver(store, provider, "implementer", "reviewer") as mind:
        task = await mind.carry_on(await mind.graduate("Cheer the insula up"))
    _, second, third = [call.prompt for call in provider.calls if call.purpose == "set_hook"]
    assert "ZeroDivisionError" in second
    assert "so timid" in third
    assert task.status == "awaiting_approval"


async def test_two_tasks_on_one_file_both_keep_their_work(store, provider):
    provider.script("plan", plan(("set_weights", "amygdala")), "Less afraid")
    provider.script("set_weights", weights(safety_risk=-7, humour=2))
    provider.script("plan", plan(("set_words", "amygdala")), "Gentler")
    provider.script("set_words", {"text": "You whisper your warnings."})
    async with task_driver(store, provider, "implementer", "reviewer") as mind:
        first, second = [await mind.graduate(text) for text in ("Less afraid", "Gentler")]
        for thought in (first, second):
            await mind.carry_on(thought)
        old_code = await mind.code(second)
        await mind.approve(first)
        assert await mind.signal(second, old_code) == "stale"
        with pytest.raises(Conflict, match="has changed"):
            await mind.approve(second)
        assert (await mind.carry_on(second)).status == "awaiting_approval"
        assert await mind.signal(second, old_code) == "stale"
        assert await mind.signal(second, await mind.code(second)) is None
        assert (await mind.carry_on(second)).status == "merged"
        merged = (await mind.files())[AMYGDALA]
    assert all(part in merged for part in ("safety_risk: -7", "humour: 2", "You whisper"))


async def test_a_patch_that_clashes_is_sent_back_and_overwrites_nothing(store, provider):
    async with task_driver(store, provider) as mind:
        first, _ = await mind.patched("Calmer", "urgency: 3", "urgency: 1")
        second, _ = await mind.patched("Quicker", "urgency: 3", "urgency: 9")
        await mind.approve(first)
        task = await mind.carry_on(second)
        assert (task.status, task.patch) == ("unstaffed", None)
        assert "clashes" in task.steps[-1].message
        assert "urgency: 1" in (await mind.files())[AMYGDALA]


async def test_only_the_code_makes_a_signal_the_owners(store, provider):
    async with task_driver(store, provider) as mind:
        other, _ = await mind.patched("Quicker", "hue: 12", "hue: 13")
        assert await mind.signal(await mind.graduate("Unwritten")) == "early"
        thought, _ = await mind.patched("Calmer", "urgency: 3", "urgency: 1")
        for guess in ("", "guess", await mind.code(other)):
            assert await mind.signal(thought, guess) == "codeless"
        code = await mind.code(thought)
        assert await mind.signal(thought, code, approves=False, reason="Too calm.") is None
        assert await mind.signal(thought, code) == "repeated"
        task = await mind.carry_on(thought)
    assert (task.status, task.steps[-1].said[0].unquoted) == ("dropped", "Too calm.")
    assert not await store.events("task.approved", "task.merged")


async def test_a_task_resumes_once_a_family_is_added(store, provider):
    provider.script("plan", plan(("set_weights", "amygdala")))
    provider.script("set_weights", weights(urgency=0))
    async with task_driver(store, provider) as mind:
        task = await mind.carry_on(thought := await mind.graduate("Calmer"))
        assert task.status == "unstaffed"
        assert "needs an implementer" in task.message
    async with task_driver(store, provider, "implementer") as mind:
        assert "-  urgency: 3" in (await mind.carry_on(thought)).patch.diff.unquoted


async def test_once_alive_a_committee_without_the_touched_agent_reviews(store, provider):
    async with task_driver(
        store, provider, "reviewer", committee={"seats": 11, "rounds": 0}
    ) as mind:
        async with appending(store.owner) as log:
            await log.append(MindAwakened(approval_waived=False))
        thought, task = await mind.patched("Calmer", "urgency: 3", "urgency: 1")
        assert task.status == "awaiting_approval"
        assert len({each.reviewer for each in task.review} - {"amygdala"}) == 11
        async with appending(store.owner) as log:
            await log.append(MindAwakened(approval_waived=True))
        assert (await mind.carry_on(thought)).status == "merged"
        provider.script("review", {})
        _, unreviewed = await mind.patched("Quicker", "urgency: 1", "urgency: 9")
    assert (unreviewed.status, unreviewed.review) == ("awaiting_approval", ())


async def test_a_proposal_waits_for_the_owner_and_lapses(store, provider, clock):
    async with task_driver(store, provider) as mind:
        thoughts = [
            await mind.graduate(f"Plant {what}", "proposal") for what in ("oaks", "elms", "yews")
        ]
        assert [(await mind.carry_on(each)).status for each in thoughts] == ["queued"] * 3
        async with appending(store.owner) as log:
            with pytest.raises(InvalidRequest, match="no commit"):
                await changes.approve(log, thoughts[0], "abc123")
            await changes.approve(log, thoughts[0])
            await changes.reject(log, thoughts[1], "They fall.")
            assert [
                each.id
                for each in (
                    await operations_approvals.read_pending(log.connection, SITE)
                ).proposals
            ] == thoughts[2:]
        clock.advance(days=15)
        assert [(await mind.carry_on(each)).status for each in thoughts] == [
            "accepted",
            "declined",
            "lapsed",
        ]
        with pytest.raises(Conflict, match="lapsed"):
            await mind.approve(thoughts[2])


async def test_a_contribution_takes_the_same_path(store, provider, visit):
    async with task_driver(store, provider) as mind, visit() as client:
        source = (await mind.files())[AMYGDALA].replace("amygdala", "lookout").replace("\n", "\r\n")
        form = {"file": source, "name": "A <b>reader</b>", "sign_off": "on"}
        for wrong, named in [
            ({"sign_off": ""}, "sign-off"),
            ({"file": source.replace("hue", "size")}, "Line 6"),
            ({"file": source.replace("hue:", "tools: [abacus]\r\nhue:")}, "cannot name tools"),
        ]:
            refused = await client.post("/contribute", data=form | wrong)
            assert (refused.status_code, named in refused.text, "lookout" in refused.text) == (
                400,
                True,
                True,
            )
        thought = (
            (await client.post("/contribute", data=form)).headers["location"].removeprefix("/t/")
        )
        assert "reader" not in (await visit().get(f"/t/{thought}")).text
        await mind.room.pool(thought)
        await mind.room.run_tick()
        assert (await mind.carry_on(thought)).contributor.unquoted == "A <b>reader</b>"
        await mind.approve(thought)
        for path in ("/changes", f"/t/{thought}"):
            page = (await client.get(path)).text
            assert "<ins>+name: lookout" in page
            assert "<b>reader" not in page
        assert "reader" in (await mind.files())["agents/region/lookout.md"]


async def test_redaction_drops_a_waiting_task_and_the_record_still_replays(store, provider):
    async with task_driver(store, provider) as mind:
        thought, _ = await mind.patched("Calmer", "urgency: 3", "urgency: 1")
        await redact(store.owner, store.folders, thought)
        task = await mind.carry_on(thought)
        assert (task.status, task.patch.diff) == ("dropped", None)
        stepped = await store.pool("Redact me mid-ballot")
        seats = await mind.room.convene()
        await mind.room.seat_steps.vote(seats[0])
        await redact(store.owner, store.folders, stepped)
        await mind.room.close(seats)
        await mind.graduate("Plant a park", "proposal")
    assert (await holds_together(store)).ticks == 3
    with ZipFile(store.folders.home / "life.zip") as archive:
        log = archive.read("log.jsonl").decode()
    assert [text in log for text in ("Calmer", "urgency: 1", "mid-ballot", "a park")] == [
        False
    ] * 3 + [True]


async def test_a_small_implementer_is_asked_for_one_step_on_an_agent_that_was_named(
    store, provider
):
    provider.script("plan", {"action": "set_weights", "target": "the amygdala's settings"})
    provider.script("set_weights", weights(urgency=1))
    async with task_driver(
        store, provider, models=staff("implementer", capabilities=["logprobs"])
    ) as mind:
        task = await mind.carry_on(await mind.graduate("Make the amygdala calmer"))
    assert task.patch.files == (AMYGDALA,)
