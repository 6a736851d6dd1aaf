"""The tools that MCP offers. None approves, publishes or changes a cap, or names a file."""

from dataclasses import dataclass
from typing import Annotated, Any, Final

from mcp.types import Tool, ToolAnnotations
from pydantic import Field, WithJsonSchema
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import core_schema

from contract.answers import DecisionAnswer
from contract.decisions import OPTION_MAX_CHARS, OPTIONS_MAX
from contract.evidence import TYPED_NOTES, NewDocument
from contract.shape import Shape
from contract.views import NewThought, Receipt, Recollections
from contract.vocabulary import THOUGHT_MAX_CHARS

# Many clients give up on a call after a minute.
WAIT_SECONDS: float = 45

# Written out, since some clients cannot follow a reference in a tool's arguments.
_CONTEXT_SCHEMA: Final = {
    "anyOf": [
        {"type": "string"},
        {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {"name": {"type": "string"}, "text": {"type": "string"}},
                "required": ["name", "text"],
            },
        },
    ]
}


class Ask(Shape):
    question: str = Field(description=f"Up to {THOUGHT_MAX_CHARS:,} characters.")
    options: tuple[str, ...] = Field(
        (),
        description=f"From 2 to {OPTIONS_MAX} answers to choose among, of up to "
        f"{OPTION_MAX_CHARS} characters each. With none, they are taken from the question, or "
        "are Yes and No, or the committee proposes some.",
    )
    context: Annotated[str | tuple[NewDocument, ...], WithJsonSchema(_CONTEXT_SCHEMA)] = Field(
        "",
        description="All that the committee should know, as one text or as named documents. "
        "Give the words themselves: a path or a link here is not opened.",
    )
    follows: str = Field(
        "",
        max_length=100,
        description="The id of an earlier decision, to keep its context and its committee.",
    )

    @property
    def documents(self) -> tuple[NewDocument, ...]:
        if isinstance(self.context, str):
            return (NewDocument(name=TYPED_NOTES, text=self.context),) if self.context else ()
        return self.context


class ReadDecision(Shape):
    id: str = Field(max_length=200, description="As `ask` returned it.")


class Recall(Shape):
    query: str = Field(min_length=1, max_length=THOUGHT_MAX_CHARS)
    limit: int = Field(10, ge=1, le=50)


class _PlainSchema(GenerateJsonSchema):
    """A model reads these with every message, so they go without titles and nulls."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        made = super().default_schema(schema)
        return {key: value for key, value in made.items() if key != "default" or value}


def _schema_of(shape: type[Shape], mode: JsonSchemaMode) -> dict[str, Any]:
    return shape.model_json_schema(mode=mode, schema_generator=_PlainSchema)


@dataclass(frozen=True)
class Offer:
    """A tool, and the shape of its arguments."""

    tool: Tool
    takes: type[Shape]


def offer(
    name: str, title: str, description: str, takes: type[Shape], gives: type[Shape], *, reads: bool
) -> Offer:
    tool = Tool(
        name=name,
        title=title,
        description=description,
        input_schema=_schema_of(takes, "validation"),
        output_schema=_schema_of(gives, "serialization"),
        annotations=ToolAnnotations(
            read_only_hint=reads, destructive_hint=False, open_world_hint=not reads
        ),
    )
    return Offer(tool, takes)


def offers(asking: type[Ask] = Ask) -> list[Offer]:
    return [
        offer(
            "ask",
            "Ask for a decision",
            "Puts a private question to a committee of agents, which debates it and votes. The "
            "result is a winner with its confidence, or else a doubt, with reasons and the "
            "strongest dissent. It may cost money. The committee sees only what you send. If "
            f"`status` is still `asked` or `deliberating` after {WAIT_SECONDS} seconds, pass the "
            "`id` to the `decision` tool.",
            asking,
            DecisionAnswer,
            reads=False,
        ),
        offer(
            "decision",
            "Get a decision's result",
            f"Returns a decision that was asked earlier, and waits up to {WAIT_SECONDS} seconds "
            "for one that is still open. It costs nothing. Call it again until `status` is "
            "`decided` or `failed`.",
            ReadDecision,
            DecisionAnswer,
            reads=True,
        ),
        offer(
            "think",
            "Send a public thought",
            "Hands the mind a proposal or a question to debate in PUBLIC. Anyone can read it once "
            "it has been moderated, so send only what the user wants published, and use `ask` "
            "for anything private. It returns at once, and the verdict appears later at `url`.",
            NewThought,
            Receipt,
            reads=False,
        ),
        offer(
            "recall",
            "Recall past verdicts",
            "Finds the mind's verdicts on public thoughts, the nearest in meaning first. It costs "
            "nothing, and never finds a private decision.",
            Recall,
            Recollections,
            reads=True,
        ),
    ]
