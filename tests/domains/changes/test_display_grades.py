"""Scorecards and grades of changes to the observatory. The gate's findings are written by hand."""

import pytest

from contract import events as e
from contract.render import GradedAnswer, RenderMeasures
from domains.changes.queries import read_task
from domains.roster.loading import read_attested_commit
from substrate.db.log import appending
from substrate.git.trees import commit_edits
from substrate.renderer.files import stock_id
from tests.support.display_changes import COMPLAINT, complained
from tests.support.graduates import offered
from tests.support.provider import in_turn
from tests.support.task_driver import task_driver
from tests.support.visits import visiting

pytestmark = pytest.mark.slow

NEW = "the-new-renderer"


def measures(legible):
    others = dict.fromkeys(RenderMeasures.model_fields, 0)
    return RenderMeasures(**others | {"legible_milli": legible})


def card(signal):
    return {"signal": signal, "direction": "up", "ticks": 1}


async def answered(store, renderer, correct, unsure):
    await store.sql(f"INSERT INTO answer_tallies VALUES ('{renderer}', {correct}, 0, {unsure})")


async def graded(mind, provider, signal, *, legible=(600, 600), marks=()):
    """`marks` say whether the grader was right before and after, for each question."""
    store = mind.store
    thought = await complained(mind, provider)
    await mind.step(thought)
    async with store.engine.autocommit() as connection:
        base = await read_attested_commit(connection)
    commit = commit_edits(store.folders.roster, base, {"observatory/styles/a.css": b"p {}\n"}, "A")
    before, after = map(measures, legible)
    answers = [
        GradedAnswer(moment="graduated", asked="winner", before=b, after=a) for b, a in marks
    ]
    async with appending(store.admin) as log:
        await log.append(e.TaskScored(thought=thought, **card(signal)))
        await offered(log, thought, base, commit)
        ids = {"thought": thought, "commit": commit, "replaces": stock_id(), "makes": NEW}
        await log.append(e.TaskRendered(**ids, before=before, after=after, pictures=()))
        if answers:
            by = {"thought": thought, "digest": commit, "model": "eye", "family": "eye"}
            await log.append(e.RenderGraded(**by, answers=answers))
    await mind.approve(thought)
    await mind.room.run_tick()
    await mind.carry_on(thought)
    await mind.room.run_tick()
    return await mind.room.read(thought)


async def test_a_scorecard_is_offered_only_signals_that_can_be_measured(store, provider):
    provider.script(
        "scorecard", in_turn(card("answers"), card("legibility"), card("comprehension"))
    )
    async with task_driver(store, provider) as mind:
        first = await mind.carry_on(await complained(mind, provider))
        await answered(store, stock_id(), 12, 8)
        second = await mind.carry_on(await complained(mind, provider, "Too dim"))
        assert await mind.refusals() == ["engagement"]
    assert (first.scorecard.signal, second.scorecard.signal) == ("legibility", "comprehension")
    early, _, late = (call for call in provider.calls if call.purpose == "scorecard")
    fields = early.body["response_format"]["json_schema"]["schema"]["properties"]
    assert (fields["signal"]["enum"], fields["direction"]["enum"]) == (["legibility"], ["up"])
    assert "side that won (now 600)" in late.prompt


@pytest.mark.parametrize(
    ("since", "told"),
    [((0, 19), "Fewer than 20 visitors answered"), ((10, 10), "from 700 to 500")],
)
async def test_too_few_answers_are_unclear_and_no_judge_guesses(store, provider, since, told):
    provider.script("grade", {"reason": "It looks worse.", "grade": "harmful"})
    async with task_driver(store, provider, "judge") as mind:
        await answered(store, stock_id(), 14, 6)
        await answered(store, NEW, *since)
        view = await graded(mind, provider, "comprehension")
    assert (view.task.grade, view.revert) == ("unclear", None)
    assert any(told in step.message for step in view.task.steps)
    assert not provider.calls_about(COMPLAINT, "grade")


async def test_a_fall_in_comprehension_is_harmful_whatever_the_target(store, provider):
    async with task_driver(store, provider) as mind:
        await answered(store, stock_id(), 18, 2)
        await answered(store, NEW, 8, 12)
        view = await graded(mind, provider, "grader_accuracy", marks=[(True, True)] * 8)
    assert view.task.grade == "harmful"


async def test_a_fall_in_comprehension_opens_a_revert(store, provider):
    async with task_driver(store, provider) as mind:
        await answered(store, stock_id(), 18, 2)
        await answered(store, NEW, 8, 12)
        view = await graded(mind, provider, "comprehension")
        async with store.broker.snapshot() as connection:
            revert = await read_task(connection, view.id)
    assert (view.task.scorecard.before, view.task.scorecard.after) == (900, 400)
    assert (view.task.grade, revert.given.author) == ("harmful", "revert")


@pytest.mark.parametrize(("gained", "grade"), [(1, "unclear"), (2, "helped")])
async def test_one_answer_of_the_graders_decides_nothing(store, provider, gained, grade):
    marks = [(False, True)] * gained + [(True, True)] * (8 - gained)
    async with task_driver(store, provider) as mind:
        assert (await graded(mind, provider, "grader_accuracy", marks=marks)).task.grade == grade


async def test_the_judge_sees_what_visitors_understood_whatever_the_target(store, provider):
    provider.script("grade", {"reason": "Fewer understand it.", "grade": "harmful"})
    async with task_driver(store, provider, "judge") as mind:
        await answered(store, stock_id(), 18, 2)
        await answered(store, NEW, 8, 12)
        view = await graded(mind, provider, "legibility", legible=(600, 800))
    (call,) = provider.calls_about(COMPLAINT, "grade")
    assert "from 600 to 800" in call.prompt
    assert "side that won: 900, then 400" in call.prompt
    assert view.revert
    # Nothing has published the patch's renderer here.
    told = (await visiting(store).get("/v1/legibility")).json()
    assert told["signals"] == {"comprehension": 900, "legibility": 600}
