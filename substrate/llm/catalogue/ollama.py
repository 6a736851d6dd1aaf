"""The models that an Ollama server has pulled."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Final

from pydantic import BaseModel

from contract.errors import InvalidRequest
from contract.vocabulary import Capability
from substrate.llm.catalogue.families import family_of, is_specialised
from substrate.llm.catalogue.reading import fetch
from substrate.llm.catalogue.staffing import named
from substrate.settings.models import OLLAMA_PORT, Model, Provider

USUAL_URL: Final = f"http://127.0.0.1:{OLLAMA_PORT}/v1"
_REMEDY: Final = "Start it with `ollama serve`, or give its address with --url."
# Its /v1 route cannot ask for more than the Modelfile gives, and it cuts a longer prompt silently.
_DEFAULT_CONTEXT_TOKENS: Final = 4096
# Below this a model votes at chance when it is asked for a number.
_SMALL_PARAMETERS: Final = 3 * 10**9
_LICENCES: Final = {"apache-2.0": r"Apache License", "mit": r"\bMIT License"}


class _Tag(BaseModel):
    name: str
    remote_host: str | None = None


class _Tags(BaseModel):
    models: list[_Tag]


class _Shown(BaseModel):
    capabilities: list[str] = ["completion"]
    parameters: str = ""
    license: str = ""
    model_info: dict[str, Any] = {}

    @property
    def size(self) -> int:
        return int(self.model_info.get("general.parameter_count") or 0)


async def offers(provider: Provider, wanted: Sequence[str]) -> list[Model]:
    """Largest first."""
    if not (pulled := await _chat_models(provider.base_url, wanted)):
        raise InvalidRequest(
            f"The Ollama at {provider.base_url.removesuffix('/v1')} has no chat model.",
            "Pull one, as with `ollama pull qwen3:8b`.",
        )
    return [_model(name, shown, provider) for name, shown in pulled.items()]


async def larger_than(parameters: int, base_url: str) -> list[str]:
    pulled = await _chat_models(base_url, ())
    return [name for name, shown in pulled.items() if shown.size > parameters]


async def _chat_models(base_url: str, wanted: Sequence[str]) -> dict[str, _Shown]:
    """Cloud models are left out: they are not free, and they leave the machine."""
    root = base_url.removesuffix("/v1")
    tags = (await fetch(f"{root}/api/tags", _Tags, _REMEDY)).models
    local = [tag.name for tag in tags if not tag.remote_host]
    tagged = [name if ":" in name else f"{name}:latest" for name in wanted]
    names = named(tagged, local) or [name for name in local if not is_specialised(name)]
    shown = {n: await fetch(f"{root}/api/show", _Shown, _REMEDY, {"model": n}) for n in names}
    chatty = [name for name in shown if "completion" in shown[name].capabilities]
    return {name: shown[name] for name in sorted(chatty, key=lambda name: -shown[name].size)}


def _model(name: str, shown: _Shown, provider: Provider) -> Model:
    architecture = str(shown.model_info.get("general.architecture") or name.partition(":")[0])
    trained = int(shown.model_info.get(f"{architecture}.context_length") or _DEFAULT_CONTEXT_TOKENS)
    given = re.search(r"^num_ctx\s+(\d+)", shown.parameters, re.MULTILINE)
    capabilities: list[Capability] = []
    if "thinking" in shown.capabilities:
        capabilities.append("always_reasoning" if architecture == "gptoss" else "reasoning")
    elif 0 < shown.size < _SMALL_PARAMETERS:
        capabilities.append("logprobs")
    if "vision" in shown.capabilities:
        capabilities.append("vision")
    licence = next((n for n, words in _LICENCES.items() if re.search(words, shown.license)), None)
    return Model(
        id=name,
        provider=provider.name,
        family=family_of(name, family_of(architecture, architecture)),
        roles=("agent",),
        input_usd_per_mtok=Decimal(0),
        output_usd_per_mtok=Decimal(0),
        context_tokens=max(min(int(given[1]) if given else _DEFAULT_CONTEXT_TOKENS, trained), 1024),
        licence=licence,
        licence_class="restricted" if shown.license and not licence else None,
        capabilities=tuple(capabilities),
    )
