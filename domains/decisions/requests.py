"""Checks what is asked of a decision, by itself and then against the world."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import decisions as d
from contract.dollars import micros_of
from contract.errors import Human42Error, InvalidRequest, TooLarge, nearest, raise_together
from contract.evidence import CONTEXT_MAX_CHARS, DOCUMENTS_MAX, Document, too_much_context
from contract.parameters import ModelCard
from contract.text import Untrusted, cleaned, typed_id
from domains.roster.tables import agents
from domains.thoughts.intake import thought_text
from domains.world.queries import read_parameters
from mind.decision_seats import Candidate
from mind.options import sameness
from substrate.db.tables import texts
from substrate.documents.reading import document_of, read_documents


def checked(new: d.NewDecision) -> tuple[d.Asked, list[Document]]:
    options = [cleaned(" ".join(option.split())) for option in new.options]
    documents = list(map(document_of, new.context))
    problems = [*_problems_of_options(options), *_problems_of_context(documents)]
    try:
        question = thought_text(new.question, "question", "question")
    except Human42Error as problem:
        problems.insert(0, problem)
    raise_together(problems)
    named = tuple(dict.fromkeys(map(_agent_name, (*new.panel, *new.agents))))
    if len(named) > d.SEATS_MAX:
        raise TooLarge(f"{len(named)} agents are named.", f"Name up to {d.SEATS_MAX}.")
    if new.panel and new.seats:
        raise InvalidRequest("A panel has its own number of seats.", "Give a panel or seats.")
    asked = d.Asked(
        question=question,
        options=tuple(options),
        seats=new.seats,
        max_cost_micros=None if new.max_cost_usd is None else micros_of(new.max_cost_usd),
        local_only=new.local_only,
        agents=named,
        is_panel=bool(new.panel),
        models=tuple(cleaned(name).unquoted for name in new.models),
        seed=new.seed,
        tools=new.tools,
        libraries=tuple(map(typed_id, new.libraries)) or None,
        follows=typed_id(new.follows) if new.follows else None,
    )
    return asked, documents


async def with_files_read(new: d.NewDecision) -> d.NewDecision:
    """Comes before `checked`, and outside any transaction, since a large file takes a while."""
    return new.model_copy(update={"context": tuple(await read_documents(new.context))})


async def with_known_names(connection: AsyncConnection, asked: d.Asked) -> d.Asked:
    """Refuses agents and models that the world lacks, and spells each model's name in full."""
    if asked.agents or asked.seats:
        _check_seats(asked, {each.name: each for each in await read_candidates(connection)})
    if not asked.models:
        return asked
    registry = (await read_parameters(connection)).models
    names = (voice_named(name, registry).name for name in asked.models)
    return asked.model_copy(update={"models": tuple(dict.fromkeys(names))})


def voice_named(name: str, registry: Sequence[ModelCard]) -> ModelCard:
    """The model that voices agents under that name, with or without its provider."""
    voices = [model for model in registry if "agent" in model.roles]
    for model in voices:
        if name.lower() in (model.name.lower(), model.id.lower()):
            return model
    known = ", ".join(model.name for model in voices) or "none"
    raise InvalidRequest(
        f"No model called {name[:80]!a} voices agents.", f"Those that do: {known}."
    )


async def read_candidates(connection: AsyncConnection) -> list[Candidate]:
    active = select(agents.c.name, agents.c.kind, agents.c.weights, texts.c.body).where(
        agents.c.status == "active"
    )
    rows = await connection.execute(active.join(texts, texts.c.id == agents.c.persona_id))
    return [Candidate(name, kind, values, Untrusted(body)) for name, kind, values, body in rows]


def _problems_of_options(options: Sequence[Untrusted]) -> Iterator[Human42Error]:
    limit = f"Give up to {d.OPTIONS_MAX}, of {d.OPTION_MAX_CHARS} characters each."
    differing, distinct = "Give two or more that differ, or none.", list(map(sameness, options))
    if len(options) > d.OPTIONS_MAX:
        yield TooLarge(f"There are {len(options):,} options.", limit, field="options")
        return
    if len(options) == 1:
        yield InvalidRequest("There is only one option.", differing, field="options")
    for number, option in enumerate(options, 1):
        if len(option.unquoted) > d.OPTION_MAX_CHARS:
            remedy = f"{limit} Put details in the context."
            yield TooLarge(f"Option {number} is too long.", remedy, field="options")
        elif not option:
            yield InvalidRequest(f"Option {number} is empty.", differing, field="options")
        elif (first := distinct.index(sameness(option)) + 1) < number:
            cause = f"Options {first} and {number} are the same."
            yield InvalidRequest(cause, differing, field="options")


def _problems_of_context(documents: Sequence[Document]) -> Iterator[Human42Error]:
    characters = sum(len(each.text.unquoted) for each in documents)
    if len(documents) > DOCUMENTS_MAX or characters > CONTEXT_MAX_CHARS:
        yield too_much_context()


def _agent_name(typed: str) -> str:
    return "-".join(cleaned(typed).unquoted.lower().replace("_", " ").split())


def _check_seats(asked: d.Asked, active: dict[str, Candidate]) -> None:
    for name in asked.agents:
        if name not in active:
            raise InvalidRequest(
                f"No active agent is called {name[:50]!a}.",
                f"Did you mean '{nearest(name, active)}'?",
            )
    voters = sum(active[name].may_vote for name in asked.agents)
    if asked.is_panel and not voters:
        raise InvalidRequest("The panel has only bad habits, which have no vote.", "Add an agent.")
    if voters > (asked.seats or voters):
        raise InvalidRequest(f"{voters} agents are named for {asked.seats} seats.", "Add seats.")
    if (able := sum(each.may_vote for each in active.values())) < (asked.seats or 0):
        raise InvalidRequest(
            f"The roster has only {able} agents that vote.", "Ask for fewer seats."
        )
