"""Splits text into commands and words as a shell would, and keeps where each character was.

shlex gives no places, and gives up on a quote that a cut has left open.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

# A list of strings, as Python or JSON prints it, is split too. An operator with no space after it
# is taken for part of a word, since a process's title shows its arguments without their quotes.
_PART = re.compile(
    r"""(?P<end>[;&|]++(?!\S)|\n)|(?P<gap>[^\S\n]++|\\\n|(?<=["'])[,\])]++|[\[(](?=["']))"""
    r"""|(?P<apostrophe>(?<=[a-zA-Z])'(?=(?:[tsdm]|re|ve|ll) ))"""
    r"""|'(?P<single>[^']*+)'?|"(?P<double>(?:[^"\\]++|\\.?)*+)"?|\\(?P<escaped>.)"""
    r"""|(?P<plain>[^\s'"\\;&|\[(]++|[;&|]++|.)""",
    re.DOTALL,
)
_IN_DOUBLE = re.compile(r'\\([\\"$`])|(\\?[^\\]*)')


@dataclass
class Word:
    places: list[int] = field(default_factory=list)
    """Of each character in the text."""
    is_quoted: bool = False


def commands(text: str) -> Iterator[list[Word]]:
    words: list[Word] = []
    word = None
    for part in _PART.finditer(text):
        kind = part.lastgroup or ""
        if kind in ("end", "gap"):
            word = None
            if kind == "end" and words:
                yield words
                words = []
            continue
        if word is None:
            words.append(word := Word())
        word.is_quoted |= kind in ("single", "double", "escaped")
        if kind == "double":
            for piece in _IN_DOUBLE.finditer(text, *part.span(kind)):
                word.places += range(*piece.span(piece.lastindex or 0))
        else:
            word.places += range(*part.span(kind))
    yield words
