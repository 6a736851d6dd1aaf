"""What must be true of a world afterwards, whatever was done to it."""

import json
from collections import Counter, defaultdict
from datetime import datetime
from itertools import zip_longest

from substrate.git.commands import git_line
from tests.chaos.decisions import audit_decisions
from tests.chaos.neighbours import audit_relay
from tests.chaos.workloads import audit_workloads
from tests.support.chat.worlds import answers
from tests.support.world import VERDICTS, eventually

_PATIENCE_SECONDS = 600
_MICROS_PER_CENT = 10_000


def settle(scene):
    """Waits for every thought to end, every change to be merged and all money to be booked."""
    world = scene.world
    unended = (
        "SELECT id, stage FROM thoughts WHERE closed_at IS NULL UNION ALL "
        "SELECT thought, stage FROM tasks WHERE stage NOT IN ('graded', 'dropped', 'queued') "
        "UNION ALL SELECT id, purpose FROM calls WHERE NOT logged UNION ALL "
        "SELECT id, item FROM orders WHERE state = 'open' UNION ALL "
        "SELECT id, origin FROM decisions WHERE closed_at IS NULL AND NOT redacted UNION ALL "
        "SELECT id, state FROM workloads WHERE ended_at IS NULL"
    )
    eventually(lambda: world.http.get("/healthz").raise_for_status())
    try:
        eventually(lambda: not _unanswered(scene), _PATIENCE_SECONDS, every=2)
    except AssertionError:
        raise AssertionError(f"chat never got a verdict on: {_unanswered(scene)}") from None
    try:
        eventually(lambda: not world.sql(unended), _PATIENCE_SECONDS, every=2)
    except AssertionError:
        raise AssertionError(f"these never ended: {world.sql(unended)}") from None
    paid = sum(each["amount_total"] for each in scene.paid) * _MICROS_PER_CENT
    try:
        eventually(lambda: _balances(scene)["stripe"] == -paid, _PATIENCE_SECONDS, every=2)
    except AssertionError:
        raise AssertionError(f"{paid} was paid, and the ledger has {_balances(scene)}") from None


def _unanswered(scene):
    """Each is owed two different answers: that it came, and how it ended."""
    told = {words: {post.text for post in answers(*said)} for words, said in scene.chatted.items()}
    return [words for words, texts in told.items() if len(texts) < 2]


def _balances(scene):
    return scene.world.get("/v1/money")["balancesMicros"]


def audit(scene, *, long):
    """Returns the figures of the run."""
    events = scene.world.events()
    figures = {}
    checks = _thoughts, _chat, _votes, _changes, audit_workloads, _spending, _ledger, _standing
    for check in (*checks, audit_decisions, audit_relay, _proof):
        figures |= check(scene, events)
    assert not scene.complaints, Counter(scene.complaints)
    if long:
        _was_put_to_the_test(figures)
    return figures


def _was_put_to_the_test(figures):
    """A cap that is never neared holds by itself, and so does a ledger in which nothing is sold."""
    assert figures["charged"] > figures["daily cap"] / 2, figures
    assert figures["orders delivered"] >= 5, figures
    assert figures["of those, decided"] >= figures["decisions kept"] / 2, figures
    assert min(figures["decisions redacted"], figures["tool calls that worked"]) >= 5, figures
    assert figures["expired"] <= figures["thoughts"] / 20, figures


def _payloads(events, *types):
    return [event["payload"] for event in events if event["type"] in types]


def _thoughts(scene, events):
    injected = [each["thought"] for each in _payloads(events, "thought.injected")]
    texts = Counter(scene.world.thought(thought)["text"] for thought in injected)
    assert set(scene.accepted.values()) <= set(injected), "an accepted thought was lost"
    assert set(texts.values()) == {1}, "a thought that was sent again was taken twice"
    assert not _payloads(events, "thought.joined"), "a thought that was sent again joined itself"
    ends = Counter(each["thought"] for each in _payloads(events, *VERDICTS, "idea.expired"))
    assert ends == Counter(injected), "a thought has no end, or two"
    return {"thoughts": len(injected), "expired": len(_payloads(events, "idea.expired"))}


def _chat(scene, events):
    rows = scene.world.sql(
        "SELECT body, thoughts.id FROM thoughts JOIN texts ON texts.id = text_id"
    )
    taken = [(words, thought) for words, thought in rows if words in scene.chatted]
    assert scene.chatted, "nothing was said in chat"
    assert sorted(w for w, _ in taken) == sorted(scene.chatted), "chat lost one, or ran one twice"
    repeats = 0
    for words, thought in taken:
        posts = answers(*scene.chatted[words])
        assert all(f"/t/{thought}" in post.text for post in posts), "an answer went to another"
        repeats += len(posts) - 2
    return {"thoughts by chat": len(taken), "chat answers posted twice": repeats}


