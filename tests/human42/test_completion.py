"""Tab, pressed in real shells that have read the script as the manual says."""

import os
import pty
import select
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from human42.stack.programs import Program
from tests.support.compose import fetched
from tests.support.world import HUMAN42, eventually

pytestmark = pytest.mark.slow

# What is typed before Tab, and the line that it then becomes.
COMPLETED = {
    "human42 stat": "human42 status",
    "human42 agents val": "human42 agents validate",
    "human42 logs --foll": "human42 logs --follow",
    "human42 logs --level war": "human42 logs --level warning",
    "human42 restore s3://b --key sav": "human42 restore s3://b --key saved.key",
}
# Ctrl-T appends the line that is being edited to a file, and clears it.
_BASH = """
eval "$(human42 completion bash)"
bind -x '"\\C-t": echo "$READLINE_LINE" >> lines; READLINE_LINE='
"""
_ZSH = """
autoload -Uz compinit && compinit -u
eval "$(human42 completion zsh)"
keep() { print -r -- "$BUFFER" >> lines; BUFFER= }
zle -N keep && bindkey '^T' keep
"""


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "saved.key").touch()
    path = os.pathsep.join([str(Path(HUMAN42).parent), os.defpath])
    return {"PATH": path, "HOME": str(tmp_path), "HUMAN42_HOME": str(tmp_path), "TERM": "xterm"}


@contextmanager
def terminal(command, environment):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(
        command, env=environment, cwd=environment["HOME"], start_new_session=True, **streams
    ) as shell:
        try:
            yield ours
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_completes_commands_options_choices_and_files(tmp_path, environment, shell):
    (tmp_path / f".{shell}rc").write_text({"bash": _BASH, "zsh": _ZSH}[shell] + "PS1='ready> '\n")
    program = (
        fetched(Program("zsh", "zsh", "5.9")) / "zsh" if shell == "zsh" else shutil.which(shell)
    )
    (lines := tmp_path / "lines").touch()
    shown = bytearray()
    with terminal([program, "-i"], environment) as keyboard:

        def screen():
            while select.select([keyboard], [], [], 0)[0]:
                shown.extend(os.read(keyboard, 4096))
            return shown

        eventually(lambda: b"ready> " in screen())
        for count, typed in enumerate(COMPLETED, 1):
            os.write(keyboard, f"{typed}\t\x14".encode())
            eventually(lambda count=count: screen() and lines.read_text().count("\n") == count)
    assert [line.strip() for line in lines.read_text().splitlines()] == list(COMPLETED.values())


def test_fish_offers_the_same(tmp_path, environment):
    fish = fetched(Program("fish", "fish", "4.6.0")) / "fish"
    script = "human42 completion fish | source; for line in $argv; complete -C $line; end"
    command = [fish, "--no-config", "-c", script, *COMPLETED]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    offered = [line.partition("\t")[0] for line in done.stdout.splitlines()]
    assert (offered, done.stderr) == ([line.split()[-1] for line in COMPLETED.values()], "")
