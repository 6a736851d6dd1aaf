"""Text written by a visitor, an agent or a model, and the only ways to show it."""

import json
import re
from dataclasses import dataclass
from typing import Any, NoReturn

from markupsafe import Markup
from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema

# Control codes, direction overrides, invisible tag characters and halves of surrogate pairs.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
_UNSEEN = re.compile(f"{_UNSAFE.pattern}|[\u2028\u2029]")
# Model servers read <|im_end|> and [INST] as structure even in the middle of a message.
_CHAT_MARKUP = re.compile(r"[<>]|\[(?=/?[A-Z_]+\])")
_SENTENCE_END = re.compile(r"[.!?…。][\"'”’)]?(?=\s|$)")
_LONGEST_WORD_CHARS = 20


@dataclass(frozen=True, slots=True, repr=False)
class Untrusted:
    """Refuses to format as a string, so that it cannot slip unquoted into a prompt or a log."""

    unquoted: str

    def __str__(self) -> NoReturn:
        raise TypeError("untrusted text must go through a quoting function")

    def __repr__(self) -> str:
        return f"<untrusted text, {len(self.unquoted)} characters>"

    def __bool__(self) -> bool:
        return bool(self.unquoted)

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        from_text = core_schema.no_info_after_validator_function(cls, core_schema.str_schema())
        return core_schema.json_or_python_schema(
            json_schema=from_text,
            python_schema=core_schema.union_schema(
                [core_schema.is_instance_schema(cls), from_text]
            ),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda text: text.unquoted,
                return_schema=core_schema.str_schema(),
                when_used="json",
            ),
        )


def printable(text: str) -> str:
    """The text without anything that could steer a terminal or upset the database."""
    return _UNSAFE.sub("", text)


def spelled_out(code: str) -> str:
    """Names each character that a page or a terminal would drop, or take for a line's end."""
    return _UNSEEN.sub(lambda match: f"<U+{ord(match[0]):04X}>", code.replace("\r\n", "\n"))


def cleaned(text: str) -> Untrusted:
    return Untrusted(printable("\n".join(text.splitlines())).strip())


def typed_id(typed: str) -> str:
    """An id as it is stored, whatever its letter case and the spaces around it."""
    return printable(typed).strip().lower()


def shortened(text: Untrusted, limit_chars: int) -> Untrusted:
    """Cut by length, and marked. A first sentence alone can say the opposite of the whole."""
    if len(text.unquoted) <= limit_chars:
        return text
    head = text.unquoted[:limit_chars]
    whole_words = head.rpartition(" ")[0]
    kept = whole_words if len(whole_words) >= limit_chars - _LONGEST_WORD_CHARS else ""
    return Untrusted((kept or head[:-1]).rstrip() + "…")


def whole_sentences(cut_off: Untrusted) -> Untrusted:
    ends = [match.end() for match in _SENTENCE_END.finditer(cut_off.unquoted)]
    return Untrusted(cut_off.unquoted[: ends[-1]] if ends else cut_off.unquoted.rstrip() + "…")


def quote_for_prompt(text: Untrusted, *, lines: bool = False) -> str:
    """A JSON string on one line, which nothing inside it can close. `lines` are kept as escapes."""
    kept = cleaned(text.unquoted).unquoted if lines else _one_line(text)
    return _without_markup(json.dumps(kept, ensure_ascii=False))


def quote_code_for_prompt(code: Untrusted) -> str:
    """A JSON string that decodes to exactly the code, so that a model can copy from it."""
    return _without_markup(json.dumps(code.unquoted))


def quote_as_own_turn(text: Untrusted) -> str:
    """For a model's own words, given back to it as a whole message, which nothing in them can end.

    They are otherwise left as they were, so that the server need not read them again.
    """
    return _without_markup(cleaned(text.unquoted).unquoted)


def quote_for_terminal(text: Untrusted) -> str:
    """One line between curly quotes, which the text itself never holds."""
    return "“" + re.sub("[“”]", '"', _one_line(text)) + "”"


def quote_for_page(text: Untrusted) -> Markup:
    """As for a terminal, escaped, and kept from turning the direction of what stands around it."""
    return Markup("“<bdi>{}</bdi>”").format(quote_for_terminal(text)[1:-1])


def quote_lines_for_page(text: Untrusted) -> Markup:
    """For code, which keeps its lines."""
    return Markup("<pre tabindex=0><code>{}</code></pre>").format(printable(text.unquoted))


def quote_diff_for_page(text: Untrusted) -> Markup:
    tags = {"+": "ins", "-": "del"}
    lines = (
        Markup("<{0}>{1}\n</{0}>").format(tags.get(line[:1], "span"), line)
        for line in printable(text.unquoted).splitlines()
    )
    return Markup("<pre class=diff><code>{}</code></pre>").format(Markup().join(lines))


def quote_lines_for_terminal(text: Untrusted) -> list[str]:
    """For code. The bar at its side is one that no line can be without."""
    return [f"│ {printable(line)}" for line in text.unquoted.splitlines()]


def quote_for_markdown(text: Untrusted) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&#!$:@]|(?<=[wW]{3})\.", r"\\\g<0>", quote_for_terminal(text))


def _one_line(text: Untrusted) -> str:
    return printable(" ".join(text.unquoted.split()))


def _without_markup(text: str) -> str:
    return _CHAT_MARKUP.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
