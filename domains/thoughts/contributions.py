"""Turns a contributor's agent into a thought, whose patch is already written."""

from sqlalchemy.ext.asyncio import AsyncConnection

from contract.agent import LINE_MAX_CHARS
from contract.errors import Conflict, InvalidRequest
from contract.tasks import NewContribution
from contract.text import Untrusted, cleaned
from domains.roster.agent_files import read_tree_agents
from domains.roster.drafting import agent_source
from domains.roster.loading import read_attested_commit
from domains.roster.queries import read_hues
from domains.thoughts.intake import GivenPatch, Submission, thought_text
from substrate.git.patches import packed


async def submission_of(connection: AsyncConnection, given: NewContribution) -> Submission:
    """The thought holds all of the agent's words, so that those are moderated and judged."""
    name = cleaned(" ".join(given.name.split()))
    if not 0 < len(name.unquoted) <= LINE_MAX_CHARS:
        raise InvalidRequest(
            "A contribution needs your name.",
            f"Give it in up to {LINE_MAX_CHARS} characters.",
            field="name",
        )
    if not given.sign_off:
        raise InvalidRequest("A contribution needs your sign-off.", "Confirm that you may give it.")
    files = {"agent.md": given.file} | ({"agent.py": given.hook} if given.hook.strip() else {})
    (read,) = read_tree_agents(
        {f"agents/{path}": text.encode(errors="replace") for path, text in files.items()}
    )
    if read.agent is None:
        problems = " ".join(
            f"Line {each.line}: {each.cause} {each.remedy}" for each in read.problems
        )
        part = "hook" if read.path.suffix == ".py" else "file"
        raise InvalidRequest(f"The {part} cannot be loaded.", problems, field=part)
    agent = read.agent.model_copy(update={"author": name})
    # Their names would reach the roster without having been moderated.
    if agent.tools or agent.skills:
        raise InvalidRequest(
            "A contribution cannot name tools or skills.", "Remove those lines.", field="file"
        )
    if agent.name in await read_hues(connection):
        raise Conflict(
            f"There is already an agent called {agent.name}.", "Choose another name.", field="file"
        )
    edits = {agent.roster_path: agent_source(agent).encode()}
    if agent.hook:
        edits[agent.hook_path] = agent.hook.unquoted.encode()
    words = (
        f"Add the agent {agent.name} ({agent.kind}), contributed by {name.unquoted}. "
        f"{agent.description.unquoted} Its persona: {agent.persona.unquoted}"
    )
    patch = GivenPatch(await read_attested_commit(connection), Untrusted(packed(edits)), name)
    return Submission(thought_text(words, field="file"), "change", patch=patch)
