"""Which events the owner is told about, and in which words. None quotes anyone's text."""

from datetime import datetime
from typing import Final

from contract import events as e
from contract import recovery
from contract.control import HOLDS, Fault, IncidentList
from contract.figures import counted, dollars, moment
from contract.messages import DeliveryView, Message, Week
from contract.money import UNCLAIMED
from contract.queues import Suggestion
from contract.tasks import CHANGE
from contract.views import StatusView
from contract.wording import budget_wording as money
from contract.wording import control_wording as control
from contract.wording import queue_wording, recovery_wording, repository_wording
from contract.wording.money_wording import in_currency
from contract.wording.thought_wording import IDLE

REPORTED: Final = (
    *money.NEWS_TYPES,
    *(
        each.event_type
        for each in (
            e.IncidentOpened,
            e.IncidentClosed,
            e.WorkFailed,
            e.DrillCompleted,
            e.AgentQuarantined,
            e.TaskOffered,
            e.TaskApproved,
            e.TaskMerged,
            e.ProposalQueued,
            e.MindKilled,
            e.MindPaused,
            e.MindResumed,
            e.OwnerSignedIn,
            e.ChannelsTested,
            e.LedgerCredited,
            e.LedgerReversed,
            e.PaymentSetAside,
            e.SourceLost,
            e.SourceRecovered,
            e.QueuesObserved,
            e.PullRequestOpened,
            e.PullRequestFailed,
            e.CanaryFailed,
        )
    ),
)

_FAULT: Final[dict[Fault, str]] = {
    "outage": "The {} down",
    "stall": "A tick has stalled",
    "floor": "The mind has stopped reaching verdicts",
    "disk": "The disk is nearly full",
}
_MENDED: Final[dict[Fault, str]] = {
    "outage": "The {} back",
    "stall": "The tick is moving again",
    "floor": "The mind is no longer stuck",
    "disk": "The disk has room again",
}


def message_about(event: e.Payload, at: datetime) -> Message | None:
    return _alert(event, at) or _ask(event) or _receipt(event, at)


def topic_answered_by(event: e.Payload) -> str | None:
    """An approved patch is offered again if another lands first, and the owner must be told."""
    return _task_topic(event) if isinstance(event, e.TaskApproved) else None


def _task_topic(event: e.TaskOffered | e.TaskApproved) -> str:
    return f"task/{event.thought}/{event.number}"


def fault_title(kind: Fault, subject: str | None) -> str:
    if subject == control.FORECAST:
        return "The disk is filling up"
    return _FAULT[kind].format(_which(subject))


def _which(subject: str | None) -> str:
    return f"{subject} {'are' if subject == control.MODELS else 'is'}"


