"""Bundles and snapshots. One part of a recorded one is replaced, and its hashes are made good."""

import asyncio
import io
import json
import shutil
import tempfile
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import rfc8785

from api.recording.playback import Playback
from contract import bundle
from contract.chain import chain_hash, sha256_hex
from domains.operations.snapshots.manifest import MANIFEST
from domains.operations.snapshots.restoring import check_snapshot, restore_into
from domains.research.bundle.reading import LINE_START, Bundle
from human42.research.replay import _parsed, replay_log
from substrate.db.database import Database
from substrate.settings.folders import Folders
from tests.fuzzing.typed import FIXTURES
from tests.support.store import empty_database, postgres_server

_SNAPSHOT = FIXTURES / "v1" / "snapshot"


def _members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return file.getvalue()


def bundle_parts():
    """The recorded bundle up to the end of its first tick, with each event a part of its own."""
    members = _members(FIXTURES / "v1" / "bundle.zip")
    history = min(members[bundle.HISTORIES].splitlines(), key=len)
    manifest = json.loads(members[bundle.MANIFEST]) | {"histories": 1, "endHash": "HEAD"}
    parts = {bundle.START: members[bundle.START], bundle.HISTORIES: history}
    parts[bundle.FORK_CALLS] = b'{"model": "a/b", "request": "{}", "reply": "{}"}'
    for line in map(json.loads, members[bundle.LOG].splitlines()):
        event, _ = line.pop("event"), line.pop("hash")
        parts[f"event {event['seq']} {event['type']}"] = json.dumps(event).encode()
        if line:
            parts[f"enclosed {event['seq']} {event['type']}"] = json.dumps(line).encode()
        if event["type"] == "tick.completed":
            break
    return parts | {bundle.MANIFEST: json.dumps(manifest | {"endSeq": event["seq"]}).encode()}


def chained(parts):
    head, lines = "", []
    for name, event in parts.items():
        if name.startswith("event "):
            head = chain_hash(head, event)
            enclosed = parts.get(name.replace("event", "enclosed", 1))
            rest = b"," + enclosed[1:] if enclosed else b"}"
            lines.append(
                b'%s%s,"hash":"%s"%s\n' % (LINE_START.encode(), event, head.encode(), rest)
            )
    files = {name: content for name, content in parts.items() if " " not in name}
    manifest = parts[bundle.MANIFEST].replace(b"HEAD", head.encode())
    return files | {bundle.LOG: b"".join(lines), bundle.MANIFEST: manifest}


def _open_bundle(folder, content):
    (path := folder / "bundle.zip").write_bytes(content)
    opened = Bundle(path)
    opened.fork_calls(), list(_parsed(opened))
    # As the commands do, it goes on only with one that replays.
    replay_log(opened)
    Playback(opened)
    return True


@contextmanager
def bundles(folder):
    parts = bundle_parts()
    one_of_each = {tuple(name.split()[::2]): name for name in parts}
    yield (
        lambda part, content: _open_bundle(folder, zipped(chained(parts | {part: content}))),
        [(name, parts[name]) for name in one_of_each.values()],
    )


@contextmanager
def bundle_zips(folder):
    """The container itself, around the least that a bundle can hold."""
    parts = bundle_parts()
    least = {name: parts[name] for name in parts if " " not in name or name.startswith("event 1 ")}
    manifest = json.loads(parts[bundle.MANIFEST]) | {"endSeq": 1, "histories": 0}
    least |= {bundle.MANIFEST: json.dumps(manifest).encode(), bundle.HISTORIES: b""}
    yield (
        lambda part, content: _open_bundle(folder, content),
        [
            ("zip", zipped(chained(least), way))
            for way in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        ],
    )


def _sealed(manifest):
    with suppress(ValueError, TypeError, RecursionError):
        body = json.loads(manifest)
        return json.dumps(body | {"sha256": sha256_hex(rfc8785.dumps(body))}).encode()
    return manifest


def _recorded_manifest():
    manifest = json.loads((_SNAPSHOT / MANIFEST).read_text())
    del manifest["sha256"]
    return manifest


@contextmanager
def manifests(folder):
    source = shutil.copytree(_SNAPSHOT, folder / "snapshot")

    def read(part, content):
        (source / MANIFEST).write_bytes(_sealed(content))
        until = 440 if part == "until" else None
        return bool(check_snapshot(source, Folders(folder, folder), until, [source]))

    yield read, [(part, json.dumps(_recorded_manifest())) for part in ("latest", "until")]


def snapshot_parts():
    """Of the recorded snapshot's last segment, with the roster that only its base holds."""
    base, *_, segment = _recorded_manifest()["chains"][-1]["pieces"]
    held = _members(_SNAPSHOT / base["name"])
    parts = _members(_SNAPSHOT / segment["name"])
    parts |= {name: held[name] for name in ("roster.bundle", "config.toml")}
    manifest = json.dumps(_recorded_manifest()).encode()
    return parts | {"zip": zipped(parts, zipfile.ZIP_DEFLATED), MANIFEST: manifest}


async def restore_changed(url, folder, part, content):
    """A whole restore into an empty database, which is then rolled back."""
    parts = snapshot_parts() | {part: content}
    manifest, whole = parts.pop(MANIFEST), parts.pop("zip")
    piece = whole if part == "zip" else zipped(parts)
    segment = _recorded_manifest()["chains"][-1]["pieces"][-1]
    with tempfile.TemporaryDirectory(dir=folder) as home:
        source = shutil.copytree(_SNAPSHOT, Path(home, "snapshot"))
        (source / segment["name"]).write_bytes(piece)
        manifest = manifest.replace(segment["sha256"].encode(), sha256_hex(piece).encode())
        (source / MANIFEST).write_bytes(_sealed(manifest))
        checked = check_snapshot(source, folders := Folders(Path(home), folder))
        async with Database(url) as database, database.transaction() as connection:
            await restore_into(connection, folders, checked, thorough=True)
            await connection.rollback()
    return True


@contextmanager
def snapshots(folder):
    parts = snapshot_parts()
    names = [MANIFEST, "zip", "tables.json", "roster.bundle", "config.toml", "keys/seats.json"]
    names += [f"rows/{each}.pgcopy" for each in ("events", "seats", "texts")]
    (server := folder / "server").mkdir()
    with postgres_server(server) as server_url:
        url = asyncio.run(empty_database(server_url))
        yield (
            lambda part, content: asyncio.run(restore_changed(url, folder, part, content)),
            [(name, parts[name]) for name in names],
        )
