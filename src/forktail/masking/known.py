"""Values that were found to be secrets, and where else they turn up."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from urllib.parse import quote, unquote

from forktail.masking.found import Found, Words, as_bytes
from forktail.masking.names import is_made_up, is_path, is_random, kind_of

LONGEST_NAME = 15
"""The kernel's, for a thread, in bytes."""
_SHORTEST, _SHORTEST_NUMBER, _SHORTEST_CUT = 4, 6, 3
_HEAD = 8
_PIECE = 128
_PARTS = re.compile(r"""[\s;&|)"']+|\\n""")
_INSIDE_A_WORD = re.compile(r"\w|[./-]\w")
_CUT = re.compile(r"\0|\.\.\.|\u2026|\Z")


def is_distinct(value: str) -> bool:
    """Whether it can be masked even inside other words. `admin` or `postgres` cannot."""
    return is_made_up(value) or (len(value) >= 12 and not is_path(value))


def _forms(value: str) -> Iterator[str]:
    """As it is, as in a URL, and its parts: a key's lines, or a header's cookies."""
    yield from (value, unquote(value), quote(value, safe="", errors="replace"))
    for number, part in enumerate(parts if len(parts := _PARTS.split(value)) > 1 else ()):
        yield from [part] if is_random(part) or (not number and is_made_up(part)) else ()
    for part in parts:
        yield from filter(is_random, [part.partition("=")[2]])


class Known:
    def __init__(self) -> None:
        self.secrets: dict[str, str] = {}
        """By each form that is looked for, the secret that it is of."""

    def add(self, value: str, secret: str) -> None:
        if value in self.secrets:
            return
        for form in _forms(value):
            if len(form) >= (_SHORTEST_NUMBER if form.isdigit() else _SHORTEST):
                # A long one is looked for in pieces, which bounds the work at each place.
                starts = range(0, max(len(form) - _PIECE, 1), _PIECE)
                for start, end in pairwise([*starts, len(form)]):
                    self.secrets.setdefault(form[start:end], secret)
        self._changed()

    def forget(self, forms: Iterable[str]) -> None:
        for form in forms:
            self.secrets.pop(form, None)
        self._changed()

    def _changed(self) -> None:
        for name in ("heads", "_lengths", "_sorted"):
            self.__dict__.pop(name, None)

    @cached_property
    def _lengths(self) -> dict[str, list[int]]:
        found = defaultdict(set)
        for form in self.secrets:
            found[form[:_HEAD]].add(len(form))
        return {head: sorted(lengths, reverse=True) for head, lengths in found.items()}

    @cached_property
    def heads(self) -> Words:
        return Words(self._lengths)

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.secrets)

    def _starting_with(self, piece: str) -> str | None:
        at = bisect_left(self._sorted, piece)
        forms = self._sorted[at : at + 1]
        return forms[0] if forms and forms[0].startswith(piece) else None

    def find(self, text: str, *, as_words: bool) -> list[Found]:
        """With `as_words`, those that are not distinct are found too, where they stand alone."""
        found: list[Found] = []
        read: dict[int, int] = {}
        for index, at, _ in self.heads.places(as_bytes(text)) if self.secrets else ():
            if at < read.get(index, 0):
                continue
            lengths = self._lengths[self.heads.words[index]]
            forms = (text[at : at + length] for length in lengths)
            if form := next(filter(self.secrets.__contains__, forms), None):
                end = at + len(form)
                is_alone = as_words and _stands_alone(text, at, end)
                if is_alone or len(form) >= _PIECE or is_distinct(form):
                    found.append(Found(at, end, form))
                    read[index] = end
            if cut := _CUT.search(text, at, at + lengths[0] + len("...")):
                piece = text[at : cut.start()]
                if (form := self._starting_with(piece)) and is_distinct(piece):
                    found.append(Found(at, cut.start(), form))
        return found

    def find_cut(self, text: str) -> list[Found]:
        """The start of one at the very end of a text that is known to have been cut."""
        for at in range(max(len(text) - 2 * _PIECE, 0), len(text) - _SHORTEST_CUT + 1):
            form = self._starting_with(piece := text[at:]) if self.secrets else None
            if form and (is_made_up(piece) or not text[at - 1 : at].isalnum()):
                return [Found(at, len(text), form)]
        return []


def _stands_alone(text: str, start: int, end: int) -> bool:
    """A short word is not taken out of a path or an identifier, but is out of a thread's name."""
    before, word = text[start - 1 : start], text[start:end]
    if (len(word) >= _HEAD or len(text) <= LONGEST_NAME) and not kind_of(word):
        return not (before.isalnum() or text[end : end + 1].isalnum())
    is_joined = before.isalnum() or before in ("_", "/", "-", ".")
    return not (is_joined or _INSIDE_A_WORD.match(text, end))
