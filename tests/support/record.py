"""Records what a release stores and offers as fixtures: `make fixtures ARGS=v2`.

A recording is never replaced. It stands for what users of that release have stored.
"""

import argparse
import asyncio
import gzip
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx2
from google.protobuf.json_format import MessageToJson

from domains.operations.histories import publishable
from human42.stack.programs import POSTGRES
from tests.support.identity import IdentityProvider
from tests.support.load import small_roster
from tests.support.market import Payer, sign_in_at
from tests.support.provider import Gate, Provider, Raw, own_vote, usual_reply, vote
from tests.support.stripe import CREDITS, TIP, Stripe
from tests.support.surface import documented, names, payloads
from tests.support.task_driver import AMYGDALA, diff
from tests.support.world import NO_LIMITS, World, eventually, scripted_config, section

FIXTURES = Path(__file__).parents[2] / "fixtures"
RELEASES = sorted(path.parent for path in FIXTURES.glob("*/database.sql.gz"))
_POLL = "upkeep-payments"
_SETTINGS = """
[committee]
seats = 3

[budget]
monthly_usd = "5"

[change]
least_ticks = 1
"""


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


async def save(world, folder):
    client = await world.temporal()
    # Enough signals that the Mind continues as new, which a fixture has to cover.
    while (await client.count_workflows("WorkflowType = 'Mind'")).count < 2:
        await client.get_workflow_handle("mind").signal("look")
        await asyncio.sleep(0.02)
    polled = False
    for number, history in enumerate(reversed(await world.histories())):
        name = history.workflow_id
        if name.startswith(_POLL):
            # Each poll is like the last, and has colons in its id, which not every disk allows.
            if polled:
                continue
            name, polled = _POLL, True
        path = folder / "histories" / f"{number:02}.{name}.json.gz"
        written = MessageToJson(publishable(history), indent=None)
        path.write_bytes(gzip.compress(written.encode(), mtime=0))
    dump = subprocess.check_output(
        [POSTGRES.folder(world.folders.cache) / "bin" / "pg_dump", "--no-owner", world.admin_url],
        env={"PATH": os.defpath},
    )
    (folder / "database.sql.gz").write_bytes(gzip.compress(dump, mtime=0))


def write_json(path, content):
    path.write_bytes(gzip.compress(json.dumps(content).encode(), mtime=0))


def main(name):
    folder = FIXTURES / name
    (folder / "histories").mkdir(parents=True)
    promised = documented(names(), FIXTURES.parent)
    (folder / "names.txt").write_text("".join(f"{name}\n" for name in sorted(promised)))
    write_json(folder / "events.json.gz", payloads())
    provider = Provider()
    with tempfile.TemporaryDirectory() as scratch, Stripe() as stripe, IdentityProvider() as idp:
        small_roster(home := Path(scratch))
        config = scripted_config(provider, price="0.5") + _SETTINGS
        config += "\n" + section("identity", idp.settings(home))
        config += "\n" + section("stripe", stripe.settings(home, quick_poll_seconds=1))
        (folder / "config.toml").write_text(config.lstrip())
        with World(home, config, **NO_LIMITS) as world:
            write_json(folder / "openapi.json.gz", world.get("/openapi.json"))
            live_a_little(world, provider)
            change_and_decide(world)
            asyncio.run(take_money(world, provider, stripe, idp))
            hold_and_redact(world)
            asyncio.run(save(world, folder))
            world.command("export", str(folder / "bundle.zip"))
            world.command("snapshot")
            world.ended(world.send("One more, for the segment that is shipped at shutdown"))
        shutil.copytree(world.folders.snapshots, folder / "snapshot")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("make fixtures", description=__doc__)
    parser.add_argument("release", help="the name of a new folder in fixtures/")
    main(parser.parse_args().release)
