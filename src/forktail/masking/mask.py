"""Masks secrets, and counts them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

from forktail.masking.found import MARK, Found, merged
from forktail.masking.known import LONGEST_NAME, Known, is_distinct
from forktail.masking.names import is_made_up
from forktail.masking.text import find, find_in_arguments

_SHORTEST_CUT_COMMAND = 400
"""Less than what is kept of the arguments of a program without an agent."""


def _in_source(lines: Sequence[str]) -> list[Found]:
    from forktail.masking.source import find_in_source  # slow to load, and most quote no source

    return find_in_source("\n".join(lines))


def _is_full(name: str) -> bool:
    return len(name.encode(errors="replace")) >= LONGEST_NAME


class Mask:
    """One for each output. It first learns from all of the input, and is then applied to it.

    What gives itself away is masked whether it was learnt or not. Learning is what finds the same
    value where nothing announces it. With `keep_secrets`, every text stays as it is.
    """

    def __init__(self, keep_secrets: bool = False) -> None:
        self.keeps_secrets = keep_secrets
        self.known = Known()
        self.masked: set[str] = set()
        """The different secrets that it has taken out so far."""

    def notes(self) -> list[str]:
        return mask_notes(len(self.masked))

    def learn(self, found: Sequence[Found]) -> None:
        """Of one text. Rules that disagree on where a secret ends have still found only one."""
        runs = iter(merged(found))
        run = None
        for each in sorted(found):
            run = run if run and each.start <= run.end else next(runs)
            self.known.add(each.value, run.value)

    def learn_text(self, text: str) -> None:
        self.learn(find(text))

    def learn_arguments(self, argv: Sequence[str]) -> None:
        self.learn(find_in_arguments(argv))

    def learn_source(self, lines: Sequence[str]) -> None:
        """Code is full of words that only might be secrets. Those are not looked for elsewhere."""
        self.learn([each for each in _in_source(lines) if is_distinct(each.value)])

    def spare(self, names: Iterable[str]) -> None:
        """Programs' names. To mask `postgres` everywhere would only tell what the password is."""
        self.known.forget(name for name in names if not is_made_up(name))

    def count(self, value: str) -> str:
        """For a value that is a secret as a whole. Returns what stands for it."""
        self.masked.add(self.known.secrets.get(value, value))
        return MARK

    def _replace(self, text: str, found: Iterable[Found]) -> str:
        pieces: list[str] = []
        at = 0
        for start, end, value in merged(found):
            pieces += text[at:start], self.count(value)
            at = end
        return "".join([*pieces, text[at:]])

    def _apply(self, text: str, found: list[Found], as_words: bool, is_cut: bool = False) -> str:
        found += self.known.find(text, as_words=as_words)
        found += self.known.find_cut(text) if is_cut else []
        return self._replace(text, found) if found else text

    def text(self, text: str, *, is_cut: bool = False) -> str:
        return text if self.keeps_secrets else self._apply(text, find(text), True, is_cut)

    def path(self, text: str) -> str:
        """Also for other names. A password that is a common word is no reason to mask these."""
        return text if self.keeps_secrets else self._apply(text, find(text), False)

    def name(self, text: str) -> str:
        """Of a process or a thread."""
        return self.text(text, is_cut=_is_full(text))

    def affected(self, texts: Iterable[str]) -> set[str]:
        """Those that `text` or `name` may change, by one search through all."""
        texts = list(texts)
        whole = "\0".join(texts)
        found = find(whole) + self.known.find(whole, as_words=True)
        ends = list(accumulate(len(text) + 1 for text in texts)) if found else []
        names = (text for text in texts if len(text) <= LONGEST_NAME + 1 and self.known.secrets)
        return {texts[bisect_right(ends, each.start)] for each in found} | {
            name
            for name in names
            if self.known.find(name, as_words=True)
            or (_is_full(name) and self.known.find_cut(name))
        }

    def arguments(self, argv: Sequence[str]) -> tuple[str, ...]:
        if self.keeps_secrets or not argv:
            return tuple(argv)
        text = "\0".join(argv)
        is_cut = len(text) > _SHORTEST_CUT_COMMAND
        return tuple(self._apply(text, find_in_arguments(argv), True, is_cut).split("\0"))

    def source(self, lines: Sequence[str]) -> Callable[[int], str]:
        """Gives the line at an index. Only the secrets on lines that are asked for are counted."""
        found = [] if self.keeps_secrets else merged(_in_source(lines))
        starts = [0, *accumulate(len(line) + 1 for line in lines)]

        def line_at(index: int) -> str:
            line, start = lines[index], starts[index]
            first = bisect_right(found, start, key=lambda each: each.end)
            last = bisect_left(found, start + len(line), key=lambda each: each.start)
            indent = len(line) - len(line.lstrip())
            here = [
                Found(max(each.start - start, indent), each.end - start, each.value)
                for each in found[first:last]
            ]
            return self._apply(line, here, False)

        return line_at


def mask_notes(count: int) -> list[str]:
    """What to tell the reader of an output from which so many were taken."""
    secrets = "1 secret is" if count == 1 else f"{count:,} secrets are"
    return [f"{secrets} masked as {MARK}; --keep-secrets turns that off"] if count else []
