"""Runs llama.cpp's server for the embedded chat model.

The wheel serves on the CPU, and on a Mac's GPU. An NVIDIA GPU needs conda-forge's program.
"""

import sys
import threading
from pathlib import Path
from typing import Final

import psutil

from human42.stack.ports import LOOPBACK
from human42.stack.supervisor import PYTHON_MODULE

# Holds the prompts that were read before, so that a shared beginning is read only once.
_PROMPT_CACHE_MIB: Final = 512


def command(weights: Path, port: int, context_tokens: int, programs: Path | None) -> list[str]:
    """`programs` is the `bin` folder of conda-forge's build, if that is to be used."""
    if programs is None:
        return [*PYTHON_MODULE, __name__, str(weights), str(port), str(context_tokens)]
    options = {
        "--model": weights,
        "--host": LOOPBACK,
        "--port": port,
        "--ctx-size": context_tokens,
        "--parallel": 1,
        "--cache-ram": _PROMPT_CACHE_MIB,
        "--slot-prompt-similarity": 0,
    }
    words = [str(word) for option in options.items() for word in option]
    return [str(programs / "llama-server"), *words, "--jinja", "--no-webui", "--no-slots"]


def _serve(weights: str, port: str, context_tokens: str) -> None:
    # Imported here, so that only this process loads the runtime.
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = weights
    params.hostnames, params.port = [LOOPBACK], int(port)
    params.n_ctx, params.n_parallel = int(context_tokens), 1
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    # Sends every request through that cache. By default a prompt is lost to any that resembles it.
    params.slot_prompt_similarity = 0
    # The weights are rearranged for the CPU, so a mapped file would only double the memory.
    params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    params.ui = params.endpoint_slots = False
    # By default any page in the owner's browser could read its replies.
    params.cors_origins = "localhost"
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _cores()
    server = xllamacpp.Server(params)
    print(f"Listening at {server.listening_address}", flush=True)
    threading.Event().wait()


def _cores() -> int:
    """More threads than real cores that this process may use only make it slower."""
    real, process = psutil.cpu_count(logical=False) or 1, psutil.Process()
    return min(real, len(process.cpu_affinity())) if sys.platform == "linux" else real


if __name__ == "__main__":
    _serve(*sys.argv[1:])
