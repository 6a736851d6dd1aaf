"""Turns a bundle into the states that the observatory showed, each with its time."""

import json
from bisect import bisect_right
from datetime import datetime
from typing import Any, Final

from api.live.hub import Json, merge_patch
from contract import events as e
from contract import views
from contract.chain import ballot_id
from contract.live import LiveAgent, LiveCommittee, LiveThought, LiveWorld
from contract.text import Untrusted, shortened
from contract.vocabulary import Stage, status_of
from contract.wording import thought_wording
from domains.observatory.queries import TEXT_SHOWN_CHARS, THOUGHTS_SHOWN, lines_of
from domains.research.bundle.reading import Bundle, Entry
from mind import triage
from mind.world_state import WorldState, verdict_of

_FRAMES_PER_PART: Final = 300
_STAGE_AFTER: Final[dict[str, Stage]] = {
    "thought.injected": "moderating",
    "thought.allowed": "assessing",
    "thought.refused": "refused",
    "thought.assessed": "pooled",
    "idea.raised": "pooled",
    "idea.returned": "pooled",
    "committee.seated": "deliberating",
    "idea.expired": "expired",
    "idea.graduated": "graduated",
    "idea.abandoned": "abandoned",
    "idea.answered": "answered",
}


class Playback:
    """In parts, each a whole state and the patches that follow it, so that a viewer can seek."""

    def __init__(self, bundle: Bundle) -> None:
        with bundle.following():
            self._record(bundle)

    def _record(self, bundle: Bundle) -> None:
        scene, parts = _Scene(bundle), list[Json]()
        began: datetime | None = None
        shown: Json = {}
        self.length_ms = 0
        for entry in bundle.entries():
            # The founding takes no time on screen.
            began = began or (entry.event.occurred_at if entry.event.type in _STAGE_AFTER else None)
            if not scene.take(entry) or began is None:
                continue
            at_ms = max(
                round((entry.event.occurred_at - began).total_seconds() * 1000), self.length_ms
            )
            state, self.length_ms = scene.state(), at_ms
            if not parts or len(parts[-1]["frames"]) >= _FRAMES_PER_PART:
                parts.append({"startMs": at_ms, "state": state, "frames": []})
            elif patch := merge_patch(shown, state):
                parts[-1]["frames"].append([at_ms, patch])
            shown = state
        parts = parts or [{"startMs": 0, "state": scene.state(), "frames": []}]
        self.first_state: Json = parts[0]["state"]
        self._starts = [part["startMs"] for part in parts]
        whole = {
            "lengthMs": self.length_ms,
            "began": (began or bundle.manifest.exported_at).isoformat(),
        }
        self._parts = [
            json.dumps(part | whole | {"nextMs": following}).encode()
            for part, following in zip(parts, [*self._starts[1:], None], strict=True)
        ]

    def part_at(self, at_ms: int) -> bytes:
        return self._parts[max(bisect_right(self._starts, at_ms) - 1, 0)]


