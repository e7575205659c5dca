"""The grammar of valgrind and LeakSanitizer suppression files, which one file may mix."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from forktail.analysis.suppressions import patterns
from forktail.analysis.suppressions.frame_texts import VALGRIND_KINDS
from forktail.analysis.suppressions.index import Index
from forktail.analysis.suppressions.match import About, Rule, Step
from forktail.analysis.suppressions.text import read_text, split_lines
from forktail.errors import InputError
from forktail.model.heap import LeakKind

_LOG_PREFIX = re.compile(r"(==|--|\*\*)(?:[\d:.]+ )?\d+\1\s*")
_TOOL_AND_KIND = re.compile(r"(?!(?:fun|obj|src|match-leak-kinds):)([\w, \t-]+):\s*([\w-]+)")

_ACCESS = re.compile(r"addr\d+")
_OWN_KINDS: dict[str, About] = {"crash": "crash", "block": "block"}

# The types that ASan, TSan and UBSan know. Listing them lets a misspelt `leak:` be an error.
_OTHER_SANITIZERS = re.compile(
    r"interceptor_(name|via_fun|via_lib)|odr_violation|alloc_dealloc_mismatch"
    r"|race(_top)?|thread|mutex|signal|deadlock|called_from_lib"
    r"|vptr(_check)?|undefined|null|alignment|bool|enum|function|unreachable|return"
    r"|(un)?signed-integer-overflow|(integer|float)-divide-by-zero|float-cast-overflow"
    r"|pointer-overflow|object-size|vla-bound|shift(-base|-exponent)?|(local-)?bounds"
    r"|(returns-)?nonnull-attribute|(implicit|nullability|invalid|cfi)-[a-z-]+"
)


class _Line(NamedTuple):
    file: str
    number: int
    text: str

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(f"{self.file}:{self.number}: {cause}; {remedy}")

    @property
    def printable(self) -> str:
        return self.text.encode("utf-8", "replace").decode()

    @property
    def quoted(self) -> str:
        return repr(self.printable[:60] + ("..." if len(self.text) > 60 else ""))


class _Indexes(NamedTuple):
    """Two, so that the frames of a million leaks are not held against the patterns for errors."""

    leaks: Index
    errors: Index


def load(paths: Iterable[str | os.PathLike[str]]) -> list[Rule]:
    """The rules about leaks and errors in these files, in order. Raises InputError."""
    indexes = _Indexes(Index(), Index())
    # A file given twice would have its second copy reported as unused.
    files = dict.fromkeys(os.fspath(path) for path in paths)
    return [rule for file in files for rule in _parse(file, read_text(file), indexes)]


def parse_text(source: str, text: str) -> list[Rule]:
    """The same for rules that a program has. `source` stands for the file's name."""
    return list(_parse(source, text, _Indexes(Index(), Index())))


def _parse(file: str, text: str, indexes: _Indexes) -> Iterator[Rule]:
    lines = _without_log(_Line(file, *line) for line in split_lines(text))
    for line in lines:
        if line.text == "{":
            rule = _valgrind_rule(line, _block(line, lines), indexes)
        else:
            rule = _sanitizer_rule(line, indexes.leaks)
        if rule:
            yield rule


def _without_log(lines: Iterable[_Line]) -> Iterator[_Line]:
    """Drops valgrind's `==123==` messages, but keeps a rule that has the prefix on its lines."""
    in_rule = False
    for line in lines:
        prefix = _LOG_PREFIX.match(line.text)
        text = line.text[prefix.end() :] if prefix else line.text
        if not prefix or text == "{" or (in_rule and text and not text.startswith("#")):
            yield line._replace(text=text)
        if text in ("{", "}"):
            in_rule = text == "{" and prefix is not None


def _block(opening: _Line, lines: Iterator[_Line]) -> list[_Line]:
    body: list[_Line] = []
    for line in lines:
        if line.text == "}":
            return body
        if line.text == "{":
            break
        body.append(line)
    raise opening.error("this rule is never closed", "end it with '}' on a line of its own")


