"""Has a thought assessed, and an agent that is not yet on the roster vote on it."""

from contract.errors import Unavailable
from contract.trial import Trial, Tried
from contract.wording.thought_wording import FAILURE
from domains.budget.calls import purse_spent_micros
from domains.committees.between_ticks import read_norms
from domains.models.service import Broker
from domains.roster.queries import read_members
from mind import triage
from mind.brief import Brief
from mind.chance import sampling_seed
from substrate.db.database import Database
from substrate.db.texts import new_id
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from substrate.settings.schema import Settings


async def try_agent(database: Database, broker: Broker, settings: Settings, trial: Trial) -> Tried:
    agent, purse = trial.agent, new_id()
    try:
        reading = CallContext(f"trial/{purse}/assessment", "assessor", "decisions", purse=purse)
        assessor, assessment = await broker.assess(reading, trial.thought)
        seed = sampling_seed(settings.seed, "trial")
        kind, form = assessment.kind, assessment.form
        brief = Brief(
            agent.name,
            agent.persona,
            "",
            trial.thought,
            kind,
            seed,
            form,
            about=assessment.about,
        )
        model, vote = await broker.vote(
            CallContext(f"trial/{purse}/vote", "agent", "decisions", purse=purse), brief
        )
    except NoAnswer as failure:
        raise Unavailable(
            f"The agent could not be tried: {FAILURE[failure.reason]}.",
            "Run `human42 models check`.",
        ) from None
    async with database.snapshot() as connection:
        norms = await read_norms(connection, assessor)
        members = await read_members(connection)
        cost_micros = await purse_spent_micros(connection, purse)
    values = {name: member.values for name, member in members.items() if name != agent.name}
    likeness = {
        name: triage.likeness_milli(agent.values, theirs) for name, theirs in values.items()
    }
    nearest = max(likeness, key=likeness.__getitem__)
    idea = triage.deviations_milli([(assessment.features, norms)])
    own, theirs = (
        int(triage.natural_scores_milli(v, idea, settings.triage.gain)[0])
        for v in (agent.values, values[nearest])
    )
    return Tried(
        kind=assessment.kind,
        features=assessment.features,
        score_milli=own,
        model=model,
        stance=vote.stance,
        rationale=vote.rationale,
        nearest=nearest,
        nearest_likeness_milli=likeness[nearest],
        nearest_score_milli=theirs,
        cost_micros=cost_micros,
    )
