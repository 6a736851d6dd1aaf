"""Money in, through a whole world's own schedule, processes and commands."""

import json
import subprocess
import sys

import httpx2
import pytest
from temporalio.service import RPCError

from tests.support.identity import IdentityProvider
from tests.support.load import small_roster
from tests.support.market import Payer, sign_in_at
from tests.support.provider import Gate
from tests.support.stripe import CREDITS, TIP, Stripe
from tests.support.world import World, eventually, scripted_config, section

pytestmark = pytest.mark.slow


def stripe_checks(world):
    report = json.loads(world.run("doctor", "--json").stdout)
    checks = (report.get("result") or report["error"])["checks"]
    return [(c["result"], c["message"]) for c in checks if c["name"] in ("stripe", "payments")]


def test_no_process_loads_the_sdk_before_it_is_needed():
    check = "import sys, workers.broker, workers.api; sys.exit('stripe' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


async def test_a_visitor_pays_and_is_served_across_a_restart(provider, tmp_path):
    small_roster(tmp_path)
    with Stripe() as stripe, IdentityProvider() as idp:
        links = {"tip_links": [TIP, "plink_gone"], "quick_poll_seconds": 1, "funds_usd": "20"}
        config = scripted_config(provider) + section("identity", idp.settings(tmp_path))
        world = World(tmp_path, config + section("stripe", stripe.settings(tmp_path, **links)))
        stripe.forbidden.add("/v1/disputes")
        denied, tip, gone, credits = stripe_checks(world)  # noqa: A001
        assert denied == ("failed", "The key may not read Disputes. Allow that at Stripe.")
        assert (tip[0], gone[0]) == ("ok", "failed")
        assert credits == ("ok", f"{CREDITS}: Buy $5.00 of credits")
        stripe.forbidden.clear()

        def income():
            return world.get("/v1/status")["budget"]["incomeMicros"]

        stripe.pay(TIP, 300)
        with world:
            eventually(lambda: income() == 3_000_000 and world.get("/v1/money")["shop"]["links"])
            client = httpx2.AsyncClient(base_url=world.http.base_url, trust_env=False)
            await sign_in_at(client, idp, "auth0|payer")
            payer = Payer(client)
            # The schedule's own next poll is up to a quarter of an hour away.
            stripe.pay(CREDITS, 500, await payer.reference())
            eventually(lambda: income() == 8_000_000, 40)
            broker, asked = world.process("broker"), len(stripe.taken)
            broker.kill()
            eventually(lambda: any("/v1/disputes" in each.path for each in stripe.taken[asked:]))
            assert await payer.balance() == 5_000_000

            stripe.fault = lambda path: 429
            eventually(lambda: world.get("/v1/money")["shop"].get("notice"))
            provider.script("remark", gate := Gate(0))
            thought = world.send("Plant a park")
            assert gate.holding.wait(60)
            await payer.spend(thought, "remark", text="Mind the oaks.")
            eventually(lambda: world.events(type="aside.allowed"))
            gate.open()
            assert world.ended(thought)["committees"][0]["asides"][0]["text"] == "Mind the oaks."
            assert "Mind the oaks." in world.run("show", thought).stdout
            stripe.fault = lambda path: None

            question = {"question": "Which queue?", "options": ["Kafka", "SQS"]}
            await client.post("/v1/decisions", json=question, headers=await payer.key())
            eventually(lambda: len(world.events(type="order.delivered")) == 2)
            assert await payer.balance() == 3_750_000
            assert len(world.events(type="ledger.credited")) == 2
            assert world.get("/v1/money")["runway"]["leftMicros"] == 28_000_000
            assert "$8.00 this month" in world.run("status").stdout
            world.command("snapshot", "--drill")
            world.command("export", "life.zip")
            assert world.command("replay", "life.zip")["verdicts"] == 1
            histories = "".join(each.to_json() for each in await world.histories())
            assert "upkeep-payments" in histories
            assert stripe.key not in world.logs() + histories

        (tmp_path / "config.toml").write_text(config)
        with world:
            assert world.http.get("/money").status_code == 404
            schedule = (await world.temporal()).get_schedule_handle("upkeep-payments")
            with pytest.raises(RPCError):
                await schedule.describe()
