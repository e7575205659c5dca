"""Splits TSDL into tokens, which are plain strings, and reads its literals."""

from __future__ import annotations

import re
import sys
from array import array
from itertools import islice
from operator import itemgetter, methodcaller

from forktail.ctf.model import LimitError, MetadataError

# An unclosed comment or quote takes the rest of the text or line as one token. Trying again from
# the next character would take quadratic time.
_TOKEN = re.compile(
    r"""(?:\s+|/\*.*?\*/|//[^\n]*)*+"""
    r"""(\w+|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|:=|\.\.\.|/\*.*|.|\Z)""",
    re.DOTALL | re.ASCII,
)
_ESCAPE = r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|u[0-9a-fA-F]{4}|.)"
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))

END = ""
MAX_TOKENS = 3_000_000
_LONGEST_BRACES = 64


class Tokens:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens: list[str] = []
        self._starts = array("I")
        matches = _TOKEN.finditer(text)
        while some := [*islice(matches, 4096)]:
            self._tokens += map(sys.intern, map(itemgetter(1), some))
            self._starts.extend(map(methodcaller("start", 1), some))
            if len(self._tokens) > MAX_TOKENS:
                line = text.count("\n", 0, self._starts[-1]) + 1
                raise LimitError(f"the metadata has more than {MAX_TOKENS:,} tokens", line)
        self._index = 0
        self.current = self._tokens[0]
        self._end = len(text.rstrip())
        self._counted = (0, 1)

    def take(self) -> str:
        token = self.current
        if token != END:
            self._index += 1
            self.current = self._tokens[self._index]
        return token

    def place(self) -> int:
        return self._index

    def braces(self) -> tuple[str, ...]:
        """The tokens from here to the next closing brace, or none if that is far."""
        try:
            end = self._tokens.index("}", self._index, self._index + _LONGEST_BRACES)
        except ValueError:
            return ()
        return tuple(self._tokens[self._index : end + 1])

    def ahead(self, count: int) -> list[str]:
        """From the current one. There are fewer at the end."""
        return self._tokens[self._index : self._index + count]

    def skip(self, count: int) -> None:
        self._index += count
        self.current = self._tokens[self._index]

    def resume(self, after: int, keywords: set[str]) -> None:
        """Goes to the first `keyword {` after the place `after`, or to the end.

        An error is seen at most one token into such a pair, so no more than that is read twice.
        """
        index = max(after + 1, self._index - 1)
        tokens, last = self._tokens, len(self._tokens) - 1
        while index < last and not (
            tokens[index] in keywords and tokens[index + 1] == "{" and tokens[index - 1] != "struct"
        ):
            index += 1
        self._index = min(index, last)
        self.current = tokens[self._index]

    def following(self) -> str:
        return END if self.current == END else self._tokens[self._index + 1]

    def accept(self, token: str) -> bool:
        if self.current != token:
            return False
        self._index += 1
        self.current = self._tokens[self._index]
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def identifier(self) -> str:
        if not self.current.isidentifier():
            raise self.unexpected("a name")
        return self.take()

    def dotted_name(self) -> str:
        parts = [self.identifier()]
        while self.accept("."):
            parts.append(self.identifier())
        return ".".join(parts)

    def integer(self) -> int:
        sign = -1 if self.current == "-" else 1
        if self.current in ("-", "+"):
            self.take()
        digits = self.current.rstrip("uUlL")
        base = 16 if digits[:2] in ("0x", "0X") else 8 if digits[:1] == "0" else 10
        try:
            value = int(digits if len(digits) < 100 else "", base)
        except ValueError:
            raise self.unexpected("a number") from None
        if value >> 64:
            raise self.error("the number does not fit in 64 bits")
        self.take()
        return sign * value

    def quoted(self) -> str:
        token = self.current
        body = token[1:-1]
        escapes_the_quote = (len(body) - len(body.rstrip("\\"))) % 2
        if len(token) < 2 or token[-1] != token[0] or escapes_the_quote:
            raise self.error("the string has no closing quote")
        self.take()
        return re.sub(_ESCAPE, _unescape, body, flags=re.DOTALL) if "\\" in body else body

    def value(self) -> int | str:
        """Reads what may follow `=`. A bare name means the same as that name in quotes."""
        if self.current[:1] in ('"', "'"):
            return self.quoted()
        return self.dotted_name() if self.current.isidentifier() else self.integer()

    def line(self) -> int:
        """The current token's line. Counting resumes where it last stopped."""
        offset, line = self._counted
        start = min(self._starts[self._index], self._end)
        line += self._text.count("\n", offset, start) - self._text.count("\n", start, offset)
        self._counted = (start, line)
        return line

    def error(self, cause: str) -> MetadataError:
        return MetadataError(cause, self.line())

    def unexpected(self, wanted: str) -> MetadataError:
        if self.current == END:
            return self.error(f"the metadata is cut short where {wanted} should be")
        if self.current.startswith("/*"):
            return self.error("the comment is never closed")
        return self.error(f"expected {wanted}, found {self.current[:40]!r}")


def _unescape(match: re.Match[str]) -> str:
    escape = match[1]
    if escape[0] in "01234567":
        return chr(int(escape, 8))
    return chr(int(escape[1:], 16)) if len(escape) > 1 else _CONTROLS.get(escape, escape)
