"""Writes a stretch of the world as a bundle, a batch at a time. Only what is public goes in."""

import json
import zipfile
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import IO, Final

from sqlalchemy import ARRAY, Text, any_, column, func, literal, select, table
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import bundle
from contract import events as e
from contract.bundle import Enclosed, Manifest, SharedCall, SharedText
from contract.chain import sha256_hex
from contract.errors import InvalidRequest
from contract.figures import counted
from contract.wording.recovery_wording import lacks_archived
from domains.budget.packs import may_concern
from domains.committees.tables import committees
from domains.operations.history_format import as_json
from domains.operations.snapshots.archive_files import ArchiveDamaged, history_member, read_members
from domains.operations.snapshots.archived_calls import read_archived_calls
from domains.operations.snapshots.places import Folder
from domains.operations.tables import archives, histories
from domains.research.bundle.reading import LINE_START, STATE
from domains.world.queries import latest_tick
from mind.world_state import WorldState
from substrate.db.log import head_seq, now, stored_event
from substrate.db.tables import EventRow, blobs, events, texts

_COMING_BACK: Final = events.c.type.in_((e.IdeaRaised.event_type, e.ThoughtOverturned.event_type))
_BATCH_EVENTS: Final = 500
_SHAREABLE: Final = table(
    "shareable_calls", *map(column, ("id", "request", "reply", "salt", "pack"))
)
_RANGES_NAMED: Final = 20


@dataclass(frozen=True)
class _Stretch:
    """The part of the log that a bundle covers."""

    first_tick: int
    last_tick: int
    # The event before its first, if there is one, and its last.
    before: EventRow | None
    last: EventRow

    @property
    def start_seq(self) -> int:
        return self.before.seq if self.before else 0


@dataclass
class _Archive:
    """The world's old calls and histories. A file that cannot be read becomes a gap."""

    folder: Folder
    damaged: set[str] = field(default_factory=set)
    # Histories are read in the order in which they filled the files, so one file is enough.
    _name: str = ""
    _members: dict[str, bytes] = field(default_factory=dict)

    def history(self, name: str, run_id: str) -> bytes | None:
        if name != self._name:
            self._name, self._members = name, {}
            try:
                self._members = read_members(self.folder, name)
            except ArchiveDamaged:
                self.damaged.add(name)
        return self._members.get(history_member(run_id))


@contextmanager
def whole_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """The file appears whole or not at all."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            yield archive
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


async def write_bundle(
    connection: AsyncConnection,
    archive: Path,
    path: Path,
    first_tick: int | None,
    last_tick: int | None,
) -> Manifest:
    """Needs a snapshot. `archive` is the world's folder of old calls and histories."""
    stretch = await _stretch(connection, first_tick, last_tick)
    within = events.c.seq.between(stretch.start_seq + 1, stretch.last.seq)
    returning = set(await connection.scalars(select(events.c.thought).where(_COMING_BACK, within)))
    old = _Archive(Folder(archive))
    with whole_zip(path) as parts:
        parts.writestr(bundle.START, start := await _start(connection, stretch))
        with parts.open(bundle.LOG, "w", force_zip64=True) as file:
            gaps = await _write_log(connection, old, stretch, file)
        with parts.open(bundle.HISTORIES, "w", force_zip64=True) as file:
            count, missing = await _write_histories(connection, old, stretch, file)
        manifest = Manifest(
            release=version("human42"),
            exported_at=now(),
            first_tick=stretch.first_tick,
            last_tick=stretch.last_tick,
            start_seq=stretch.start_seq,
            start_hash=stretch.before.hash if stretch.before else "",
            end_seq=stretch.last.seq,
            end_hash=stretch.last.hash,
            start_digest=sha256_hex(start.encode()) if stretch.before else None,
            returning=sorted(returning),
            histories=count,
            gaps=gaps + missing + [lacks_archived(sorted(old.damaged))] * bool(old.damaged),
        )
        parts.writestr(bundle.MANIFEST, manifest.model_dump_json())
    return manifest


