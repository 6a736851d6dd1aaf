"""`human42 export` and `human42 replay`."""

import asyncio
import shlex
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

from temporalio.service import RPCError

from contract.bundle import Manifest
from contract.figures import counted, size
from domains.operations.histories import archive_histories
from domains.research.bundle.reading import Bundle
from domains.research.bundle.writing import write_bundle
from domains.research.flat_files import SUFFIXES, VOTE_COLUMNS, vote_rows, write_table
from human42.cli.layout import entries
from human42.cli.output import Output, require_place
from human42.cli.owners_database import owners_database
from human42.research.replay import replay_histories, replay_log
from human42.stack.address import NotRunning, find_world
from human42.stack.ports import LOOPBACK, claim_port
from substrate.settings.folders import Folders
from workers.temporal import connect_to


async def export(out: Output, path: Path, first: int | None, last: int | None) -> None:
    require_place(path, "bundle")
    if path.suffix.lower() in SUFFIXES:
        return await _export_votes(out, path, first, last)
    manifest = await _write_bundle(out, path, first, last)
    ticks = (
        f"ticks {manifest.first_tick} to {manifest.last_tick}" if manifest.last_tick else "no tick"
    )
    events = counted(manifest.end_seq - manifest.start_seq, "event")
    held = f"{ticks}, {events}, {manifest.histories:,} histories"
    out.say(f"Wrote {path} ({size(path.stat().st_size)}): {held}.")
    out.say(*entries("Gap", manifest.gaps))
    out.done(manifest.wire() | {"path": str(path)}, [f"replay {shlex.quote(str(path.absolute()))}"])


async def _export_votes(out: Output, path: Path, first: int | None, last: int | None) -> None:
    """By way of a bundle, which alone decides what may be shared."""
    with tempfile.TemporaryDirectory() as folder:
        await _write_bundle(out, bundle := Path(folder, "votes.zip"), first, last)
        rows = list(vote_rows(Bundle(bundle)))
    write_table(path, VOTE_COLUMNS, rows)
    out.say(f"Wrote {path}: {counted(len(rows), 'vote')}.")
    out.done({"path": str(path), "votes": len(rows)})


async def _write_bundle(out: Output, path: Path, first: int | None, last: int | None) -> Manifest:
    folders = Folders.from_environment()
    async with owners_database(out) as database:
        with out.console.status("Exporting…"):
            # The engine archives only now and then. Whatever is still missing is named as a gap.
            with suppress(NotRunning, RuntimeError, RPCError):
                await archive_histories(await connect_to(find_world(folders)), database)
            async with database.snapshot() as connection:
                return await write_bundle(connection, folders.archive, path, first, last)


async def replay(out: Output, path: Path, *, histories: bool) -> None:
    bundle = Bundle(path)
    with out.console.status("Replaying…") as spinner:
        replayed = replay_log(
            bundle, lambda tick: spinner.update(f"Tick {tick:,} of {bundle.manifest.last_tick:,}")
        )
        spinner.update("Replaying the workflows' histories…")
        runs = await replay_histories(bundle) if histories else 0
    counts = (
        counted(n, noun)
        for n, noun in (
            (replayed.ticks, "tick"),
            (replayed.committees, "committee"),
            (replayed.votes, "vote"),
        )
    )
    out.say(
        f"It replays exactly: {', '.join(counts)} and {runs:,} workflow histories, "
        f"over {replayed.events:,} events.",
        f"Head: {replayed.head}",
        *entries("Gap", bundle.manifest.gaps),
    )
    watchdog_running = f"replay {shlex.quote(str(path.absolute()))} --watch"
    out.suggest("Watch it with:", watchdog_running)
    out.done(replayed.wire() | {"histories": runs, "gaps": bundle.manifest.gaps})


async def watch(out: Output, path: Path, speed: float, port: int) -> None:
    from api.recording.playback import Playback
    from api.recording.routes import make_player
    from api.server import make_server

    bundle = Bundle(path)
    with out.console.status("Reading the recording…"):
        await asyncio.to_thread(replay_log, bundle)
        playback = await asyncio.to_thread(Playback, bundle)
    listener = socket.create_server((LOOPBACK, port := claim_port(LOOPBACK, port)))
    out.say(f"The recording is at http://{LOOPBACK}:{port}", "Ctrl-C stops it.")
    out.done({"url": f"http://{LOOPBACK}:{port}", "lengthMs": playback.length_ms})
    await make_server(make_player(playback, speed)).serve([listener])
