"""Rules for crashes and heap errors: which of them match one, and writing one that does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from forktail.analysis.error_stacks import cycle_at, in_runtime, to_fix
from forktail.analysis.suppressions.frame_texts import LoaderNames
from forktail.analysis.suppressions.generate import frame_lines, rule_name, rule_text
from forktail.analysis.suppressions.match import Rule
from forktail.analysis.suppressions.names import in_libc
from forktail.model.errors import BAD_FREES
from forktail.model.frames import Frame, Stack, is_runtime
from forktail.model.processes import signal_name
from forktail.model.spellings import by_address
from forktail.recording.errors.rows import ErrorRow
from forktail.recording.stacks.table import StackTable

_NO_STACK = Frame("(no stack)", None, None, None, None)
_OVERFLOW = Frame("(stack overflow)", None, None, None, None)
_DEEPEST_RECURSION = 64
# Valgrind has its own copies of these, so its rules name them, and not libc's variant for one CPU.
_REPLACED = (
    *("memcpy", "memmove", "mempcpy", "memset", "memcmp", "bcmp", "memchr", "memrchr", "rawmemchr"),
    *("strlen", "strnlen", "strcpy", "strncpy", "stpcpy", "stpncpy", "strcat", "strncat", "strstr"),
    *("strcmp", "strncmp", "strcasecmp", "strncasecmp", "strchr", "strchrnul", "strrchr", "index"),
    *("rindex", "strspn", "strcspn", "strpbrk", "wcslen", "wcscmp", "wcscpy", "wcschr", "wcsrchr"),
)
_ALIASES = {"memcpy": "memmove", "bcmp": "memcmp", "index": "strchr", "rindex": "strrchr"}


class _Finding(NamedTuple):
    kind: str
    allocator: str
    """The function to put on top of the stack, if any."""
    stack: Stack


def _as_valgrind_has_it(stack: Stack) -> Iterator[_Finding]:
    """Any of the functions that it replaces may be on top: a stripped libc does not name them, and
    the agent checks their arguments before they have a frame."""
    name, callers = (stack[0].function, stack[1:]) if in_libc(stack[0].module) else (None, stack)
    for function in _REPLACED:
        if name is None or function in name or _ALIASES.get(function, function) in name:
            yield _Finding("access", function, callers)


def _signal_frame(signal: int) -> Frame:
    return Frame(f"({signal_name(signal)})", None, None, None, None)


def _addressed(stack: Stack) -> Stack:
    """A rule with only the files of a stripped program would hide all of its errors."""
    return tuple(
        it if it.function or is_runtime(it.module) else replace(it, function=by_address(it))
        for it in stack
    )


def _findings(row: ErrorRow, table: StackTable) -> Iterator[_Finding]:
    """The ways in which a rule may know it, the best first.

    Valgrind's rules only ever hid a report, so they must not hide that a process died.
    """
    error, stack = row.error, _addressed(table.trace(row.whole.own).stack)
    if error.signal:
        if not stack:
            stack = _NO_STACK, Frame(None, None, None, row.program, None)
        tops = [(_OVERFLOW, *stack)] * (error.place == "stack-end")
        for frames in (*tops, stack[in_runtime(stack) :], stack):
            yield _Finding("crash", "", (_signal_frame(error.signal), *frames))
            yield _Finding("crash", "", frames)
        return
    if error.kind in BAD_FREES:
        yield _Finding("free", error.function or "free", stack)
    elif stack and not error.is_late:
        yield _Finding("access", "", stack)
        yield from _as_valgrind_has_it(stack)
    allocated = table.trace(row.whole.allocated).stack if row.whole.allocated else ()
    yield _Finding("block", error.allocator or "malloc", _addressed(allocated))


def matching(
    rules: Sequence[Rule], row: ErrorRow, table: StackTable, names: LoaderNames
) -> list[Rule]:
    """`table` has true names, never masked ones."""
    found = {rule for it in _findings(row, table) for rule in rules if rule.matches(it, names)}
    return [rule for rule in rules if rule in found]


def _recursion(stack: Stack) -> Stack:
    """Two turns of it. Which call meets the end of the stack is chance."""
    for start in range(min(len(stack), _DEEPEST_RECURSION)):
        if cycle := cycle_at(stack, start):
            return stack[start : start + 2 * cycle.length]
    return ()


def _lines(row: ErrorRow, table: StackTable) -> tuple[str, ...]:
    it = next(_findings(row, table))
    lines = frame_lines(it)
    if it.stack[1:2] == (_OVERFLOW,):
        calls = _recursion(it.stack) or it.stack[2:][in_runtime(it.stack[2:]) :]
        lines = *lines[:2], "...", *frame_lines(it._replace(stack=calls))
    elif it.kind == "access" and in_libc(it.stack[0].module):
        lines = "obj:*", *lines[1:]
    headers = {"crash": "Forktail:Crash", "block": "Forktail:Block", "free": "Memcheck:Free"}
    return headers.get(it.kind, "Memcheck:Addr1"), *lines


def generate(rows: Iterable[ErrorRow], table: StackTable) -> str:
    """One rule for each distinct chain of functions, in the order of `rows`."""
    names: dict[tuple[str, ...], str] = {}
    for row in rows:
        name = rule_name(f"{row.error.kind} {row.error.id}", to_fix(row.error))
        names.setdefault(_lines(row, table), name)
    return "".join(rule_text(name, *lines) for lines, name in names.items())
