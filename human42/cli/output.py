"""How every command ends: in words for a person, or in one object for a program.

Rich and asyncio are imported where they are used, since `--help` needs neither.
"""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from contract.errors import Human42Error, InvalidRequest, Unavailable
from substrate.settings.folders import CACHE_VARIABLE, HOME_VARIABLE

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_INTERRUPTED = 130
_MISUSED = 2


class Output:
    """Where a command writes: words for a person, or JSON for a program."""

    def __init__(self, command: str, as_json: bool) -> None:
        self._command = command
        self.as_json = as_json

    @cached_property
    def console(self) -> "Console":
        # Into a pipe, a line is never folded.
        return _console(width=None if sys.stdout.isatty() else 10_000, quiet=self.as_json)

    @cached_property
    def aside(self) -> "Console":
        return _console(stderr=True)

    def say(self, *lines: "RenderableType") -> None:
        for line in lines:
            self.console.print(line)

    def done(self, result: Mapping[str, Any], commands: Sequence[str] = ()) -> None:
        self._print_json({"ok": True, "command": self._command, "result": result}, commands)

    def suggest(self, label: str, command: str) -> None:
        from rich.text import Text

        self.console.print(Text.assemble(f"{label} ", (runnable(command), "bold")), soft_wrap=True)

    def confirm(self, question: str, *, yes: bool) -> None:
        """Asks only a person at a terminal. A script that gives the command has meant it."""
        # On standard error, since a person may pipe a long preview to a pager.
        if yes or self.as_json or not (sys.stdin.isatty() and sys.stderr.isatty()):
            return
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InvalidRequest("Nothing was changed.", "Answer y, or give --yes, to go ahead.")

    def fail(
        self, error: Human42Error, details: Mapping[str, Any] | None = None, status: int = 1
    ) -> NoReturn:
        described = {
            "code": error.code,
            "message": str(error),
            "cause": error.cause,
            "remedy": error.remedy,
            **(details or {}),
        }
        self._print_json(
            {"ok": False, "command": self._command, "error": described}, error.commands
        )
        if not self.as_json:
            from rich.text import Text

            lines = [
                error.cause.rstrip(),
                error.remedy,
                *(f"  {runnable(c)}" for c in error.commands),
            ]
            self.aside.print(
                Text.assemble(("Error: ", "bold red"), "\n".join(lines)), soft_wrap=True
            )
        sys.exit(status)

    def misused(self, message: str) -> NoReturn:
        if message.startswith("Usage:"):
            print(message)
            sys.exit(_MISUSED)
        helping = f"{self._command} --help".strip()
        cause = message.replace("Value error, ", "")
        error = InvalidRequest(cause, "See how the command is used.", commands=[helping])
        self.fail(error, status=_MISUSED)

    def _print_json(self, body: dict[str, Any], commands: Sequence[str]) -> None:
        if self.as_json:
            print(json.dumps(body | {"nextActions": [runnable(c) for c in commands]}), flush=True)


def _console(**options: Any) -> "Console":
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, **options)


def has_place(path: Path) -> bool:
    return path.absolute().parent.is_dir() and not path.is_dir()


def require_place(path: Path, noun: str) -> None:
    if not has_place(path):
        remedy = "Name a file in a folder that exists."
        raise InvalidRequest(f"No {noun} can be written to {path}.", remedy)


def runnable(command: str) -> str:
    """The command as it must be typed in another terminal to reach this same world."""
    script = Path(sys.argv[0]).absolute()
    if script.name != "human42":
        program = [sys.executable, "-m", "human42"]
    elif shutil.which("human42") == str(script) and "VIRTUAL_ENV" not in os.environ:
        program = ["human42"]
    else:
        program = [str(script)]
    variables = [
        f"{name}={shlex.quote(str(Path(os.environ[name]).expanduser().absolute()))}"
        for name in (HOME_VARIABLE, CACHE_VARIABLE)
        if os.environ.get(name)
    ]
    return " ".join([*variables, shlex.join(program), command])


def run(
    out: Output, work: Callable[[Output], Coroutine[Any, Any, None]], *, is_check: bool = False
) -> None:
    import asyncio

    with ending_plainly(out, is_check=is_check):
        asyncio.run(work(out))


@contextmanager
def ending_plainly(out: Output, *, is_check: bool = False) -> Iterator[None]:
    """Turns whatever goes wrong into a message and an exit status."""
    try:
        yield
    except Human42Error as error:
        out.fail(error)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. A cut-off check has not passed.
        os._exit(1 if is_check else 0)
    except OSError as error:
        remedy = (
            f"Check its rights and the free space, or set {HOME_VARIABLE} and {CACHE_VARIABLE}."
        )
        out.fail(Unavailable(f"A file or folder could not be used: {error}.", remedy))
    except Exception as error:
        if os.environ.get("HUMAN42_DEBUG"):
            raise
        cause = f"Human42 met a fault of its own ({type(error).__name__})."
        out.fail(Human42Error(cause, "Run it with HUMAN42_DEBUG=1 to see where, and report that."))