def _sanitizer_rule(line: _Line, index: Index) -> Rule | None:
    # To LeakSanitizer, a space after the colon is part of the pattern.
    kind, colon, pattern = line.text.partition(":")
    kind = kind.strip()
    if colon and kind == "leak":
        if pattern in ("", "^"):  # LeakSanitizer would silently suppress every leak
            raise line.error("'leak:' has no pattern", "add a function, source file or library")
        steps = [None, patterns.sanitizer_pattern(pattern)]
        return Rule(line.printable, line.file, line.number, VALGRIND_KINDS.values(), steps, index)
    if colon and _OTHER_SANITIZERS.fullmatch(kind):
        return None
    if line.text.startswith("{"):
        raise line.error("there is text after '{'", "put each part of a rule on a line of its own")
    raise line.error(
        f"{line.quoted} is not a rule",
        "write 'leak:PATTERN', open a valgrind rule with '{', or start a comment with '#'",
    )


def _valgrind_rule(opening: _Line, body: list[_Line], indexes: _Indexes) -> Rule | None:
    if len(body) < 2:
        raise opening.error("this rule is incomplete", "give a name, 'Memcheck:Leak' and frames")
    name, header, *rest = body
    if not (about := _subject(name, header)):
        return None
    place = name.printable, name.file, name.number
    if about == "leak":
        kinds = list(VALGRIND_KINDS.values())
        if rest and rest[0].text.startswith("match-leak-kinds:"):
            kinds = _kinds(rest.pop(0))
        return Rule(*place, kinds, _steps(opening, rest), indexes.leaks)
    try:
        return Rule(*place, [about], _steps(opening, rest), indexes.errors, about)
    except InputError:
        if about in _OWN_KINDS:
            raise
        # Earlier releases passed over it, so its file must still load. It shows up as unused.
        return Rule(*place, (), (), indexes.errors, about)


def _steps(opening: _Line, lines: list[_Line]) -> list[Step]:
    steps = [_step(line) for line in lines]
    if not any(steps):
        raise opening.error("this rule names no frame", "add a 'fun:', 'obj:' or 'src:' line")
    return steps


def _subject(name: _Line, header: _Line) -> About | None:
    match = _TOOL_AND_KIND.fullmatch(header.text)
    if not match and _TOOL_AND_KIND.fullmatch(name.text):
        raise name.error("this rule has no name", f"add a line with one above {name.quoted}")
    if not match:
        raise header.error(
            f"{header.quoted} is not a tool and an error kind",
            "write 'Memcheck:Leak' after the rule's name",
        )
    tools, kind = [tool.strip() for tool in match[1].lower().split(",")], match[2].lower()
    if "forktail" in tools and kind in _OWN_KINDS:
        return _OWN_KINDS[kind]
    if tools == ["forktail"]:
        remedy = "write 'Forktail:Crash' or 'Forktail:Block'"
        raise header.error(f"Forktail has no error kind {match[2]!r}", remedy)
    if "memcheck" not in tools:
        return None
    # New versions add kinds, so unknown ones pass. Only Leak begins with an L.
    if kind != "leak" and kind.startswith("l"):
        raise header.error(f"Memcheck has no error kind {match[2]!r}", "write 'Memcheck:Leak'")
    if _ACCESS.fullmatch(kind):  # how many bytes were touched is not known
        return "access"
    return "leak" if kind == "leak" else "free" if kind == "free" else None


def _kinds(line: _Line) -> list[LeakKind]:
    words = line.text.partition(":")[2].replace(",", " ").split()
    if words == ["none"]:
        return []
    if not words or not {*words} <= {*VALGRIND_KINDS, "all"}:
        raise line.error(
            f"{line.quoted} is not a list of leak kinds",
            f"use all, none, or some of {','.join(VALGRIND_KINDS)}",
        )
    return [kind for word, kind in VALGRIND_KINDS.items() if word in words or "all" in words]


def _step(line: _Line) -> Step:
    if line.text == "...":
        return None
    kind, _, text = (part.strip() for part in line.text.partition(":"))
    if kind == "match-leak-kinds":
        raise line.error("'match-leak-kinds:' is misplaced", "give it once, after 'Memcheck:Leak'")
    if kind not in ("fun", "obj", "src"):
        raise line.error(
            f"{line.quoted} is not a frame", "write fun:NAME, obj:PATH, src:FILE[:LINE] or ..."
        )
    if not text:
        raise line.error(f"'{kind}:' has no pattern", f"add one, or write '{kind}:*' for any frame")
    if kind == "fun":
        return patterns.function_pattern(text)
    if kind == "obj":
        return patterns.object_pattern(text)
    place = re.fullmatch(r"([^:]+)(?::([0-9]{1,10}))?", text)
    if not place:
        raise line.error(f"{line.quoted} is not a source line", "write src:FILE or src:FILE:NUMBER")
    return patterns.source_pattern(place[1], int(place[2]) if place[2] else None)
