"""Tells a model's family from its name. A fine-tune belongs to the family that it came from."""

import re
from typing import Final

# A distillation's name gives its teacher first and its base last, so the bases are listed first.
_PATTERNS: Final = {
    "qwen": r"qwen|qwq",
    "llama": r"(?<!o)llama|hermes",
    "mistral": r"mi[sx]tral|ministral|magistral|codestral|devstral|pixtral",
    "gemini": r"gemini|gemma",
    "gpt": r"gpt|^openai/|^o\d",
    "claude": r"claude",
    "deepseek": r"deepseek",
    "glm": r"glm",
    "kimi": r"kimi",
    "grok": r"grok",
    "granite": r"granite",
    "phi": r"\bphi",
    "olmo": r"olmo",
    "smollm": r"smollm",
    "command": r"\bcommand|\baya\b",
}
_SPECIALISED: Final = re.compile(
    r"guard|embed|rerank|moderat|-ocr|audio|image|vision|-vl\b|search|research|code[rx]|-base\b"
)


def family_of(name: str, otherwise: str) -> str:
    known = (family for family, pattern in _PATTERNS.items() if re.search(pattern, name.lower()))
    return next(known, otherwise.lower())


def is_specialised(name: str) -> bool:
    """Whether it was made for something other than conversation."""
    return bool(_SPECIALISED.search(name.lower()))
