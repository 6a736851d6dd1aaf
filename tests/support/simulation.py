"""A society on the pure rules, with voters whose stances are their natural scores plus noise."""

import random

from contract import events as e
from contract.chain import ballot_id, commitment
from contract.features import FEATURES
from contract.parameters import RULES_VERSION
from domains.roster.agent_files import read_agent_files
from domains.roster.repository import LAUNCH_ROSTER
from mind.agenda import draw_agenda
from mind.world_state import WorldState
from substrate.encoder.norms import shipped_norms
from substrate.settings.registry import parameters
from tests.support.store import scripted_settings

TEXT = e.TextRef(id="none", digest="none")
MODEL = "scripted/script-1"


def within_scale(number):
    return max(-10, min(10, round(number)))


class Society:
    def __init__(self, seed, on_event=lambda event: None, **sections):
        self.chance, self.world_state, self.seq = random.Random(seed), WorldState(), 0
        self._on_event = on_event
        self._norms = shipped_norms(for_encoder=False)
        self.append(
            e.WorldConfigured(parameters=parameters(scripted_settings(seed=seed, **sections)))
        )
        self.append(e.AssessorCalibrated(assessor=MODEL, norms=self._norms, ideas_assessed=0))
        for file in read_agent_files([LAUNCH_ROSTER]):
            look = file.agent.model_dump(include={"kind", "hue", "values"})
            words = {"description": TEXT, "persona": TEXT, "digest": "none"}
            self.append(e.AgentAdmitted(agent=file.agent.name, standing=1000, **look, **words))
        # Some always read the room better than others, which is what could pile standing up.
        self._insight = {name: self.chance.random() for name in self.world_state.state.members}

    def append(self, *events):
        for event in events:
            self.seq += 1
            self.world_state.apply(event, self.seq)
            self._on_event(event)

    def send(self, sender="visitor"):
        thought, norms = f"t{self.seq}", self._norms
        drawn = {n: self.chance.gauss(norms.typical[n], norms.spread[n]) for n in FEATURES}
        features = {name: max(0, min(1000, round(value))) for name, value in drawn.items()}
        self.append(
            e.ThoughtInjected(thought=thought, origin="visitor", sender=sender, text=TEXT),
            e.ThoughtAssessed(thought=thought, assessor=MODEL, kind="proposal", features=features),
        )
        return thought

    def opening(self):
        state, rules = self.world_state.state, self.world_state.parameters
        return e.TickOpened(
            tick=state.tick + 1,
            position=self.seq,
            roster_commit="none",
            rules_version=RULES_VERSION,
            allowance_micros=0,
            promotions=rules.pool.promotions_per_tick,
            seats=rules.committee.seats,
            rounds=0,
            rung="full",
            assignment={MODEL: tuple(state.members)},
        )

    def tick(self):
        opened = self.opening()
        inputs = self.world_state.tick_inputs(opened)
        agenda = draw_agenda(inputs, [inputs.natural[agent] for agent in inputs.roster], {})
        self.append(opened, agenda.triaged, *agenda.seated, *agenda.expired)
        for committee in agenda.seated:
            self._vote(committee)
        closing = self.world_state.closing_events()
        self.append(*closing)
        return agenda.seated, closing

    def _vote(self, committee):
        mood = self.chance.gauss(1, 3)
        stances = {
            s.agent: within_scale(s.score_milli / 1000 + self.chance.gauss(mood, 2))
            for s in committee.seats
        }
        mean, where = (
            sum(stances.values()) / len(stances),
            {"tick": committee.tick, "thought": committee.thought},
        )
        votes = []
        for agent, stance in stances.items():
            forecast = within_scale(stance + self._insight[agent] * (mean - stance))
            vote = {"agent": agent, "stance": stance, "forecast": forecast, "salt": "none"}
            sealed = commitment(ballot=ballot_id(**where), rationale_digest=TEXT.digest, **vote)
            self.append(e.VoteCast(**where, agent=agent, commitment=sealed))
            votes.append(e.OpenedVote(**vote, model=MODEL, rationale=TEXT))
        self.append(e.VoteRevealed(**where, votes=votes))
