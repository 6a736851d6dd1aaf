import shutil
import time

import pytest

from tests.support.load import small_roster
from tests.support.provider import number_from, usual_reply, vote
from tests.support.world import NO_LIMITS, World, eventually, scripted_config


def think_on(home, provider, thoughts, delay_seconds):
    """Each reply depends on every word of its prompt, so any difference in a prompt shows."""

    def reply(call):
        time.sleep(delay_seconds(call.agent))
        number = number_from(call.body)
        if call.purpose == "remark":
            return usual_reply(call) | {"text": f"Remark {number}."}
        return vote(number % 17 - 6, f"Reason {number}.")

    provider.script("remark", reply)
    provider.script("vote", reply)
    with World(home, scripted_config(provider), **NO_LIMITS) as world:
        ended = [world.ended(thought) for thought in thoughts]
        kinds = "tick.triaged,committee.seated,idea.graduated,idea.abandoned"
        first_tick = min(each["committees"][0]["tick"] for each in ended)
        (opened,) = [
            e["payload"]
            for e in world.events(type="tick.opened")
            if e["payload"]["tick"] == first_tick
        ]
        return {
            "opened": opened,
            "decided": [event["payload"] for event in world.events(type=kinds)],
            "votes": [
                sorted((v["agent"], v["stance"], v["rationale"]) for v in t["votes"]) for t in ended
            ],
        }, [[each["agent"] for each in thought["votes"]] for thought in ended]


@pytest.mark.slow
def test_the_order_in_which_replies_arrive_changes_nothing(tmp_path, provider):
    for kind in ("region", "emotion"):
        small_roster(tmp_path / "one", kind)
    settings = {"pool__promotions_per_tick": 0, "tick__min_seconds": 3600}
    with World(tmp_path / "one", scripted_config(provider), **settings, **NO_LIMITS) as world:
        thoughts = [world.send(f"Idea number {number}") for number in range(5)]
        eventually(
            lambda: any(e["payload"]["ideas"] == 5 for e in world.events(type="tick.triaged"))
        )
        eventually(lambda: not world.get("/v1/status")["tickOpen"])
    shutil.copytree(tmp_path / "one", tmp_path / "other")

    def delay(agent):
        return number_from(agent) % 100 / 200

    one, one_order = think_on(tmp_path / "one", provider, thoughts, delay)
    other, other_order = think_on(tmp_path / "other", provider, thoughts, lambda a: 0.5 - delay(a))

    assert one == other
    assert all(first != second for first, second in zip(one_order, other_order, strict=True))
