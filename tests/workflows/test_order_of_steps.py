"""Each workflow by itself, on a real Temporal, with stand-ins for its activities."""

from itertools import groupby

from contract import steps
from contract.runs import RunRequest
from contract.steps import (
    Acted,
    ActedTogether,
    Allocation,
    BallotResult,
    Checking,
    Committee,
    DecisionRef,
    IdeaState,
    Nothing,
    Procedure,
    Promotions,
    SignalResult,
    TickPlan,
    TickRef,
    TickResult,
)
from tests.support.brokers import until
from tests.support.workers import standing_in, start
from workflows.decision import Decision
from workflows.idea import Idea
from workflows.tick import Tick


def syncs(calls):
    return [(name, len(list(run))) for name, run in groupby(name for name, _ in calls)]


def idea(stage, **task):
    return IdeaState(thought="t", stage=stage, page="", **task)


async def test_a_committee_that_falls_silent_waits_for_the_other_before_either_votes(temporal):
    committees = [
        Committee(thought="quiet", agents=("a", "b"), page=""),
        Committee(thought="lively", agents=("c", "d", "e"), page=""),
    ]
    answers = {
        steps.OPEN_TICK: TickPlan(triaging=tuple("abcde"), rounds=2),
        steps.TRIAGE: lambda ref: Allocation(agent=ref.agent, places=(), points=()),
        steps.PROMOTE: Promotions(committees=committees, expired=()),
        steps.REMARK: lambda turn: Acted(act="spoke" if turn.thought == "lively" else "passed"),
        steps.VOTE: Acted(act="voted"),
        steps.CLOSE_BALLOT: BallotResult(revealed=True),
        steps.CLOSE_TICK: TickResult(tick=1, verdicts=2),
    }
    async with standing_in(temporal, answers) as calls:
        assert (await (await start(temporal, Tick, TickRef(tick=1))).result()).verdicts == 2
    assert syncs(calls) == [
        *(("open_tick", 1), ("triage", 5), ("promote", 1), ("remark", 5 + 3), ("vote", 5)),
        *(("close_ballot", 2), ("close_tick", 1)),
    ]
    assert [turn.round for name, turn in calls if name == "remark"] == [1] * 5 + [2] * 3


async def test_a_decision_in_turn_calls_no_seat_after_it_is_settled(temporal):
    answers = {
        steps.CONVENE: Procedure(seats=5, rounds=1, proposing=True, in_turn=True, speakers=(0,)),
        steps.PROPOSE: Acted(act="spoke"),
        steps.DISCUSS: Acted(act="spoke"),
        steps.SCORE: lambda turn: Acted(act="voted", settled=turn.seat == 2),
        steps.DECIDE: Nothing(),
    }
    async with standing_in(temporal, answers) as calls:
        await (await start(temporal, Decision, DecisionRef(decision="d"))).result()
    assert syncs(calls) == [
        ("convene", 1),
        ("propose", 5),
        ("discuss", 1),
        ("score", 3),
        ("decide", 1),
    ]


async def test_seats_act_together_and_only_one_that_could_not_finish_gets_a_step(temporal):
    def together(sync):
        acts = [Acted(act="voted" if sync.act == "vote" else "passed")] * len(sync.seats)
        return ActedTogether(acts=[acts[0], None, acts[2]] if sync.round == 1 else acts)

    answers = {
        steps.CONVENE: Procedure(seats=3, rounds=3),
        steps.ACT_TOGETHER: together,
        steps.DISCUSS: Acted(act="spoke"),
        steps.DECIDE: Nothing(),
    }
    async with standing_in(temporal, answers) as calls:
        await (await start(temporal, Decision, DecisionRef(decision="d"))).result()
    # Only that seat spoke, which is enough for a second round. In the second, nobody did.
    assert [(name, given.wire()) for name, given in calls[1:-1]] == [
        ("act_together", {"decision": "d", "act": "speak", "seats": [0, 1, 2], "round": 1}),
        ("discuss", {"decision": "d", "seat": 1, "round": 1}),
        ("act_together", {"decision": "d", "act": "speak", "seats": [0, 1, 2], "round": 2}),
        ("act_together", {"decision": "d", "act": "vote", "seats": [0, 1, 2], "round": 0}),
    ]


async def test_an_idea_waits_for_news_and_passes_on_what_a_runner_says_unread(temporal):
    request = RunRequest(base="0" * 40, tree="0" * 64, edits="0" * 64)
    read = iter([idea("graduated", task="checking", step="check"), idea("graduated")])
    answers = {
        steps.MODERATE: idea("assessing"),
        steps.ASSESS: idea("pooled"),
        steps.READ_IDEA: lambda _: next(read),
        steps.PREPARE_CHECK: Checking(thought="t", request=request),
        steps.CHECK: "no report at all",
        steps.CONCLUDE_CHECK: idea("graduated", task="awaiting_approval", step="wait"),
        steps.CHECK_SIGNAL: SignalResult(),
    }
    async with standing_in(temporal, answers) as calls:
        running = await start(temporal, Idea, idea("moderating"))
        await until(lambda: len(calls) == 2)
        await running.signal(steps.LOOK_SIGNAL)
        await until(lambda: len(calls) == 6)
        await running.signal(steps.REJECT_SIGNAL, {"code": "abc", "reason": 7})
        assert await running.result() == idea("graduated")
    given = dict(calls)
    assert list(given) == [*(step.name for step in answers)]
    assert given["conclude_check"].said == '"no report at all"'
    assert given["heed"].wire() == {"thought": "t", "approves": False, "code": "abc", "reason": ""}
