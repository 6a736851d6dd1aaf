"""What the recorded world does with documents, chat, sources, repositories and its own display."""

import json

from contract.chain import ballot_id
from tests.chaos.workloads import implementer
from tests.support.chat.worlds import answers, chat_config, until_answering
from tests.support.display_changes import COMPLAINT, stages, writing
from tests.support.documents import pdf
from tests.support.outside import saved
from tests.support.provider import scores, usual_reply
from tests.support.repositories import first_commit, listing
from tests.support.sources import SIGNING_SECRET, signed
from tests.support.workloads import repository, run
from tests.support.world import eventually, section

_RENT = "The rent is 9,000 a month."
_REVIEW = {"question": "Is b enough?", "options": ["Ship", "Rework"], "expect": ["Ship"]}
_STYLE = "observatory/styles/own.css"


def config_for(home, platforms, feed, hosted):
    hosted.push(first_commit(hosted.clone), "trunk")
    hook = {"name": "hook", "kind": "webhook", "daily_limit": 1}
    hook["secret_file"] = saved(home, "hook.key", SIGNING_SECRET)
    site = listing(hosted, home, verify=["test -s b"], digest=True, incidents=True)
    free = {"provider": "scripted", "input_usd_per_mtok": "0", "output_usd_per_mtok": "0"}
    free |= {"context_tokens": 32_000, "capabilities": ["vision"]}
    models = [
        free | {"id": f"{role}-1", "family": role, "roles": [role]}
        for role in ("implementer", "reviewer", "grader")
    ]
    return "".join(
        [
            *(section("[models]", each) for each in models),
            *(section("[sources]", each) for each in (feed.source(poll_seconds=5), hook)),
            section("[repositories]", site),
            chat_config(home, platforms),
        ]
    )


def decide_on_evidence(world, provider):
    provider.script("tool", {"tool": "calculate", "arguments": '{"python": "12 * 9000"}'})
    provider.script("scores", lambda call: usual_reply(call) | {"quote": _RENT})
    (world.home / "lease.pdf").write_bytes(pdf(["The lease runs for a year."], [_RENT]))
    repository(world.home / "notes", {"budget.md": "We can spend 120,000 a year on rent.\n"})
    world.command("library", "add", "notes", "--name", "notes")
    asked = world.command(
        *("ask", "Sign the lease?", "--option", "Sign", "--option", "Decline"),
        *("--context", "lease.pdf", "--library", "notes"),
    )
    world.command("ask", "--follow", asked["id"], "What if the rent doubles?")
    world.command("publish", asked["id"], "--yes")


def hear_from_outside(world, platforms, feed):
    until_answering(platforms, world)
    eventually(lambda: world.sql("SELECT FROM sources WHERE name = 'news' AND began_at < now()"))
    feed.publish("Dig a pond")
    # The second is past the daily limit, and so stays in the queue.
    for number, text in enumerate(("Light the lane", "Mend the fence")):
        delivery = signed({"data": {"text": text}}, f"message_{number}")
        world.http.post("/v1/sources/hook", **delivery).raise_for_status()
    for each in platforms:
        for text in (f"!think Paint the {each.name} bench", f"!ask Meet on {each.name}?"):
            where = {"author": each.member, "room": each.shared} if "!think" in text else {}
            said = each.say(text, **where)
            eventually(lambda each=each, said=said: len(answers(each, said)) == 2)
    eventually(lambda: {"news", "hook"} <= _sources_of_thoughts(world))


def _sources_of_thoughts(world):
    return {each.get("source") for each in world.get("/v1/thoughts")["thoughts"]}


def carry_out(world, provider):
    provider.script("implement", implementer)
    provider.script("scores", lambda call: scores(call, lambda option: 5 * (option == "Ship")))
    repository(world.home / "project", {"a": "start\n"})
    planned = [
        run("first", "echo first >>a"),
        {"id": "add", "needs": ["first"], "implement": "Add b."},
        {"id": "review", "needs": ["add"], "decide": _REVIEW},
    ]
    (world.home / "plan.json").write_text(json.dumps({"stages": planned, "verify": ["test -s b"]}))
    world.command("workload", "run", "plan.json", "--repo", "project", "--wait")
    thought = world.send("Add a file to the site", kind="proposal")
    eventually(lambda: world.thought(thought).get("proposal", {}).get("status") == "queued")
    world.command("approve", thought, "--repo", "site")
    eventually(lambda: world.events(type="pull_request.opened"), 240)
    world.command("workload", "sandboxes", "cleanup")


def restyle(world, provider):
    provider.script("plan_renderer", stages(_STYLE))
    provider.script("edit_renderer", writing(".own { color: inherit; }\n"))
    thought = world.send(COMPLAINT, about="observatory")
    for status in ("awaiting_approval", "graded"):
        eventually(lambda s=status: world.thought(thought).get("task", {}).get("status") == s, 900)
        if status == "awaiting_approval":
            world.command("approve", thought)
    _say_who_won(world, thought)


def _say_who_won(world, thought):
    ballot = ballot_id(world.thought(thought)["committees"][-1]["tick"], thought)
    answer = {
        "renderer": world.get("/v1/legibility")["renderer"],
        "ballot": ballot,
        "side": "unsure",
    }
    world.http.post("/v1/answers", json=answer).raise_for_status()
