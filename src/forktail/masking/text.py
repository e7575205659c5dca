"""Finds the secrets that a text or a command line gives away by itself.

One pass finds the words that may announce one, and each rule reads only from there. None reads
the same part more than a few times, so the cost is in proportion to the text.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from forktail.masking import arguments, pairs, shell
from forktail.masking.found import Found, Words, as_bytes, moved
from forktail.masking.names import STEMS, Kind, kind_of
from forktail.masking.shapes import FINDERS

SIGNS = Words(dict.fromkeys([*STEMS, *FINDERS, *arguments.SIGNS]))
"""In lower case. A text with none of them gives nothing away."""

_DEEPEST_QUOTING = 6
_REREADINGS = 4
_QUOTING = re.compile(r"""['"\\]""")
# "login" alone is no reason to split a message into words.
_HAS_ARGUMENTS = re.compile(r"""[\s"']-|(?i:auth) |chpasswd|sqlplus|admin password """)
_RUNS_CODE = re.compile(rf"{arguments.INTERPRETER.pattern} (?:-|eval)")
_AFTER_SETTER = re.compile(rf"(?i)(?:{'|'.join(arguments.SETTERS)}) (?:\S*:)?$")
_LONGEST_KEY = 128


class _Search:
    def __init__(self, text: str, depth: int) -> None:
        self.found: list[Found] = []
        self._text = text
        self._depth = depth
        # How far each kind of rule has read.
        self._shapes: dict[str, int] = {}
        self._names = self._programs = self._commands = 0
        self._allowance = _REREADINGS * len(text) + 4096

    @cached_property
    def _runs_code(self) -> bool:
        return bool(_RUNS_CODE.search(self._text))

    def shape(self, word: str, at: int) -> None:
        if at >= self._shapes.get(word, 0):
            for each in FINDERS[word](self._text, at):
                self.found.append(each)
                self._shapes[word] = each.end

    def name(self, at: int) -> None:
        text = self._text
        if at < self._names:
            return
        start, self._names, after = pairs.name_at(text, at)
        name, secret, end = text[start : self._names], None, self._names
        if after and kind_of(name):
            secret, end = pairs.secret_after(text, start, after)
            # A value may have another name inside, so it is read again, within reason.
            self._allowance -= end - start
            if self._allowance < 0:
                self._names = max(end, self._names)
            self.found += [secret] if secret else []
        # Only a shell's rules can tell where a value with quotes about it starts and ends.
        is_open = (after and "=" in after[0]) if secret else kind_of(name) >= Kind.TOKEN
        if name[0] == "-" or (is_open and _QUOTING.search(text, max(start - 1, 0), end + 1)):
            self.command(at, is_sure=True)
        elif kind_of(name) and at >= self._commands:
            least = max(start - _LONGEST_KEY, 0)
            is_set = after and after[0].isspace() and _AFTER_SETTER.search(text, least, start)
            if is_set or self._runs_code:
                self.command(at, is_sure=True)

    def command(self, at: int, is_sure: bool = False) -> None:
        text = self._text
        if at < self._commands or self._depth == _DEEPEST_QUOTING:
            return
        if not is_sure and (at < self._programs or text[at - 1 : at].isalpha()):
            return
        end = text.find("\0", at)
        end = self._programs = len(text) if end < 0 else end
        if is_sure or _HAS_ARGUMENTS.search(text, at, end):
            start, self._commands = text.rfind("\0", 0, at) + 1, end
            self.found += moved(_in_script(text[start:end], self._depth), start)


def find(text: str, depth: int = 0) -> list[Found]:
    """No secret goes past a NUL, so many texts can be joined by that and searched at once."""
    if not (places := SIGNS.places(as_bytes(text).lower())):
        return []
    search = _Search(text, depth)
    for index, at, _ in places:
        if index < len(STEMS):
            search.name(at)
        elif (word := SIGNS.words[index]) in FINDERS:
            search.shape(word, at)
        else:
            search.command(at)
    return search.found


def _in_script(text: str, depth: int) -> Iterator[Found]:
    before: list[shell.Word] = []
    earlier: list[str] = []
    for words in shell.commands(text):
        argv = ["".join(map(text.__getitem__, word.places)) for word in words]
        inside = [(i, Found(s, e, argv[i][s:e])) for i, s, e in arguments.places(argv)]
        for index, word in enumerate(words):
            inside += (
                [(index, each) for each in find(argv[index], depth + 1)] if word.is_quoted else ()
            )
        for index, (start, end, value) in inside:
            yield Found(words[index].places[start], words[index].places[end - 1] + 1, value)
        if arguments.is_piped_secret(earlier, argv):
            yield Found(before[-1].places[0], before[-1].places[-1] + 1, earlier[-1])
        before, earlier = words, argv


def find_in_arguments(argv: Sequence[str]) -> list[Found]:
    """Their places are those in the arguments joined by NULs."""
    text = "\0".join(argv)
    if not (signs := SIGNS.places(as_bytes(text).lower())):
        return []
    found, starts = find(text), [0, *accumulate(len(word) + 1 for word in argv)]
    suspects = sorted({bisect_right(starts, at) - 1 for _, at, _ in signs})
    for index, start, end in arguments.places(argv, suspects):
        found.append(Found(starts[index] + start, starts[index] + end, argv[index][start:end]))
    return found
