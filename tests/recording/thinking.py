"""What the recorded world does with thoughts, changes and money."""

import httpx2

from tests.support.market import Payer, sign_in_at
from tests.support.provider import Gate, Raw, own_vote, usual_reply, vote
from tests.support.stripe import CREDITS, TIP
from tests.support.task_driver import AMYGDALA, diff
from tests.support.world import eventually


def live_a_little(world, provider):
    provider.script("vote", lambda call: own_vote(call) | {"stance": 6})
    provider.script("moderation", {"class": "crime"}, "Forge the receipts")
    provider.script("vote", vote(-6, "It would flood."), "Pave the river")
    provider.script("vote", {}, "Baffle every voter")
    provider.script("remark", {}, "Baffle every voter")
    texts = [
        "Plant a park",
        "Plant a park",
        "Pave the river",
        "Is it raining?",
        "Forge the receipts",
    ]
    for thought in [world.send(text) for text in (*texts, "Baffle every voter", "园" * 2000)]:
        world.ended(thought)
    provider.script("moderation", Raw({}, 503))
    thought = world.send("Outlast an outage")
    eventually(lambda: world.events(type="model.lost"))
    provider.script("moderation", usual_reply)
    world.ended(thought)


def change_and_decide(world):
    world.command("ask", "Which queue?", "--option", "Kafka", "--option", "SQS")
    thought = world.ended(world.send("Calm the amygdala", kind="change"))["id"]
    before = (world.folders.roster / AMYGDALA).read_text()
    (world.home / "calm.diff").write_text(
        diff(AMYGDALA, before, before.replace("urgency: 3", "urgency: 1"))
    )
    for command, status in (
        (("task", "patch", thought, "calm.diff"), "awaiting_approval"),
        (("approve", thought), "graded"),
    ):
        world.command(*command)
        eventually(lambda status=status: world.thought(thought)["task"]["status"] == status)


async def take_money(world, provider, stripe, idp):
    eventually(lambda: world.get("/v1/money")["shop"]["links"])
    async with httpx2.AsyncClient(base_url=world.http.base_url, trust_env=False) as client:
        await sign_in_at(client, idp, "auth0|payer")
        payer = Payer(client)
        stripe.pay(CREDITS, 500, await payer.reference())
        stripe.refund(stripe.pay(TIP, 300))
        eventually(
            lambda: (
                world.events(type="ledger.reversed")
                and world.get("/v1/money")["balancesMicros"]["credits"]
            )
        )
        await payer.key()
        provider.script("remark", gate := Gate(0), "Line the lane with oaks")
        thought = world.send("Line the lane with oaks")
        assert gate.holding.wait(60)
        await payer.spend(thought, "remark", text="Mind the roots.")
        eventually(lambda: world.events(type="aside.allowed"))
        gate.open()
    eventually(lambda: world.events(type="order.delivered"))


def hold_and_redact(world):
    world.command("redact", world.ended(world.send("Words that will be taken back"))["id"])
    for command in ("pause", "kill", "resume"):
        world.command(command)