def _alert(event: e.Payload, at: datetime) -> Message | None:
    """The end of a trouble is an alert too, so that it reaches whoever heard of the start."""

    def alert(topic: str | None, title: str, body: str | None, page: str) -> Message | None:
        path = f"/owner/{page}".rstrip("/")
        if not body:
            return None
        woke = isinstance(event, e.LadderStepped) and event.rung != "hibernation"
        mends = woke or isinstance(event, e.IncidentClosed | e.ModelRecovered | e.SourceRecovered)
        return Message(kind="alert", topic=topic, title=title, body=body, path=path, mends=mends)

    news = money.news(event)
    match event:
        case e.IncidentOpened() | e.IncidentClosed():
            apart = event.kind == "outage" or event.subject == control.FORECAST
            topic = f"{event.kind}/{event.subject}" if apart else event.kind
            told = control.what_happened(event.kind, event.subject)
            if isinstance(event, e.IncidentClosed):
                body = f"{told} It lasted {control.lasting(event.since, at)}."
                return alert(
                    topic, _MENDED[event.kind].format(_which(event.subject)), body, "incidents"
                )
            body = f"{told} That began on {moment(event.since)}. Run: human42 doctor"
            return alert(topic, fault_title(event.kind, event.subject), body, "incidents")
        case e.WorkFailed():
            outcome = "That work was ended." if event.ended else "It is still being tried."
            body = (
                f"The step {event.step} of {event.workflow} kept failing with {event.error}. "
                f"{outcome} The world's logs say more."
            )
            return alert(f"work/{event.step}", "A step keeps failing", body, "incidents")
        case e.DrillCompleted() if not event.passed:
            body = f"{_drill(event, at)} To see why, run: human42 snapshot --drill"
            return alert("drill", "The restore drill failed", body, "incidents")
        case e.LedgerCredited() if event.credit == UNCLAIMED:
            body = f"{dollars(event.amount_micros)} was paid for credits, by no known account."
            return alert("unclaimed", "A payment is unclaimed", body, "payments")
        case e.PaymentSetAside():
            body = f"{in_currency(event.minor_units, event.currency)} waits for you to value it."
            return alert("currency", "A payment is not in dollars", body, "payments")
        case e.LedgerReversed() if event.cause == "dispute":
            body = f"{dollars(event.amount_micros)} was taken back. Answer the dispute at Stripe."
            return alert("dispute", "A payment is disputed", body, "payments")
        case e.BreakerTripped():
            topic = f"breaker/{event.breaker}/{event.cap_micros}"
            return alert(topic, "A spending breaker has tripped", news, "spend")
        case e.ProviderSuspended():
            return alert(f"provider/{event.subject}", "A model is suspended", news, "spend")
        case e.ModelLost() | e.ModelDemoted():
            return alert(f"model/{event.model}", "A model is set aside", news, "spend")
        case e.ModelRecovered():
            return alert(f"model/{event.model}", "A model is back", news, "spend")
        case e.LadderStepped():
            doing = "hibernating" if event.rung == "hibernation" else "awake again"
            return alert("hibernation", f"The mind is {doing}", news, "spend")
        case e.SourceLost():
            body = f"The source {event.source} keeps failing. To see why, run: human42 sources list"
            return alert(f"source/{event.source}", "A source is failing", body, "")
        case e.SourceRecovered():
            body = f"The source {event.source} is being read again."
            return alert(f"source/{event.source}", "A source is back", body, "")
        case e.QueuesObserved(applied=True, suggestion=Suggestion() as suggestion):
            title = queue_wording.title(suggestion)
            told = f"{queue_wording.symptoms(event)} {queue_wording.outcome(event)}"
            body = f"{told} To see more, run: human42 queue stats"
            return alert(f"queue/{suggestion.queue}", title, body, "incidents")
        case e.PullRequestFailed():
            why = repository_wording.why_none(event.reason, event.workload)
            body = f"Proposal {event.thought} was accepted for {event.repository}. {why}"
            return alert(None, "A proposal got no pull request", body, "approvals")
        case e.CanaryFailed():
            body = "A trial job failed. To see why, run: human42 workload sandboxes check"
            return alert("canary", "The runner's sandbox does not work", body, "")
        case e.AgentQuarantined():
            # An agent's name is of the mind's own choosing, so it stays on the page.
            body = f"It takes no part for now: {IDLE[event.reason]}."
            return alert("quarantine", "An agent is quarantined", body, "roster")
    return None


def _ask(event: e.Payload) -> Message | None:
    def ask(topic: str | None, title: str, body: str) -> Message:
        return Message(kind="ask", topic=topic, title=title, body=body, path="/owner/approvals")

    match event:
        case e.TaskOffered():
            # One that is checked again while it waits is no fresh news.
            topic = _task_topic(event)
            patch = "The patch" if event.number == CHANGE else "The revert"
            body = f"{patch} of thought {event.thought} has passed its checks."
            return ask(topic, "A patch waits for your approval", body)
        case e.ProposalQueued():
            body = "A committee has backed it. It lapses if you give no answer."
            return ask("proposals", "A proposal waits for your answer", body)
        case e.PullRequestOpened():
            body = f"Proposal {event.thought} is pull request {event.pull} in {event.repository}."
            return ask(None, "A pull request waits for your review", body)
    return None


