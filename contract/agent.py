"""What an agent may say about itself. Size, standing and seat are the substrate's to give."""

import hashlib
from typing import Annotated, Final

from pydantic import Field

from contract.shape import Shape
from contract.text import Untrusted
from contract.vocabulary import AgentKind

NAME_PATTERN: Final = r"^[a-z][a-z0-9]*(-[a-z0-9]+)*$"
NAME_MAX_CHARS: Final = 40
WEIGHT_MAX: Final = 10
HUE_MAX: Final = 359
LINE_MAX_CHARS: Final = 200
PERSONA_MAX_CHARS: Final = 1200
ABILITIES_MAX: Final = 4
OPTIONAL_FIELDS: Final = ("author", "tools", "skills")

RESERVED_NAMES: Final = frozenset(
    {
        "assessor",
        "committee",
        "human42",
        "implementer",
        "judge",
        "mind",
        "model",
        "moderator",
        "owner",
        "reviewer",
        "substrate",
        "system",
        "visitor",
    }
)

AgentName = Annotated[str, Field(pattern=NAME_PATTERN, max_length=NAME_MAX_CHARS)]


class AgentFile(Shape):
    contract_version: int
    name: AgentName
    kind: AgentKind
    description: Untrusted
    hue: int
    values: dict[str, int]
    author: Untrusted | None = None
    persona: Untrusted
    hook: Untrusted | None = None
    tools: tuple[str, ...] | None = None
    skills: tuple[str, ...] | None = None

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_none=True).encode()).hexdigest()

    @property
    def roster_path(self) -> str:
        return f"agents/{self.kind}/{self.name}.md"

    @property
    def hook_path(self) -> str:
        return f"agents/{self.kind}/{self.name}.py"
