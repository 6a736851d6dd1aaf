"""Splits a Markdown file into its YAML fields, each with its line, and its body."""

import re
from dataclasses import dataclass

import yaml

from contract.problem import Problem

_FENCE = re.compile(r"-{3,}\s*")
_BRACKETS_DEEP_MAX = 8


class Malformed(Exception):
    def __init__(self, line: int, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.problem = Problem(line=line, cause=cause, remedy=remedy)


@dataclass(frozen=True)
class Entry:
    """Scalars stay text, so that `name: no` is a name and `hue: "12"` is still a number."""

    line: int
    value: "str | dict[str, Entry]"


@dataclass(frozen=True)
class Document:
    first_line: int
    fields: dict[str, Entry]
    body_line: int
    body: str


class _ShallowLoader(yaml.BaseLoader):
    """The library looks at every open bracket again for each token, which can take seconds."""

    def fetch_more_tokens(self) -> None:
        if self.flow_level > _BRACKETS_DEEP_MAX:
            raise RecursionError
        super().fetch_more_tokens()


def split_front_matter(source: str) -> Document:
    lines = source.splitlines()
    start = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if not lines or not _FENCE.fullmatch(lines[start].lstrip()):
        raise Malformed(
            start + 1,
            "The file does not start with front matter.",
            "Put the fields at the very top, between two lines of `---`.",
        )
    end = next((i for i in range(start + 1, len(lines)) if _FENCE.fullmatch(lines[i])), None)
    if end is None:
        raise Malformed(
            start + 1, "The front matter never ends.", "Add a line of `---` after the last field."
        )
    # Blank lines in place of the opening fence keep YAML's line numbers equal to the file's.
    header = [""] * (start + 1) + [line.expandtabs(2) for line in lines[start + 1 : end]]
    root = _compose(header)
    if not isinstance(root, yaml.MappingNode):
        raise Malformed(
            start + 2, "The front matter has no fields.", "Write each one as `name: value`."
        )
    return Document(start + 1, _entries(root, depth=0), end + 2, "\n".join(lines[end + 1 :]))


def _compose(header: list[str]) -> yaml.Node | None:
    try:
        root: yaml.Node | None = yaml.compose("\n".join(header), Loader=_ShallowLoader)
    except yaml.MarkedYAMLError as error:
        scanning = error.context is not None and error.context.startswith("while scanning")
        mark = (error.context_mark if scanning else None) or error.problem_mark
        line = mark.line + 1 if mark else 1
        if len(header) >= line and header[line - 1].count(": ") > 1:
            raise Malformed(
                line, "The value holds a colon.", "Put the whole value in double quotes."
            ) from None
        raise Malformed(
            line,
            f"The front matter is not valid YAML: {error.problem}.",
            "Write `name: value`, indent evenly, and quote a value that holds punctuation.",
        ) from None
    except yaml.reader.ReaderError as error:
        line = "\n".join(header).count("\n", 0, error.position) + 1
        raise Malformed(line, "The line holds a control character.", "Remove it.") from None
    except (ValueError, OverflowError):
        cause = "The front matter holds an escape or a number that is out of range."
        raise Malformed(1, cause, "Write the character itself.") from None
    except RecursionError:
        raise Malformed(1, "The front matter is nested too deeply.", "Flatten it.") from None
    return root


def _entries(mapping: yaml.MappingNode, depth: int) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for key, value in mapping.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise Malformed(line, "A field's name is not plain text.", "Write `name: value`.")
        name = re.sub(r"[\s-]+", "_", key.value.strip().lower())
        if name in entries:
            raise Malformed(
                line, f"{name!a} is also given on line {entries[name].line}.", "Keep one of them."
            )
        if isinstance(value, yaml.ScalarNode):
            entries[name] = Entry(line, value.value.strip())
        elif name in ("tools", "skills", "allowed_tools") and isinstance(value, yaml.SequenceNode):
            items = (
                each.value if isinstance(each, yaml.ScalarNode) else "?" for each in value.value
            )
            entries[name] = Entry(line, ", ".join(items))
        elif isinstance(value, yaml.MappingNode) and depth == 0:
            entries[name] = Entry(line, _entries(value, depth + 1))
        else:
            raise Malformed(
                line,
                f"{name!a} holds a list or a nested group.",
                "Write `name: value`, with no dashes or brackets.",
            )
    return entries
