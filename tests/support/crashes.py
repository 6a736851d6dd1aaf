"""Stops a world in the middle of a ballot, and checks what became of it afterwards."""

from collections import Counter

from tests.support.provider import Gate
from tests.support.world import VERDICTS, eventually


def hold_mid_tick(world, provider, label, purpose="vote"):
    """Leaves one thought with part of its committee heard, one pooled and one unmoderated."""
    held, unread = Gate(4), Gate(0)
    provider.script(purpose, held, f"{label}: sitting")
    provider.script("moderation", unread, f"{label}: unread")
    thoughts = [world.send(f"{label}: sitting")]
    event = "vote.cast" if purpose == "vote" else "remark.made"
    eventually(lambda: len(world.events(type=event, thought=thoughts[0])) == 4)
    thoughts += [world.send(f"{label}: pooled"), world.send(f"{label}: unread")]
    eventually(lambda: world.thought(thoughts[1])["status"] == "pooled" and unread.holding.is_set())

    def release():
        held.open()
        unread.open()

    return thoughts, release


def assert_each_ends_once(world, thoughts):
    for thought in thoughts:
        assert world.ended(thought)["status"] == "graduated"
        events = world.events(thought=thought)
        assert sum(event["type"] in VERDICTS for event in events) == 1
        votes = Counter(e["payload"]["agent"] for e in events if e["type"] == "vote.cast")
        assert list(votes.values()) == [1] * 9
    assert world.command("verify", "--rebuild")["rebuilt"]
