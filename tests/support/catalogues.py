"""Made-up catalogues, in the shapes that OpenRouter and Ollama serve."""

STRUCTURED = ["max_tokens", "response_format", "structured_outputs", "seed", "temperature"]
SEEING = {"input_modalities": ["text", "image"]}


def listed(slug, read, written, **fields):
    pricing = {"prompt": f"{read / 1e6:.10f}", "completion": f"{written / 1e6:.10f}"}
    usual = {"context_length": 128_000, "supported_parameters": STRUCTURED, "created": 1}
    return usual | fields | {"id": slug, "pricing": pricing | fields.get("pricing", {})}


OPENROUTER = [
    listed("anthropic/claude-small", 1, 5, supported_parameters=STRUCTURED[:3]),
    listed("anthropic/claude-huge", 15, 75),
    listed("openai/gpt-new", 0.5, 2, created=9),
    listed("openai/gpt-new-pro", 0.5, 2, created=11),
    listed("openai/gpt-old", 0.6, 2),
    listed("openai/gpt-leaving", 0.6, 2, created=10, expiration_date="2031-01-01"),
    listed(
        "google/gemini-quick",
        0.25,
        1,
        pricing={
            "overrides": [
                {"completion": "0.0000015"},
                {"min_prompt_tokens": 32_000, "completion": "0.00009"},
            ]
        },
    ),
    listed("deepseek/deepseek-deep", 0.05, 0.1, reasoning={"mandatory": True}),
    listed("deepseek/deepseek-distill-qwen", 0.01, 0.01, created=20),
    listed(
        "qwen/qwen-plain",
        0.09,
        0.1,
        hugging_face_id="Qwen/plain",
        architecture=SEEING,
        pricing={"image": "0.01"},
    ),
    listed("qwen/qwen-plain:free", 0, 0, created=30),
    listed("mistralai/mistral-plain", 0.07, 0.2, architecture=SEEING),
    listed("meta-llama/llama-guard", 0.2, 0.2),
    listed("amazon/nova-loose", 0.3, 2.5, supported_parameters=["max_tokens"]),
    listed("openrouter/auto", 0, 0, pricing={"prompt": "-1", "completion": "-1"}),
    {"id": "odd/entry", "pricing": None},
]


def serve_openrouter(provider):
    provider.pages["/v1/key"] = {"data": {"limit": None}}
    provider.pages["/v1/models"] = {"data": OPENROUTER}
    keeping_none = [{"model_id": model["id"], "tag": "maker/fp8"} for model in OPENROUTER]
    provider.pages["/v1/endpoints/zdr"] = {"data": keeping_none}
    for model in OPENROUTER:
        down = model | {"tag": "down", "status": -2, "pricing": listed("", 0.001, 0.001)["pricing"]}
        dear = model | {"tag": "dear", "status": 0, "pricing": listed("", 99, 99)["pricing"]}
        slow = down | {"tag": "maker/flex", "status": 0}
        # It is listed first and costs the same, and keeps what it is sent.
        keeping = model | {"tag": "hoarder", "status": 0}
        endpoints = [down, dear, slow, keeping, model | {"tag": "maker/fp8", "status": 0}]
        provider.pages[f"/v1/models/{model['id']}/endpoints"] = {"data": {"endpoints": endpoints}}


def shown(architecture, billions, capabilities=("completion",), **fields):
    info = {
        "general.architecture": architecture,
        "general.parameter_count": int(billions * 1e9),
        f"{architecture}.context_length": 40_960,
    }
    return {"capabilities": capabilities, "model_info": info} | fields


OLLAMA = {
    "qwen3:8b": shown("qwen3", 8, ["completion", "thinking"], license="Apache License\nVersion 2"),
    "qwen3:4b": shown("qwen3", 4),
    "mistral:latest": shown("llama", 7, parameters='stop "x"\nnum_ctx      16384'),
    "tiny:latest": shown("gemma3", 1, license="Terms of use"),
    "vectors:latest": shown("bert", 0.1, ["embedding"]),
}


def serve_ollama(provider):
    cloud = {"name": "giant:cloud", "remote_host": "https://cloud.example"}
    provider.pages["/api/tags"] = {"models": [*({"name": name} for name in OLLAMA), cloud]}
    provider.pages["/api/show"] = lambda body: OLLAMA[body["model"]]