async def _stretch(connection: AsyncConnection, first: int | None, last: int | None) -> _Stretch:
    latest = await latest_tick(connection)
    is_open = latest is not None and latest.verdicts is None
    completed = latest.opened.tick - is_open if latest else 0
    if not (first or 0) <= (last or completed) <= completed:
        raise InvalidRequest(
            f"The world has completed {counted(completed, 'tick')}.",
            "Give --from and --to within those, in order.",
        )

    async def completion(tick: int) -> EventRow:
        # A tick's events are filed by key only where it opens.
        opening = (
            select(events.c.seq).where(events.c.key == f"tick/{tick}/opened").scalar_subquery()
        )
        ending = select(events).where(
            events.c.type == e.TickCompleted.event_type, events.c.seq > opening
        )
        return (await connection.execute(ending.order_by(events.c.seq).limit(1))).one()

    if last:
        end = await completion(last)
    else:
        seq = latest.opened.position if latest and is_open else await head_seq(connection)
        end = (await connection.execute(select(events).where(events.c.seq == seq))).one()
    before = await completion(first - 1) if first and first > 1 else None
    return _Stretch(first or 1, last or completed, before, end)


async def _batches(
    connection: AsyncConnection, after: int, last: int
) -> AsyncIterator[Sequence[EventRow]]:
    for start in range(after + 1, last + 1, _BATCH_EVENTS):
        wanted = events.c.seq.between(start, min(start + _BATCH_EVENTS - 1, last))
        yield (await connection.execute(select(events).where(wanted).order_by(events.c.seq))).all()


async def _start(connection: AsyncConnection, stretch: _Stretch) -> str:
    kept: set[str] = set()
    if stretch.before:
        later = committees.c.tick.between(stretch.first_tick, stretch.last_tick)
        kept |= set(
            await connection.scalars(select(func.unnest(committees.c.recalled)).where(later))
        )
        kept |= set(await connection.scalars(select(events.c.thought).where(_COMING_BACK)))
    world_state = WorldState(kept=kept)
    async for rows in _batches(connection, 0, stretch.start_seq):
        for row in rows:
            if row.type != e.CallRecorded.event_type:
                world_state.apply(stored_event(row).decoded(), row.seq)
    state = world_state.saved()
    ids = [idea.text_id for idea in state.ideas.values()] + list(state.framings.values())
    ids += [character.persona_id for character in state.characters.values()]
    digests = [member.hook for member in (state.members | state.archived).values()]
    digests += [character.memory for character in state.characters.values()]
    enclosed = Enclosed(
        texts=await _texts(connection, ids), blobs=await _blobs(connection, digests)
    )
    return json.dumps({"state": STATE.dump_python(state, mode="json")} | enclosed.wire())


async def _write_log(
    connection: AsyncConnection, archive: _Archive, stretch: _Stretch, file: IO[bytes]
) -> list[str]:
    texts_left_out = calls_left_out = 0
    async for rows in _batches(connection, stretch.start_seq, stretch.last.seq):
        payloads = [stored_event(row).decoded() for row in rows]
        ids = [[ref.id for ref in e.text_refs(payload)] for payload in payloads]
        public = await _texts(connection, [name for names in ids for name in names])
        contents = await _blobs(connection, [d for payload in payloads for d in _digests(payload)])
        called = [payload.call for payload in payloads if isinstance(payload, e.CallRecorded)]
        calls = await _calls(connection, archive, called)
        texts_left_out += sum(map(len, ids)) - len(public)
        calls_left_out += len(called) - len(calls)
        for row, payload, names in zip(rows, payloads, ids, strict=True):
            enclosed = Enclosed(
                texts={name: public[name] for name in names if name in public},
                blobs={
                    digest: contents[digest] for digest in _digests(payload) if digest in contents
                },
                call=calls.get(payload.call) if isinstance(payload, e.CallRecorded) else None,
            )
            rest = {"hash": row.hash} | {
                name: part for name, part in enclosed.wire().items() if part
            }
            file.write(f"{LINE_START}{row.canonical.decode()},{json.dumps(rest)[1:]}\n".encode())
    left_out = {"text": texts_left_out, "call": calls_left_out}
    return [
        f"Left out as hidden, sealed, private or redacted: {counted(n, noun)}."
        for noun, n in left_out.items()
        if n
    ]