def _receipt(event: e.Payload, at: datetime) -> Message | None:
    def receipt(title: str, body: str, topic: str | None = None) -> Message:
        return Message(kind="receipt", topic=topic, title=title, body=body, path="/owner")

    match event:
        case e.MindKilled():
            body = f"Since {moment(event.since)}, nothing starts until you run: human42 resume"
            return receipt("The mind is stopped", body)
        case e.MindPaused():
            paused = f"{event.queue} queue" if event.queue else "mind"
            return receipt(f"The {paused} is paused", f"That ends on {moment(event.until)}.")
        case e.MindResumed():
            lifted = counted(len(event.incidents), "hold")
            return receipt("Work has resumed", f"You lifted {lifted} on {moment(at)}.")
        case e.OwnerSignedIn():
            how = "a one-time link" if event.method == "link" else "your identity provider"
            body = f"It came by {how}, on {moment(at)}. If that was not you, sign out everywhere."
            return receipt("A browser signed in to the console", body)
        case e.TaskMerged():
            body = f"Commit {event.commit[:12]} is now the roster."
            merged = receipt("A patch is merged", body)
            return merged.model_copy(update={"path": f"/t/{event.thought}"})
        case e.DrillCompleted():
            return receipt("The restore drill passed", _drill(event, at), "drill")
        case e.ChannelsTested():
            test = receipt("A test from Human42", "This channel works.")
            return test.model_copy(update={"to_every_channel": True})
    return None


def _drill(event: e.DrillCompleted, at: datetime) -> str:
    return recovery_wording.drill_state(
        recovery.DrillView(at=at, place=event.place, passed=event.passed)
    )


def week_title(week: Week) -> str:
    return f"The week from {week.first.day} {week.first:%B} to {week.last.day} {week.last:%B %Y}"


def week_lines(week: Week, incidents: IncidentList) -> list[str]:
    ended = ", ".join(f"{number:,} {stage}" for stage, number in week.ended.items())
    return [
        f"Thoughts: {week.received:,} received; {ended or 'none ended'}.",
        f"Work: {counted(week.ticks, 'tick')}, {counted(week.decisions, 'decision')}, "
        f"{counted(week.calls, 'model call')}.",
        f"Spent: {dollars(week.spent_micros)}.",
        f"Incidents: {control.record(incidents)}",
    ]


def digest(week: Week, status: StatusView, incidents: IncidentList) -> Message:
    troubled = [f"{m.name} is {money.model_state(m)}." for m in status.models if m.reason]
    safety = status.recovery
    lines = [
        *week_lines(week, incidents),
        "",
        "As of now",
        *status.condition.problems,
        *(control.state(each) for each in status.incidents if each.kind in HOLDS),
        f"Tick {status.tick:,}; {counted(status.agents, 'agent')}. {money.pace(status)}.",
        f"Spent: {money.spending(status.budget)}.",
        *troubled,
        "Copies: "
        + (" ".join(map(recovery_wording.copy_state, safety.copies)) or recovery_wording.NO_COPY),
        *([recovery_wording.drill_state(safety.drill)] if safety.drill else []),
    ]
    return Message(kind="digest", title=week_title(week), body="\n".join(lines), path="/status")


def delivery(sent: DeliveryView) -> str:
    if sent.state == "delivered":
        return f"{sent.channel}: delivered on {moment(sent.at)}."
    if sent.state == "abandoned":
        return f"{sent.channel}: given up after {counted(sent.attempts, 'attempt')}. {sent.failure}"
    if sent.state == "held":
        return f"{sent.channel}: held until quiet hours end."
    if sent.state == "summarised":
        return f"{sent.channel}: put in the summary after quiet hours."
    failed = f" {sent.failure}" if sent.failure else ""
    return f"{sent.channel}: waiting, due on {moment(sent.at)}.{failed}"
