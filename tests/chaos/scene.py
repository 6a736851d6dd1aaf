"""The world that the faults fall on: one paid model under a small cap, and free ones behind it."""

import itertools
import re
import time
from collections import Counter
from dataclasses import dataclass, field

from human42.stack.ports import free_port
from tests.chaos import neighbours
from tests.chaos.decisions import researcher
from tests.chaos.workloads import implementer
from tests.support.chat.worlds import chat_config
from tests.support.identity import IdentityProvider
from tests.support.load import small_roster
from tests.support.provider import Provider, Raw, own_vote
from tests.support.stripe import Stripe
from tests.support.task_driver import plan, weights
from tests.support.world import NO_LIMITS, World, scripted_config, section

SEALED = re.compile(r"sealed-\d+")
_PAID = "script-1"
_MICROS_PER_TOKEN = 1


class Billing(Provider):
    """Keeps a tally of its own, and gives each vote words that occur nowhere else."""

    def __init__(self):
        super().__init__()
        self.trouble = None
        self.bills = []
        votes, edits = itertools.count(), itertools.count()
        self.script("vote", lambda call: own_vote(call, f"sealed-{next(votes)}"))
        self.script("plan", plan(("set_weights", "amygdala")))
        self.script("set_weights", lambda call: weights(urgency=next(edits) % 10 - 10))
        self.script("grade", {"reason": "It did.", "grade": "helped"})
        self.script("implement", implementer)
        self.script("tool", researcher)

    def answer(self, call):
        reply = self.trouble or super().answer(call)
        reply = reply if isinstance(reply, Raw) else reply(call)
        if call.body["model"] == _PAID and (usage := reply.body.get("usage")):
            self.bills.append((call.body, sum(usage.values()) * _MICROS_PER_TOKEN))
        return reply


@dataclass
class Scene:
    world: World
    provider: Billing
    stripe: Stripe
    idp: IdentityProvider
    platforms: tuple
    daily_cap_micros: int
    relay: neighbours.Neighbour
    tool_server: neighbours.Neighbour
    # The settings that the first release knows.
    first_config: str
    # How many times longer the traffic pauses.
    slower: int
    upgraded: bool = False
    # By its words, the platform and the id of each thought that was handed in by chat.
    chatted: dict = field(default_factory=dict)
    workloads: dict = field(default_factory=dict)
    decisions: dict = field(default_factory=dict)
    redacted: set = field(default_factory=set)
    # By the port that was watched.
    diffs: Counter = field(default_factory=Counter)
    paid: list = field(default_factory=list)
    accepted: dict = field(default_factory=dict)
    open_changes: list = field(default_factory=list)
    first_seen: dict = field(default_factory=dict)
    complaints: list = field(default_factory=list)

    def saw(self, public_text):
        for words in SEALED.findall(public_text):
            self.first_seen.setdefault(words, time.time())
        if "private-" in public_text:
            self.complaints.append("the public saw a private decision's words")

    def configure_in_full(self):
        home = self.world.home
        later = chat_config(home, self.platforms) + neighbours.tool_config(home, self.tool_server)
        (home / "config.toml").write_text(self.first_config + later)


def make_scene(home, faults, slower, stripe, idp, platforms):
    provider = Billing()
    config = scripted_config(provider, price=str(_MICROS_PER_TOKEN), timeout_seconds=5)
    for family, roles in (
        ("spare", ["agent", "assessor", "moderator"]),
        *((role, [role]) for role in ("implementer", "reviewer", "judge")),
    ):
        config += f"""
[[models]]
id = "{family}-1"
provider = "scripted"
family = "{family}"
roles = {roles}
input_usd_per_mtok = "0"
output_usd_per_mtok = "0"
"""
    config += section("identity", idp.settings(home))
    config += section("stripe", stripe.settings(home, poll_seconds=3, quick_poll_seconds=1))
    small_roster(home)
    # Low enough that a run meets it.
    cap_micros, gate_port = 60_000 + 1000 * faults // slower, free_port()
    settings = {
        "gate__port": gate_port,
        "budget__monthly_usd": 100,
        "budget__daily_usd": cap_micros / 10**6,
        "committee__seats": 3,
        "committee__rounds": 1,
        "change__least_ticks": 1,
        "roster__least": 3,
        "daydream__enabled": False,
    }
    world = World(home, config, **settings, **NO_LIMITS)
    beside = neighbours.relay(home, gate_port), neighbours.tool_server()
    return Scene(world, provider, stripe, idp, platforms, cap_micros, *beside, config, slower)
