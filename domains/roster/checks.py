"""The checks on a change to the roster that need no sandbox. Each gives its complaints."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from contract.abilities import ability_problem, key_of
from contract.agent import AgentFile
from contract.parameters import Parameters
from contract.tasks import PATCH_MAX_BYTES, PATCH_MAX_FILES
from domains.roster.abilities import abilities_in, named_by
from domains.roster.agent_files import read_tree_agents
from domains.roster.framings import FRAMING_MAX_CHARS, framing_of
from mind.cage import addresses_reviewer, is_renderer_file, may_write, unwritable
from mind.roster import Member, may_leave
from substrate.git.patches import added_passages
from substrate.git.trees import Edits, Tree, edited
from substrate.renderer.checks import renderer_problems


def outside_the_cage(edits: Edits) -> list[str]:
    return [unwritable(path) for path in edits if not may_write(path)]


def too_much(edits: Edits) -> list[str]:
    if (
        len(edits) > PATCH_MAX_FILES
        or sum(len(each or b"") for each in edits.values()) > PATCH_MAX_BYTES
    ):
        return [f"A patch holds at most {PATCH_MAX_FILES} files and {PATCH_MAX_BYTES:,} bytes."]
    return [] if edits else ["The patch changes nothing."]


def orders_to_the_reviewer(base: Tree, edits: Edits) -> list[str]:
    # As the agents are read too, since a field may spell its words in escapes.
    said = added_passages(base, edits) + [
        text.unquoted
        for agent in RosterChange.of(base, edits).changed
        for text in (agent.description, agent.author)
        if text
    ]
    return ["The patch speaks to its reviewer."] if any(map(addresses_reviewer, said)) else []


def breaches_of_contract(base: Tree, edits: Edits) -> list[str]:
    """A file that was bad already, and is left alone, is not held against the change."""
    after = edited(base, edits)
    earlier = {line for file in read_tree_agents(base) for line in file.complaints()}
    complaints = [
        line
        for file in read_tree_agents(after)
        for line in file.complaints()
        if line not in earlier or file.path.as_posix() in edits
    ]
    for path in edits:
        hook, agent = (str(PurePosixPath(path).with_suffix(suffix)) for suffix in (".py", ".md"))
        if key_of(path) and path in after and (problem := ability_problem(path, after[path])):
            complaints.append(problem)
        if path.startswith("agents/") and hook in after and agent not in after:
            complaints.append(f"{hook} has no agent's file beside it.")
        if path.startswith("framings/") and path in after and not framing_of(after[path]):
            complaints.append(f"{path} must be text of 1 to {FRAMING_MAX_CHARS} characters.")
    if any(map(is_renderer_file, edits)):
        complaints += renderer_problems(after)
    return complaints + sorted(_missing_abilities(after) - _missing_abilities(base))


def _missing_abilities(tree: Tree) -> set[str]:
    known = abilities_in(tree)
    return {
        f"{agent.name} names {key}, which is not in the roster."
        for agent in agents_in(tree).values()
        for key in named_by(agent)
        if key not in known
    }


def agents_in(tree: Tree) -> dict[str, AgentFile]:
    return {file.agent.name: file.agent for file in read_tree_agents(tree) if file.agent}


@dataclass(frozen=True)
class RosterChange:
    """The valid agents before and after some edits. Reading them is slow, so it is done once."""

    before: Mapping[str, AgentFile]
    after: Mapping[str, AgentFile]

    @classmethod
    def of(cls, base: Tree, edits: Edits) -> Self:
        return cls(agents_in(base), agents_in(edited(base, edits)))

    @property
    def changed(self) -> list[AgentFile]:
        return [agent for name, agent in self.after.items() if self.before.get(name) != agent]


def out_of_bounds(
    change: RosterChange, members: Mapping[str, Member], reserve: int, parameters: Parameters
) -> list[str]:
    after, changed, complaints = change.after, change.changed, []
    kinds = {name: member.kind for name, member in members.items() if member.active}
    joining = [agent for agent in changed if agent.name not in members]
    kinds |= {agent.name: agent.kind for agent in changed}
    for name in sorted(kinds.keys() - after.keys()):
        if not may_leave(kinds[name], list(kinds.values()), parameters):
            least = parameters.roster.least
            complaints.append(f"{name} must stay: the roster keeps {least} agents, and every kind.")
        del kinds[name]
    if lost := {m.kind for name, m in members.items() if m.active and name in kinds} - set(
        kinds.values()
    ):
        complaints.append(f"The roster would lose its last {min(lost)}.")
    if joining and len(members.keys() & after.keys()) + len(joining) > parameters.roster.most:
        complaints.append(f"The roster is full, at {parameters.roster.most} agents.")
    if len(joining) * parameters.standing.initial > reserve:
        complaints.append("The reserve has too little standing left for a newcomer.")
    return complaints
