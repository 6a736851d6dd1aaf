"""The embedded PostgreSQL server."""

import asyncio
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Final

import psutil
from sqlalchemy import text

from contract.errors import Unavailable
from human42.stack.orphans import wait_or_kill
from human42.stack.ports import LOOPBACK, free_port
from human42.stack.supervisor import Service, Supervisor, child_environment
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.settings.folders import Folders

DATABASE: Final = "human42"
_SUPERUSER: Final = "postgres"
_OPTIONS: Final = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "jit": "off",
    "log_checkpoints": "off",
    # `human42 logs` could not tell what another zone's abbreviation means.
    "log_timezone": "UTC",
    # The detail of an error quotes the row, which may be a sealed vote.
    "log_error_verbosity": "terse",
}


async def start_postgres(
    programs: Path, folders: Folders, supervisor: Supervisor, *, durable: bool = True
) -> str:
    """Returns the superuser's address for the world's database."""
    data = folders.home / "postgres"
    password = folders.secret("postgres")
    port = free_port()
    if not data.exists():
        await asyncio.to_thread(_initialise, programs, data, password, durable)
    chosen = _OPTIONS | {"port": port} | ({} if durable else {"fsync": "off"})
    options = [f"--{name}={value}" for name, value in chosen.items()]
    await supervisor.start(
        Service(
            "postgres",
            [programs / "postgres", "-D", _seen_from_inside(data), *options],
            data,
            # A fast shutdown: the default would wait for every client to leave.
            stop_signal=signal.SIGINT,
            identity=_identity(),
            before_start=lambda: _reclaim(data),
        )
    )
    server = f"postgresql://{_SUPERUSER}:{password}@{LOOPBACK}:{port}"
    await supervisor.until(lambda: _has_database(server), "PostgreSQL")
    return f"{server}/{DATABASE}"


async def _has_database(server: str) -> bool:
    try:
        async with (
            Database(f"{server}/postgres") as database,
            database.transaction(isolation_level="AUTOCOMMIT") as connection,
        ):
            known = text("SELECT 1 FROM pg_database WHERE datname = :name")
            if not await connection.scalar(known, {"name": DATABASE}):
                await connection.execute(text(f"CREATE DATABASE {DATABASE}"))
    except DatabaseUnavailable:
        return False
    return True


def _identity() -> dict[str, Any]:
    if os.geteuid() != 0:
        return {}
    # PostgreSQL refuses to run as root.
    user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def _seen_from_inside(data: Path) -> Path:
    """Through this link an unprivileged server needs no right to the folders above its own."""
    link = Path("/proc/self/cwd")
    return link if _identity() and link.exists() else data


def _initialise(programs: Path, data: Path, password: str, durable: bool) -> None:
    # Made under another name, so that an interrupted attempt is never taken for a world's data.
    draft = data.with_name(".postgres-draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    _hand_over(draft)
    with tempfile.TemporaryFile("w") as password_file:
        password_file.write(password)
        password_file.seek(0)
        if identity := _identity():
            os.fchown(password_file.fileno(), identity["user"], identity["group"])
        command = [
            str(programs / "initdb"),
            f"--pgdata={_seen_from_inside(draft)}",
            f"--username={_SUPERUSER}",
            f"--pwfile=/dev/fd/{password_file.fileno()}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            *([] if durable else ["--no-sync"]),
        ]
        try:
            subprocess.run(
                command,
                cwd=draft,
                env=child_environment({}),
                pass_fds=[password_file.fileno()],
                capture_output=True,
                text=True,
                check=True,
                **identity,
            )
        except PermissionError:
            raise Unavailable(
                f"PostgreSQL cannot be run from {programs}.",
                "Set HUMAN42_CACHE to a folder that every user may enter, or leave it unset.",
            ) from None
        except subprocess.CalledProcessError as error:
            raise Unavailable(
                f"PostgreSQL could not be set up in {data}: {error.stderr.strip()}",
                "Check that the folder is on a local disk with free space.",
            ) from None
    draft.rename(data)


def _hand_over(data: Path) -> None:
    if (identity := _identity()) and data.stat().st_uid != identity["user"]:
        for path in (*data.rglob("*"), data):
            os.lchown(path, identity["user"], identity["group"])


def _reclaim(data: Path) -> None:
    """Clears what a killed server left. Its lock file may by now name an unrelated process."""
    _hand_over(data)
    data.chmod(0o700)
    if not (lock_file := data / "postmaster.pid").exists():
        return
    inside = str(data.resolve())
    wait_or_kill(
        [
            process
            for process in psutil.process_iter(["name", "cwd"])
            if process.info["name"] == "postgres" and process.info["cwd"] == inside
        ]
    )
    lock_file.unlink(missing_ok=True)