def _votes(scene, events):
    cast = Counter((v["tick"], v["thought"], v["agent"]) for v in _payloads(events, "vote.cast"))
    assert set(cast.values()) == {1}, "an agent voted twice"
    revealed_at = {}
    for event in (each for each in events if each["type"] == "vote.revealed"):
        at = datetime.fromisoformat(event["occurredAt"]).timestamp()
        for vote in scene.world.thought(event["payload"]["thought"])["votes"]:
            revealed_at[vote["rationale"]] = at
    assert scene.first_seen, "the observers saw no vote at all"
    early = [words for words, at in scene.first_seen.items() if at < revealed_at.get(words, 1e99)]
    assert not early, f"these were seen before their reveal: {early}"
    return {"votes": len(cast), "votes watched": len(scene.first_seen)}


def _changes(scene, events):
    merged = Counter(each["thought"] for each in _payloads(events, "task.merged"))
    approved = {each["thought"] for each in _payloads(events, "task.approved")}
    assert set(merged.values()) == {1}, "no change was merged, or one was merged twice"
    assert set(merged) <= approved, "a change was merged without approval"
    commits = git_line(scene.world.folders.roster, "rev-list", "--count", "main")
    # An upgrade brings the stock renderer in.
    assert int(commits) == 1 + len(merged) + scene.upgraded
    return {"merges": len(merged)}


def _spending(scene, events):
    by_day = Counter()
    for call in _payloads(events, "call.recorded"):
        by_day[call["issuedAt"].partition("T")[0]] += call["costMicros"]
    # Request by request, since worst-case charges for other calls would hide a lost one.
    billed, charged = defaultdict(list), defaultdict(list)
    for request, micros in scene.provider.bills:
        billed[_asked(request)].append(micros)
    for request, micros in scene.world.sql("SELECT request, cost_micros FROM calls"):
        # A redacted call has no words left, and matches no bill.
        charged[request and _asked(json.loads(request))].append(micros)
    assert billed, "no paid call was made"
    for asked, bills in billed.items():
        pairs = zip_longest(sorted(bills)[::-1], sorted(charged[asked])[::-1], fillvalue=0)
        assert all(bill <= charge for bill, charge in pairs), f"billed and not charged: {asked}"
    assert sum(map(sum, charged.values())) == by_day.total(), "the log and the ledger differ"
    assert max(by_day.values()) <= scene.daily_cap_micros, "the cap was passed"
    return {
        "paid calls": len(scene.provider.bills),
        "billed": sum(map(sum, billed.values())),
        "charged": by_day.total(),
        "daily cap": scene.daily_cap_micros,
    }


def _asked(request):
    return json.dumps([request.get(part) for part in ("model", "messages", "seed")], sort_keys=True)


def _ledger(scene, events):
    credited, balances = _payloads(events, "ledger.credited"), _balances(scene)
    checkouts = scene.stripe.lists["/v1/checkout/sessions"]
    assert len(credited) == len(checkouts), "a payment was lost, or credited twice"
    assert sum(balances.values()) == 0, "the ledger does not balance"
    assert balances["held"] == balances["unclaimed"] == 0, "money is left in nobody's hands"
    placed = Counter(each["order"] for each in _payloads(events, "order.placed"))
    ends = Counter(each["order"] for each in _payloads(events, "order.delivered", "order.refunded"))
    assert ends == placed, "an order has no end, or two"
    delivered = len(_payloads(events, "order.delivered"))
    return {"payments": len(credited), "orders": len(placed), "orders delivered": delivered}


def _standing(scene, events):
    given = sum(each["standing"] for each in _payloads(events, "agent.admitted"))
    ((held,),) = scene.world.sql("SELECT sum(standing) FROM agents")
    moves = [each["moves"] for each in _payloads(events, "standing.moved")]
    assert moves, "standing never moved"
    assert held == given, "standing was made or destroyed"
    assert not any(sum(each.values()) for each in moves), "a transfer does not balance"
    assert not _payloads(events, "agent.quarantined"), "an agent was blamed for a fault"
    return {"transfers of standing": len(moves)}


def _proof(scene, events):
    verified = scene.world.command("verify", "--rebuild")
    scene.world.command("export", "chaos.zip")
    replayed = scene.world.command("replay", "chaos.zip", seconds=_PATIENCE_SECONDS)
    return {"events": verified["events"], "ticks replayed": replayed["ticks"]}
