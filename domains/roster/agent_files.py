"""Reads agent files, from disk or from a commit's tree. One bad file never stops the others."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from contract.agent import AgentFile
from contract.agent_file import AGENT_FILE_MAX_BYTES, InvalidAgentFile, parse_agent_file
from contract.hooks import HOOK_MAX_BYTES, hook_problem
from contract.problem import Problem
from contract.text import Untrusted, printable

# Gives None for a file that is not there.
Opener = Callable[[Path], bytes | None]
# The checks on a patch read the same unchanged files many times over.
_parsed = lru_cache(maxsize=1024)(parse_agent_file)


@dataclass(frozen=True)
class ReadFile:
    """An agent's file, with either its agent or its problems."""

    path: Path
    agent: AgentFile | None
    problems: list[Problem] = field(default_factory=list)

    def complaints(self) -> list[str]:
        return [printable(f"{self.path}:{p.line}: {p.cause} {p.remedy}") for p in self.problems]


class _Refused(Exception):
    def __init__(self, path: Path, cause: str, remedy: str, line: int = 1) -> None:
        self.file = ReadFile(path, None, [Problem(line=line, cause=cause, remedy=remedy)])


def read_agent_files(paths: Iterable[Path]) -> list[ReadFile]:
    files = []
    for path in paths:
        if path.is_dir():
            found = [
                each
                for each in path.rglob("*")
                if _is_agent_file(each.relative_to(path)) and each.name != "SKILL.md"
            ]
            empty = _Refused(path, "The folder holds no agent files.", "Their names end in .md.")
            files += _read_all(found, _from_disk) or [empty.file]
        else:
            files.append(
                _read(path.with_suffix(".md") if path.suffix == ".py" else path, _from_disk)
            )
    return files


def read_tree_agents(tree: Mapping[str, bytes]) -> list[ReadFile]:
    paths = [Path(name) for name in tree if name.startswith("agents/")]
    return _read_all(filter(_is_agent_file, paths), lambda path: tree.get(path.as_posix()))


def _is_agent_file(path: Path) -> bool:
    hidden = any(part.startswith(".") for part in path.parts)
    return path.suffix.lower() == ".md" and path.stem.lower() != "readme" and not hidden


def _from_disk(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(AGENT_FILE_MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        cause = f"The file cannot be read: {error.strerror}."
        raise _Refused(path, cause, "Check the path.") from None


def _read_all(paths: Iterable[Path], opener: Opener) -> list[ReadFile]:
    first_with: dict[str, Path] = {}
    files = []
    for path in sorted(paths):
        read = _read(path, opener)
        if read.agent and (first := first_with.setdefault(read.agent.name, path)) != path:
            cause = f"The name '{read.agent.name}' is already taken by {first}."
            read = _Refused(path, cause, "Give one of them another name.").file
        files.append(read)
    return files


def _read(path: Path, opener: Opener) -> ReadFile:
    try:
        if (source := _text(path, opener, AGENT_FILE_MAX_BYTES)) is None:
            raise _Refused(path, "The file cannot be read: it is not there.", "Check the path.")
        agent = _parsed(source)
        place = path.absolute().parts[-3:]
        if place[0] == "agents" and "/".join(place).lower() != agent.roster_path:
            cause = f"Its name and kind say that it belongs at {agent.roster_path}."
            raise _Refused(path, cause, "Move the file, or change those fields.")
        return ReadFile(path, agent.model_copy(update={"hook": _hook(path, opener)}))
    except _Refused as refused:
        return refused.file
    except InvalidAgentFile as invalid:
        return ReadFile(path, None, invalid.problems)


def _hook(agent_path: Path, opener: Opener) -> Untrusted | None:
    path = agent_path.with_suffix(".py")
    if (source := _text(path, opener, HOOK_MAX_BYTES)) is None:
        return None
    source = source.replace("\r\n", "\n")
    if problem := hook_problem(source):
        raise _Refused(path, problem.cause, problem.remedy, problem.line)
    return Untrusted(source)


def _text(path: Path, opener: Opener, most_bytes: int) -> str | None:
    if (content := opener(path)) is None:
        return None
    if len(content) > most_bytes:
        raise _Refused(path, f"The file is over {most_bytes:,} bytes.", "Shorten it.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _Refused(path, "The file is not UTF-8 text.", "Save it as UTF-8.") from None
