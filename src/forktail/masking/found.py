"""A secret's place in a text, and the search for many words at once."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ahocorasick import Automaton

MARK = "***"


class Found(NamedTuple):
    start: int
    end: int
    value: str
    """As the program gets it, without the quoting that the text may have."""


def moved(found: Iterable[Found], by: int) -> list[Found]:
    return [Found(start + by, end + by, value) for start, end, value in found]


def merged(found: Iterable[Found]) -> list[Found]:
    """In order. Those that touch become one, with the value of the first and longest."""
    runs: list[Found] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if runs and each.start <= runs[-1].end:
            runs[-1] = runs[-1]._replace(end=max(runs[-1].end, each.end))
        else:
            runs.append(each)
    return runs


def as_bytes(text: str) -> bytes:
    """One for each character, so that places are the same in both."""
    return text.encode("ascii", "replace")


class Words:
    """The search takes time in proportion to the text, however many words there are."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(words)
        self._automaton = Automaton()
        for index, word in enumerate(self.words):
            key = as_bytes(word).decode()
            self._automaton.add_word(key, [*self._automaton.get(key, ()), (index, len(key))])
        self._automaton.make_automaton()

    def places(self, text: bytes) -> list[tuple[int, int, int]]:
        """Each has the word's index, its start and its end. They are in order of their ends."""
        found = self._automaton.iter(text.decode("latin-1")) if self.words else ()
        return [
            (index, last + 1 - size, last + 1) for last, alike in found for index, size in alike
        ]
