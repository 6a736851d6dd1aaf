"""Reads a bundle as a stream, and checks each part against the chain as it comes."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from pydantic import TypeAdapter

from contract import bundle
from contract.bundle import Enclosed, Manifest
from contract.chain import Event, call_digest, chain_hash, sha256_hex, text_digest
from contract.errors import Conflict, InvalidRequest
from contract.events import CallRecorded, Payload, text_refs
from contract.research import ForkCall
from mind.saved_state import SavedState
from substrate.zips import reading_zip

# Each line of the log starts so, and the event's own canonical bytes follow.
LINE_START: Final = '{"event":'
STATE: Final = TypeAdapter(SavedState)
_LINE_MAX_BYTES: Final = 200_000_000
# A small file must not unpack into a line that fills the memory once it is parsed.
_ALWAYS_READ_BYTES: Final = 4_000_000
_LINE_MAX_TIMES_THE_FILE: Final = 100
# Real bundles unpack to about ten times their size.
_PART_MAX_TIMES_THE_FILE: Final = 200
# What the rules raise when an event names something that is not there, or holds an absurd number.
MISFITS: Final = (LookupError, ValueError, TypeError, ArithmeticError, StopIteration)
_DECODER: Final = json.JSONDecoder()
_NOTHING: Final = Enclosed()


class Damaged(InvalidRequest):
    def __init__(self, cause: str) -> None:
        super().__init__(cause, "The bundle was changed or cut short. Export it again.")


@dataclass(frozen=True)
class Entry:
    event: Event
    payload: Payload
    enclosed: Enclosed


class Bundle:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not zipfile.is_zipfile(path):
            raise InvalidRequest(
                f"{path} is not a bundle.", "Name a file that `human42 export` wrote."
            )
        with self._reading(bundle.MANIFEST):
            (line,) = self._lines(bundle.MANIFEST)
            if json.loads(line)["version"] > bundle.BUNDLE_VERSION:
                raise Conflict(
                    f"{path} was written by a newer Human42.", "Upgrade Human42 to open it."
                )
            self.manifest = Manifest.model_validate_json(line)

    def start(self) -> tuple[SavedState, Enclosed]:
        with self._reading(bundle.START):
            (line,) = self._lines(bundle.START)
            parts = json.loads(line)
            start = STATE.validate_python(parts.pop("state")), Enclosed.model_validate(parts)
        if self.manifest.start_seq:
            sound = sha256_hex(line) == self.manifest.start_digest
        else:
            sound = start == (SavedState(), _NOTHING)
        if not sound:
            raise Damaged(f"{bundle.START} in {self.path} is not the state that was exported.")
        return start

    def entries(self) -> Iterator[Entry]:
        seq, head = self.manifest.start_seq, self.manifest.start_hash
        with self._reading(bundle.LOG):
            for line in map(bytes.decode, self._lines(bundle.LOG)):
                stored, end = _DECODER.raw_decode(line, len(LINE_START))
                rest = json.loads("{" + line[end + 1 :])
                seq = seq + 1
                head = chain_hash(head, line[len(LINE_START) : end].encode())
                if (stored["seq"], rest.pop("hash")) != (seq, head):
                    raise Damaged(f"Event {seq} is missing, or does not match its hash.")
                event = Event(**stored, hash=head)
                entry = Entry(
                    event, event.decoded(), Enclosed.model_validate(rest) if rest else _NOTHING
                )
                if rest:
                    _check_enclosed(entry)
                yield entry
        if (seq, head) != (self.manifest.end_seq, self.manifest.end_hash):
            raise Damaged(
                f"The log ends at event {seq}, and should end at {self.manifest.end_seq}."
            )

    def histories(self) -> Iterator[tuple[str, dict[str, Any]]]:
        count = 0
        with self._reading(bundle.HISTORIES):
            for run in map(json.loads, self._lines(bundle.HISTORIES)):
                count += 1
                yield run["workflowId"], run["history"]
        if count != self.manifest.histories:
            raise Damaged(
                f"{bundle.HISTORIES} holds {count} runs, and should hold {self.manifest.histories}."
            )

    def fork_calls(self) -> list[ForkCall]:
        """What the forks that were kept in it had to ask. The chain does not cover these."""
        with self._reading(bundle.FORK_CALLS), reading_zip(self.path) as archive:
            kept = bundle.FORK_CALLS in archive.namelist()
            lines = self._lines(bundle.FORK_CALLS) if kept else ()
            return [ForkCall.model_validate_json(line) for line in lines]

    @contextmanager
    def following(self) -> Iterator[None]:
        """For whoever acts on its events. Anyone can make a sound chain of senseless ones."""
        try:
            yield
        except MISFITS:
            raise Damaged(f"An event in {self.path} does not fit what came before.") from None

    def _lines(self, name: str) -> Iterator[bytes]:
        size = self.path.stat().st_size
        likely = max(_LINE_MAX_TIMES_THE_FILE * size, _ALWAYS_READ_BYTES)
        with reading_zip(self.path) as archive, archive.open(name) as file:
            # The library reads no further than the size that is stated.
            stated = archive.getinfo(name).file_size
            if stated > max(_PART_MAX_TIMES_THE_FILE * size, _ALWAYS_READ_BYTES):
                raise Damaged(
                    f"{name} in {self.path} unpacks to over {_PART_MAX_TIMES_THE_FILE} times "
                    "the bundle's size."
                )
            while line := file.readline(min(likely, _LINE_MAX_BYTES)):
                yield line

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, LookupError, TypeError, ValueError, RecursionError):
            raise Damaged(f"{name} in {self.path} is missing or cannot be read.") from None


def _check_enclosed(entry: Entry) -> None:
    payload, enclosed = entry.payload, entry.enclosed
    named = {ref.id: ref.digest for ref in text_refs(payload)} if enclosed.texts else {}
    sound = [
        text_digest(text.salt, text.body) == named.get(name)
        for name, text in enclosed.texts.items()
    ]
    sound += [sha256_hex(content.encode()) == digest for digest, content in enclosed.blobs.items()]
    if call := enclosed.call:
        digest = call_digest(call.salt, call.request, call.reply)
        sound.append(isinstance(payload, CallRecorded) and payload.digest == digest)
    if not all(sound):
        raise Damaged(f"What is enclosed with event {entry.event.seq} does not match its digest.")