async def _write_histories(
    connection: AsyncConnection, archive: _Archive, stretch: _Stretch, file: IO[bytes]
) -> tuple[int, list[str]]:
    overlapping = histories.c.started_at <= stretch.last.occurred_at
    if stretch.before:
        overlapping &= histories.c.closed_at >= stretch.before.occurred_at
    its_ticks = histories.c.tick.between(stretch.first_tick, stretch.last_tick)
    stored = histories.outerjoin(archives, archives.c.id == histories.c.archive)
    wanted = (
        select(histories, archives.c.name)
        .select_from(stored)
        .where(
            histories.c.workflow_type.in_(bundle.WORKFLOW_TYPES),
            its_ticks | (histories.c.tick.is_(None) & overlapping),
        )
    )
    count, missing = 0, set(range(stretch.first_tick, stretch.last_tick + 1))
    async for row in await connection.stream(
        wanted.order_by(*histories.c["closed_at", "run_id"]).execution_options(yield_per=20)
    ):
        if not (content := row.content or archive.history(row.name, row.run_id)):
            continue
        run = {"workflowId": row.workflow_id, "history": as_json(content)}
        file.write(json.dumps(run, separators=(",", ":")).encode() + b"\n")
        count += 1
        missing.discard(row.tick)
    return count, [f"No history was archived for ticks {_ranges(missing)}."] if missing else []


def _ranges(numbers: Collection[int]) -> str:
    runs = [
        [n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda p: p[1] - p[0])
    ]
    named = [
        f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_RANGES_NAMED]
    ]
    return ", ".join(named) + (" and more" if len(runs) > _RANGES_NAMED else "")


def _digests(payload: e.Payload) -> list[str]:
    if isinstance(payload, e.TickTriaged):
        return [hook.memory for hook in payload.hooks.values() if hook.memory]
    return [payload.hook] if isinstance(payload, e.AgentDefined) and payload.hook else []


async def _texts(connection: AsyncConnection, ids: Sequence[str]) -> dict[str, SharedText]:
    wanted = select(texts).where(
        texts.c.id == any_(literal(ids, ARRAY(Text))), texts.c.visibility == "public"
    )
    return {
        row.id: SharedText(body=row.body, salt=row.salt) for row in await connection.execute(wanted)
    }


async def _calls(
    connection: AsyncConnection, archive: _Archive, ids: Sequence[str]
) -> dict[str, SharedCall]:
    among = may_concern(_SHAREABLE, ids), _SHAREABLE.c.id.in_(ids)
    kept = await connection.execute(select(_SHAREABLE).where(*among))
    archived = await read_archived_calls(connection, archive.folder, ids, archive.damaged)
    # What they quote was public when they moved, and may since have been hidden.
    public = await _texts(connection, list({name for call in archived for name in call.quotes}))
    still = (call for call in archived if call.request and public.keys() >= set(call.quotes))
    return {
        call.id: SharedCall(request=call.request, reply=call.reply, salt=call.salt)
        for call in (*kept, *still)
    }


async def _blobs(connection: AsyncConnection, digests: Sequence[str | None]) -> dict[str, str]:
    rows = await connection.execute(select(blobs).where(blobs.c.digest.in_(set(digests) - {None})))
    decoded = {row.digest: row.content.decode(errors="replace") for row in rows}
    return {digest: text for digest, text in decoded.items() if sha256_hex(text.encode()) == digest}
