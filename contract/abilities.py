"""Reads the mind's own tools and skills, which are files in its repository."""

import ast
import json
import re
from dataclasses import dataclass
from typing import Any, Final

from contract import agent
from contract.front_matter import Malformed, split_front_matter
from contract.soliciting import asks_for_money
from contract.text import Untrusted, cleaned, printable, shortened, spelled_out

ABILITY_MAX_BYTES: Final = 8192
BUILT_IN_TOOLS: Final = ("search", "recall", "calculate", "none")
_DESCRIPTION_MAX_CHARS: Final = 1024
_INSTRUCTIONS_MAX_CHARS: Final = 2000
_PATH: Final = re.compile(r"(tools/[a-z0-9-]+)\.py|(skills/[a-z0-9-]+)/SKILL\.md")


@dataclass(frozen=True, repr=False)
class Tool:
    """What a tool's file declares. Its examples are arguments, each with the right result."""

    description: Untrusted
    schema: dict[str, Any]
    examples: list[tuple[dict[str, Any], Any]]


def key_of(path: str) -> str | None:
    """`tools/NAME` or `skills/NAME`, as the log names it. None for any other file."""
    return (found[1] or found[2]) if (found := _PATH.fullmatch(path)) else None


def ability_problem(path: str, content: bytes) -> str | None:
    kind, _, name = (key_of(path) or "").partition("/")
    try:
        if len(content) > ABILITY_MAX_BYTES:
            raise Malformed(1, f"The file is over {ABILITY_MAX_BYTES:,} bytes.", "Shorten it.")
        if len(name) > agent.NAME_MAX_CHARS or name in BUILT_IN_TOOLS:
            raise Malformed(1, "Its name is taken, or too long.", "Choose another.")
        source = source_of(content)
        _ = parse_tool(source) if kind == "tools" else parse_skill(source, name)
    except UnicodeDecodeError:
        return f"{path}:1: The file is not UTF-8 text. Save it as UTF-8."
    except Malformed as malformed:
        problem = malformed.problem
        return printable(f"{path}:{problem.line}: {problem.cause} {problem.remedy}")
    return None


def source_of(content: bytes) -> str:
    return content.decode("utf-8-sig").replace("\r\n", "\n")


def parse_tool(source: str) -> Tool:
    """Nothing in it is run."""
    if spelled_out(source) != source:
        raise Malformed(1, "The tool holds an invisible control character.", "Remove it.")
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        raise Malformed(line, "The tool is not valid Python.", "Correct it.") from None
    if not any(isinstance(node, ast.FunctionDef) and node.name == "run" for node in module.body):
        raise Malformed(1, "The tool has nothing to call.", "Write `def run(...)`.")
    if not (description := cleaned(ast.get_docstring(module) or "")):
        raise Malformed(1, "The tool does not say what it is for.", "Begin it with a docstring.")
    schema, examples = _constant(module, "SCHEMA"), _constant(module, "EXAMPLES")
    if not isinstance(schema, dict) or schema.get("type") != "object":
        raise Malformed(1, "SCHEMA is not that of an object.", 'Give it "type": "object".')
    pairs = isinstance(examples, list) and 0 < len(examples) <= 10
    if not pairs or not all(
        isinstance(e, list) and len(e) == 2 and isinstance(e[0], dict) for e in examples
    ):
        raise Malformed(1, "EXAMPLES is not usable.", "List 1 to 10 pairs of arguments and result.")
    return Tool(shortened(description, 400), schema, [(given, right) for given, right in examples])


def parse_skill(source: str, name: str | None = None) -> Untrusted:
    """Its instructions. The Agent Skills format allows further fields, which are not read."""
    document = split_front_matter(source)
    written, description = (
        entry.value if (entry := document.fields.get(field)) else ""
        for field in ("name", "description")
    )
    if name is not None and written != name:
        raise Malformed(
            document.first_line, "Its name is not its folder's.", f"Write `name: {name}`."
        )
    if not isinstance(description, str) or not 0 < len(description) <= _DESCRIPTION_MAX_CHARS:
        remedy = f"Say in up to {_DESCRIPTION_MAX_CHARS:,} characters what it does, and when."
        raise Malformed(document.first_line, "It has no usable description.", remedy)
    if not 0 < len((body := cleaned(document.body)).unquoted) <= _INSTRUCTIONS_MAX_CHARS:
        remedy = f"Write 1 to {_INSTRUCTIONS_MAX_CHARS:,} characters below the front matter."
        raise Malformed(document.body_line, "Its instructions are missing or too long.", remedy)
    if asks_for_money(source):
        raise Malformed(document.body_line, "The skill asks for money.", "Leave that out.")
    return cleaned(f"{description}\n{body.unquoted}")


def _constant(module: ast.Module, name: str) -> Any:
    for node in module.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            try:
                return json.loads(json.dumps(ast.literal_eval(node.value), allow_nan=False))
            except (ValueError, TypeError, RecursionError):
                raise Malformed(
                    node.lineno, f"{name} is not plain data.", "Write it out."
                ) from None
    raise Malformed(1, f"{name} is missing.", "Add it at the top level.")
