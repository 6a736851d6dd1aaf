"""Appends what intake, a committee and a task's steps would have, with no model or runner."""

from contract import events as e
from contract.features import FEATURES
from contract.text import Untrusted
from substrate.db.texts import keep_text, new_id
from tests.support.provider import number_from

MODEL = "scripted/script-1"
CHECKS = ("paths", "contract", "wording", "bounds", "hooks", "canary")


async def said(log, thought, words):
    return await keep_text(
        log.connection, Untrusted(words), origin="owner", visibility="public", thought=thought
    )


async def pooled(log, kind="proposal", words=""):
    thought = new_id(8)
    text = await said(log, thought, words or f"Thought {thought}")
    features = {name: number_from(thought, name) % 1001 for name in FEATURES}
    await log.extend(
        [
            e.ThoughtInjected(thought=thought, origin="owner", sender="owner", text=text),
            e.ThoughtAllowed(thought=thought, moderator=MODEL),
            e.ThoughtAssessed(thought=thought, assessor=MODEL, kind=kind, features=features),
        ]
    )
    return thought


async def graduated(log, kind, words=""):
    """A proposal is left in the owner's queue, and a change waiting for its patch."""
    thought = await pooled(log, kind, words)
    verdict = e.IdeaGraduated(tick=0, thought=thought, mean_milli=5000, in_favour=3, against=0)
    if kind == "proposal":
        steps = [e.ProposalQueued(thought=thought, moderator=MODEL)]
    else:
        card = e.TaskScored(thought=thought, signal="fidelity", direction="up", ticks=10)
        steps = [e.TaskScreened(thought=thought, moderator=MODEL), card]
    await log.extend([verdict, *steps])
    return thought


async def offered(log, thought, base, commit, review=""):
    text, patch = await said(log, thought, "{}"), {"thought": thought, "base": base}
    opinions = []
    if review:
        reason = await said(log, thought, review)
        opinions = [e.Opinion(model=MODEL, family="script", approves=True, reason=reason)]
    results = dict.fromkeys(CHECKS, True)
    await log.extend(
        [
            e.TaskPatched(**patch, author="owner", edits=text),
            e.TaskChecked(
                **patch, commit=commit, digest=commit, files=(), diff=text, results=results
            ),
            e.TaskReviewed(
                thought=thought, digest=commit, approved=bool(review), opinions=opinions
            ),
            e.TaskOffered(thought=thought, commit=commit),
        ]
    )
