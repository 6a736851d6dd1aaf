"""One world that reads a feed and a real Dovecot, and takes a webhook."""

import json

import pytest

from tests.support.dovecot import Mailbox, dovecot
from tests.support.load import small_roster
from tests.support.outside import saved
from tests.support.sources import SIGNING_SECRET, Feed, mail, signed
from tests.support.world import World, eventually, scripted_config, section

pytestmark = pytest.mark.slow

REFUSED = "Burn the town hall"


def checks_of_sources(world):
    printed = json.loads(world.run("doctor", "--json").stdout)
    checks = (printed.get("result") or printed["error"])["checks"]
    return [(each["result"], each["message"]) for each in checks if each["name"] == "source"]


async def test_sources_reach_the_mind_and_obey_a_kill(tmp_path, provider):
    provider.script("moderation", {"class": "violence"}, REFUSED)
    small_roster(tmp_path)
    with Feed("Old news") as feed, dovecot() as mail_server:
        (box := Mailbox(mail_server.port, "mind")).deliver(mail("Old mail"))
        hook = {"name": "hook", "kind": "webhook", "daily_limit": 1}
        sources = (
            feed.source(poll_seconds=5),
            box.source(tmp_path, poll_seconds=5),
            hook | {"secret_file": saved(tmp_path, "hook.key", SIGNING_SECRET)},
        )
        config = scripted_config(provider) + "".join(section("[sources]", s) for s in sources)
        world = World(tmp_path, config)
        assert checks_of_sources(world) == [
            ("ok", "news: The feed has 1 item."),
            ("ok", "post: The folder holds 1 mail."),
            ("ok", "hook: It takes signed deliveries at /v1/sources/hook."),
        ]

        def ended():
            thoughts = world.get("/v1/thoughts")["thoughts"]
            return {(t["source"], t.get("text")) for t in thoughts if "closedAt" in t}

        with world:
            eventually(lambda: len(world.sql("SELECT FROM sources WHERE began_at < now()")) == 2)
            world.command("kill")
            feed.publish("Plant a park", REFUSED)
            box.deliver(mail("Dig a pond", "Ask ada@example.org why.\n-- \nAda Byron"))
            for text in ("Light the lane", "Over the limit"):
                delivery = signed({"data": {"text": text}}, text.replace(" ", "_"))
                assert world.http.post("/v1/sources/hook", **delivery).status_code == 202
            client = await world.temporal()
            for number in range(2):
                await client.execute_workflow(
                    "Housekeeping", {"name": "sources"}, id=f"round-{number}", task_queue="engine"
                )
            assert world.events(type="thought.injected") == []

            world.command("resume")
            eventually(lambda: len(ended()) == 4)
            assert ended() == {
                ("news", "Plant a park"),
                ("news", None),
                ("post", "Dig a pond\n\nAsk [address] why."),
                ("hook", "Light the lane"),
            }
            told = world.logs() + json.dumps(world.events())
            told += "".join(call.prompt for call in provider.calls)
            assert not any(private in told for private in ("ada@", "Byron", "Old ", "Over the"))

            feed.status = 404
            eventually(lambda: world.sql("SELECT FROM sources WHERE failures > 0"))
            failed = [told for result, told in checks_of_sources(world) if result == "failed"]
            assert [told.endswith("answered 404. Check its url.") for told in failed] == [True] * 2
            assert "hook (webhook): 1 of 1 today, 1 waiting." in world.run("sources", "list").stdout
            assert world.command("sources", "discard", "hook") == {"discarded": 1}
            world.command("verify", "--rebuild")
