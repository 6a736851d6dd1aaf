"""What can be told of a renderer without running it."""

import re
from collections.abc import Iterator
from typing import Final

from substrate.git.trees import Tree
from substrate.renderer.files import ENTRY, renderer_files

RENDERER_MAX_FILES: Final = 60
RENDERER_MAX_BYTES: Final = 400_000

_IMPORT: Final = re.compile(
    r"""^(?:import|export) (?:\w+, ?)?(?:(?:\{([^{}]*)\}|\*(?: as \w+)?|\w+) ?from ?)?"""
    r"""["']([^"'\n]*)["']""",
    re.MULTILINE,
)
# It could run a visitor's or an agent's words as a module.
_DYNAMIC_IMPORT: Final = re.compile(r"\bimport[\s\ufeff]*(\(|/[*/]|<!--|-->)")
_NAME: Final = r"[\w$]+"


def renderer_problems(tree: Tree) -> list[str]:
    own = renderer_files(tree)
    if len(own) > RENDERER_MAX_FILES or sum(map(len, own.values())) > RENDERER_MAX_BYTES:
        return [
            f"The renderer holds at most {RENDERER_MAX_FILES} files "
            f"and {RENDERER_MAX_BYTES:,} bytes."
        ]
    if binary := [path for path, content in own.items() if not _is_text(content)]:
        return [f"{path} must be UTF-8 text." for path in binary]
    modules = {path: content.decode() for path, content in own.items() if path.endswith(".js")}
    if not _may_export(modules.get(ENTRY, ""), "start"):
        return [f"{ENTRY} must export start."]
    return [line for path in modules for line in _broken_imports(path, modules)]


def _is_text(content: bytes) -> bool:
    try:
        return "\0" not in content.decode()
    except UnicodeDecodeError:
        return False


def _broken_imports(path: str, modules: dict[str, str]) -> Iterator[str]:
    if _DYNAMIC_IMPORT.search(modules[path]):
        yield f"{path} calls import(). Only import statements are allowed."
    for names, address in _IMPORT.findall(modules[path]):
        target = f"observatory/{address[2:]}"
        if not address.startswith("./") or target not in modules:
            yield f"{path} imports {address[:60]!a}, which is not one of the renderer's modules."
            continue
        for name in re.findall(rf"(?:^|,)\s*({_NAME})", names):
            if not _may_export(modules[target], name):
                yield f"{path} imports {name[:60]!a}, which {target} does not export."


def _may_export(source: str, name: str) -> bool:
    """Errs toward yes, since only a browser reads JavaScript exactly."""
    declared = rf"(?:async\s+)?(?:function\W+|class\s+|const\s+|let\s+|var\s+)?({_NAME})"
    if name in re.findall(rf"\bexport\s+{declared}", source):
        return True
    lists = re.findall(r"\bexport\s*(?:const|let|var)?\s*[{\[]([^{}\[\]]*)", source)
    lists += re.findall(r"\bexport\s+(?:const|let|var)\s[^\n,]*,(.*)", source)
    return name in re.findall(_NAME, " ".join(lists)) or "export * from" in source
