"""Changes an input a little: as a tree where it is JSON, and otherwise as text or as bytes."""

import json
from contextlib import suppress

INPUT_MAX_BYTES = 200_000
_VALUES = (
    *(None, True, False, 0, -1, 1, 2, 0.5, 2**31, 2**63, -(10**30), 10**400, 1e308, -1e308),
    *(float("nan"), float("inf"), "", " ", "0", "\0", "\ud800", "é", "../escaped", "a" * 300),
    *([], {}, [[]], [None], [{}], [""], {"": ""}, "0001-01-01T00:00:00+23:00"),
    *("9999-12-31T23:59:59-23:00", "2031-01-01T00:00:00"),
)
# What no encoder would write.
_RAW = ("[" * 400 + "]" * 400, "[" * 5000 + "]" * 5000, "9" * 5000, "1e999999999", "1e-999999")
_PIECES = (
    *"\0\r\n\t \"'\\{}[]()<>,:.;#&*!|%@`-+=/_$",
    *("\x1b", "\x85", "\u2028", "\ufeff", "\u202e", "\u0663", "\u00b2", "İ", "ß", "😀", "\r\n"),
    *("\\ud800", "\\u0000", "\\U00110000", "\\UFFFFFFFF", "\\x", "../", "--", "9" * 30, "-1"),
    *("<think>", "</think>", "```json\n", '{"', "---\n", "&a ", "*a", "!!", "? ", "%YAML 1.1\n"),
    *("please ", "export ", "import ", "/*", "//", "@@ -1 +1 @@\n", "+++ b/", "lambda:", "not "),
)
_PLACEHOLDER = "raw value goes here"


def mutated(content, chance):
    for _ in range(chance.choice((1, 1, 1, 2, 4))):
        content = _once(content, chance)[:INPUT_MAX_BYTES]
    return content


def _once(content, chance):
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return _as_bytes(content, chance)
    if chance.random() < 0.05:
        return _as_bytes(content, chance)
    return _as_text(text, chance).encode(errors="backslashreplace")


def _as_text(text, chance):
    if text.startswith(("{", "[")) and chance.random() < 0.85:
        with suppress(ValueError, RecursionError):
            changed = json.dumps(_as_tree(json.loads(text), chance))
            return changed.replace(f'"{_PLACEHOLDER}"', chance.choice(_RAW))
    lines, start = text.splitlines(keepends=True) or [""], chance.randint(0, len(text))
    end = start + chance.choice((0, 1, 1, 2, 5, 20))
    match chance.randrange(8):
        case 0:
            return text[:start] + chance.choice(("", text[end:], text[end:]))
        case 1:
            lines.insert(chance.randint(0, len(lines)), chance.choice(lines))
        case 2:
            del lines[chance.randrange(len(lines))]
        case 3:
            # Long runs show a pattern or a loop that takes more than linear time.
            piece = chance.choice((text[start:end] or " ", chance.choice(_PIECES)))
            length = chance.choice((10, 300, 1500, 7000, 15_000, 60_000))
            return text[:start] + piece * (length // len(piece)) + text[end:]
        case 4:
            line = chance.randrange(len(lines))
            if found := [mark for mark in (" = ", ": ") if mark in lines[line]]:
                value = chance.choice((json.dumps(chance.choice(_VALUES)), chance.choice(_RAW)))
                lines[line] = f"{lines[line].partition(found[0])[0]}{found[0]}{value}\n"
        case _:
            return text[:start] + chance.choice(_PIECES) + text[chance.choice((start, end)) :]
    return "".join(lines)


def _as_tree(tree, chance):
    root = [tree]
    places = list(_places(root))
    holder, key = chance.choice(places)
    value, (other_holder, other_key) = holder[key], chance.choice(places)
    other = json.loads(json.dumps(other_holder[other_key]))
    match chance.randrange(10):
        case 0 | 1 | 2 | 3 if isinstance(value, str):
            holder[key] = _as_text(value, chance)
        case 0 | 1 if isinstance(value, int):
            holder[key] += chance.choice((-1000, -1, 1, 1000))
        case 0 | 1 if isinstance(value, list):
            holder[key] = value * chance.choice((2, 3, 40))
        case 4 if holder is not root:
            del holder[key]
        case 5:
            holder[key] = other
        case 6 if isinstance(holder, dict):
            holder[chance.choice((_as_text(key, chance), str(other_key)))] = holder.pop(key)
        case _:
            holder[key] = chance.choice((*_VALUES, *[_PLACEHOLDER] * 4))
    return root[0]


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def _as_bytes(content, chance):
    start = chance.randint(0, len(content))
    new = chance.choice(
        (b"\0", b"\1", b"\x0c", b"\x0e", b"\xff", b"\xff" * 4, b"\x7f\xff\xff\xff", b"\0" * 4)
        if chance.random() < 0.5
        else (chance.randbytes(1),)
    )
    # Most keep the length, since offsets in the format depend on it.
    end = start + (len(new) if chance.random() < 0.9 else chance.choice((0, 9, len(content))))
    return content[:start] + new + content[end:]