class _Scene:
    """What the observatory shows at one moment of a recording."""

    def __init__(self, bundle: Bundle) -> None:
        state, enclosed = bundle.start()
        self._world_state = WorldState(state)
        self._texts = {name: text.body for name, text in enclosed.texts.items()}
        self._thoughts: dict[str, Json] = {}
        self._sitting: dict[str, views.CommitteeView] = {}
        self._committees: dict[str, Json] = {}
        self._agents: Json | None = None
        self._thinking = False

    def take(self, entry: Entry) -> bool:
        """Returns whether it may have changed the picture."""
        event = entry.payload
        if isinstance(event, e.CallRecorded):
            return False
        self._texts |= {name: text.body for name, text in entry.enclosed.texts.items()}
        self._world_state.apply(event, entry.event.seq)
        if event.event_type.startswith(("agent.", "standing.")):
            self._agents = None
        if isinstance(event, e.TickOpened | e.TickCompleted):
            self._thinking = isinstance(event, e.TickOpened)
        if stage := _STAGE_AFTER.get(event.event_type):
            self._move(entry.event.payload["thought"], stage, entry.event.seq)
        if isinstance(event, e.CommitteeEvent):
            self._sit(event, entry.event.occurred_at)
        return True

    def state(self) -> Json:
        state, waiting = self._world_state.state, len(self._world_state.pool)
        waiting = max(waiting - len(self._sitting) * self._thinking, 0)
        activity = thought_wording.activity(state.tick, thinking=self._thinking, waiting=waiting)
        self._agents = self._agents or {
            name: LiveAgent(
                kind=member.kind,
                hue=state.characters[name].hue,
                standing=member.standing,
                size_percent=triage.sway_milli(
                    member.standing, self._world_state.parameters.standing.initial
                )
                // 10,
            ).wire()
            for name, member in sorted(state.members.items())
        }
        return {
            "world": LiveWorld(tick=state.tick, waiting=waiting, activity=activity, wait="").wire(),
            "agents": self._agents,
            "thoughts": dict(self._thoughts),
            "committees": dict(self._committees),
        }

    def _said(self, ref: e.TextRef | None) -> Untrusted | None:
        return self._texts.get(ref.id) if ref else None

    def _words(self, thought: str) -> Untrusted | None:
        return self._texts.get(self._world_state.state.ideas[thought].text_id)

    def _move(self, thought: str, stage: Stage, seq: int) -> None:
        text = None if stage == "moderating" else self._words(thought)
        self._thoughts.pop(thought, None)
        self._thoughts[thought] = LiveThought(
            seq=seq,
            status=status_of(stage),
            stage=stage,
            label=thought_wording.STAGE_NAME[stage],
            text=text and shortened(text, TEXT_SHOWN_CHARS),
        ).wire()
        self._thoughts = dict(list(self._thoughts.items())[-THOUGHTS_SHOWN:])

    def _sit(self, event: e.CommitteeEvent, at: datetime) -> None:
        ballot = ballot_id(event.tick, event.thought)
        if isinstance(event, e.CommitteeSeated):
            self._sitting = {
                n: each for n, each in self._sitting.items() if each.tick == event.tick
            }
            self._committees = {
                n: each for n, each in self._committees.items() if n in self._sitting
            }
            self._sitting[ballot] = self._seated(event, at)
        view = self._sitting[ballot]
        view = self._sitting[ballot] = view.model_copy(update=self._changes(view, event, at))
        self._committees[ballot] = LiveCommittee(
            tick=event.tick,
            thought=event.thought,
            text=self._words(event.thought),
            kind=self._world_state.state.ideas[event.thought].kind,
            seats=tuple(seat.agent for seat in view.seats),
            activation=self._committees.get(ballot, {}).get("activation")
            or self._activation(event.thought),
            lines={str(number): line for number, line in enumerate(lines_of(view))},
        ).wire()

    def _activation(self, thought: str) -> dict[str, int]:
        state, gain = self._world_state.state, self._world_state.parameters.triage.gain
        idea = state.ideas[thought]
        values = {name: member.values for name, member in state.members.items()}
        return triage.activation(values, idea.features, state.norms[idea.assessor], gain)

    def _seated(self, event: e.CommitteeSeated, at: datetime) -> views.CommitteeView:
        state = self._world_state.state
        return views.CommitteeView(
            tick=event.tick,
            ballot=ballot_id(event.tick, event.thought),
            seated_at=at,
            attention=event.attention,
            seats=[
                views.SeatView(
                    **vars(s), kind=state.members[s.agent].kind, hue=state.characters[s.agent].hue
                )
                for s in event.seats
            ],
            conversation=(),
            recalled=event.recalled,
            standing_moves={},
        )

    def _changes(self, view: views.CommitteeView, event: e.CommitteeEvent, at: datetime) -> Json:
        def seat(agent: str, **changed: Any) -> Json:
            return {
                "seats": [
                    s.model_copy(update=changed) if s.agent == agent else s for s in view.seats
                ]
            }

        match event:
            case e.RemarkMade():
                facts = event.model_dump(include={"agent", "round", "move", "to"})
                remark = views.RemarkView(**facts, text=self._said(event.text), at=at)
                return {"conversation": (*view.conversation, remark)}
            case e.AsideRelayed():
                aside = views.AsideView(
                    round=event.round,
                    after=len(view.conversation),
                    text=self._said(event.text),
                    at=at,
                )
                return {"asides": (*view.asides, aside)}
            case e.VoteCast():
                return seat(event.agent, voted_at=at, commitment=event.commitment)
            case e.AgentBlocked():
                return seat(event.agent, blocked=event.reason, blocked_at=at)
            case e.VoteRevealed():
                return {"closed_at": at, "votes": [self._vote(view, vote) for vote in event.votes]}
            case e.BallotVoided():
                counts = event.model_dump(include={"cast", "seats", "outage"})
                message = thought_wording.no_quorum(event.cast, event.seats)
                return {"closed_at": at, "void": views.VoidView(**counts, message=message)}
            case e.VerdictReached():
                return {"verdict": verdict_of(event)}
        return {}

    def _vote(self, view: views.CommitteeView, vote: e.OpenedVote) -> views.VoteView:
        seat = next(each for each in view.seats if each.agent == vote.agent)
        return views.VoteView(
            **vote.model_dump(exclude={"rationale"}),
            rationale=self._said(vote.rationale),
            rationale_digest=vote.rationale.digest,
            voted_at=seat.voted_at,
            commitment=seat.commitment,
        )
