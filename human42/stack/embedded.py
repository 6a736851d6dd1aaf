"""The embedded models: chosen for the machine, converted once for all worlds, and served."""

import asyncio
import hashlib
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Final

import httpx2
import psutil
import rattler

from contract.errors import Unavailable
from contract.figures import size
from contract.text import Untrusted
from human42.stack import llama_server
from human42.stack.address import Address
from human42.stack.cache import fill_once, require_space
from human42.stack.programs import LLAMA_CUDA, fetch_program
from human42.stack.progress import Progress
from human42.stack.supervisor import (
    PYTHON_MODULE,
    START_TIMEOUT_SECONDS,
    Service,
    Supervisor,
    child_environment,
)
from human42.stack.weights import CHAT_WEIGHTS, ENCODER_WEIGHTS
from prompts.render import render
from substrate.settings.editing import save_config, with_setting
from substrate.settings.folders import Folders, is_filled
from substrate.settings.loading import read_config
from substrate.settings.models import Embedded
from substrate.settings.schema import Settings

_SMALLER_MODEL: Final = "smollm2-1.7b"
# For the default model, its cache of prompts and the rest of the world.
_DEFAULT_NEEDS_BYTES: Final = 4 * 10**9
# Raised whenever `conversion` would write another file.
_CONVERSION_VERSION: Final = 1
# At its peak a conversion holds the download and the result twice over.
_PEAK_DISK_FACTOR: Final = 1.7
_CONVERTED: Final = "model.gguf"
_NAME: Final = "models"


def chat_model_folder(embedded: Embedded, cache: Path) -> Path:
    recipe = f"{CHAT_WEIGHTS[embedded.model].revision} gguf {_CONVERSION_VERSION}"
    return cache / "models" / f"{embedded.model}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"


def sized_for_machine(settings: Settings, folders: Folders, progress: Progress) -> Settings:
    """Takes the smaller model if memory is short. It is written down, as free memory varies."""
    embedded, free_bytes = settings.embedded, psutil.virtual_memory().available
    if (
        not settings.uses_embedded_models
        or "model" in embedded.model_fields_set
        or free_bytes >= _DEFAULT_NEEDS_BYTES
        or is_filled(chat_model_folder(embedded, folders.cache))
    ):
        return settings
    config = with_setting(read_config(folders.config), "embedded", "model", _SMALLER_MODEL)
    save_config(folders.config, config)
    progress.note(
        f"{embedded.model} needs {size(_DEFAULT_NEEDS_BYTES)} of memory, and {size(free_bytes)} is "
        f"free. This world will use {_SMALLER_MODEL}, which is right too seldom to name a "
        "decision's winner, and only ranks the options. "
        f"To change that, edit model under [embedded] in {folders.config}."
    )
    smaller = embedded.model_copy(update={"model": _SMALLER_MODEL})
    return settings.model_copy(update={"embedded": smaller})


async def fetch_encoder(embedded: Embedded, folders: Folders, progress: Progress) -> None:
    folder = folders.encoder
    await fill_once(
        folder, lambda: ENCODER_WEIGHTS.fetch(embedded.hub_url, folder, progress), progress
    )


async def fetch_chat_model(embedded: Embedded, cache: Path, progress: Progress) -> Path:
    """Returns its GGUF file."""
    folder = chat_model_folder(embedded, cache)
    weights, source = CHAT_WEIGHTS[embedded.model], folder / "download"

    async def fill() -> None:
        have_bytes = sum(path.stat().st_size for path in source.glob("*"))
        require_space(folder, int(weights.size_bytes * _PEAK_DISK_FACTOR) - have_bytes)
        await weights.fetch(embedded.hub_url, source, progress)
        with progress.working("Converting the model for this machine, which takes a few minutes"):
            await _convert(source, folder / _CONVERTED)

    await fill_once(folder, fill, progress)
    shutil.rmtree(source, ignore_errors=True)
    return folder / _CONVERTED


async def start_models(
    embedded: Embedded, folders: Folders, supervisor: Supervisor, progress: Progress
) -> None:
    await fetch_encoder(embedded, folders, progress)
    weights = await fetch_chat_model(embedded, folders.cache, progress)
    programs = await _gpu_programs(folders.cache, progress)
    command = llama_server.command(weights, embedded.port, embedded.context_tokens, programs)
    await supervisor.start(Service(_NAME, command, folders.run / _NAME))
    await supervisor.until(lambda: _has_loaded(embedded), "The model server")


@asynccontextmanager
async def fetching_encoder(
    settings: Settings, folders: Folders, progress: Progress
) -> AsyncIterator[None]:
    """A world on other models can think without it, and fetches it meanwhile."""

    async def fetch() -> None:
        try:
            await fetch_encoder(settings.embedded, folders, progress)
        except Unavailable as error:
            progress.note(f"Until the next start, memory matches words alone. {error.cause}")

    fetching = asyncio.create_task(fetch())
    try:
        yield
    finally:
        fetching.cancel()


async def preload_examples(address: Address) -> None:
    """Has the server read the examples that every thought meets, while a first one is typed."""
    if address.embedded_port is None:
        return
    url = f"{Embedded(port=address.embedded_port).url}/v1/chat/completions"
    # If the server is restarting, the first thought waits for them instead.
    with suppress(httpx2.HTTPError):
        async with httpx2.AsyncClient(trust_env=False, timeout=START_TIMEOUT_SECONDS) as client:
            for framing in ("small/moderation", "small/restatement", "small/form"):
                # With nobody's words and no reply, this is no model call.
                messages = render(framing, thought=Untrusted(""), question=Untrusted(""))
                await client.post(url, json={"messages": messages, "max_tokens": 0})


async def _gpu_programs(cache: Path, progress: Progress) -> Path | None:
    has_cuda = any(
        package.into_generic().name.normalized == "__cuda"
        for package in rattler.VirtualPackage.detect()
    )
    if not has_cuda or sys.platform != "linux":
        return None
    try:
        return await fetch_program(LLAMA_CUDA, cache, progress)
    except Unavailable as error:
        progress.note(f"Until the next start, the model runs on the CPU. {error.cause}")
        return None


async def _has_loaded(embedded: Embedded) -> bool:
    with suppress(httpx2.HTTPError):
        async with httpx2.AsyncClient(trust_env=False) as client:
            return (await client.get(f"{embedded.url}/health")).is_success
    return False


async def _convert(source: Path, target: Path) -> None:
    """In a process of its own, which Ctrl-C can stop and which gives its memory back."""
    process = await asyncio.create_subprocess_exec(
        *(*PYTHON_MODULE, "human42.stack.conversion", source, target),
        # Its working copy is as large as the result, and /tmp may be held in memory.
        env=child_environment({"TMPDIR": str(source)}),
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        _, errors = await process.communicate()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        said = "".join(errors.decode(errors="replace").strip().splitlines()[-1:])[-300:]
        raise Unavailable(
            f"The model could not be converted: {said or 'the system stopped it'}.",
            "Check the free disk and memory, then run the command again. The download is kept.",
            commands=["up"],
        )
