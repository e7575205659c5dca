"""Crashes and heap errors in words."""

from __future__ import annotations

import re
from collections.abc import Sequence

from forktail.analysis.error_stacks import in_runtime, to_fix
from forktail.model.errors import BAD_FREES, ErrorThread, Guarding, ProgramError, assertion_in
from forktail.model.processes import signal_name
from forktail.recording import Recording
from forktail.wording.frames import fitted_chain
from forktail.wording.numbers import counted
from forktail.wording.processes import commands

TITLES = {
    "crash": "Crash",
    "double-free": "Double free",
    "invalid-free": "Invalid free",
    "mismatched-free": "Mismatched free",
    "overflow": "Overflow",
    "underflow": "Underflow",
    "use-after-free": "Use after free",
}
_MOMENTS = {
    "at-free": "as the block was freed",
    "at-reuse": "as the block left the quarantine",
    "at-scan": "by a scan",
}
_ACCESSES = {"read": ("read", "of"), "write": ("write", "to"), "execute": ("jump", "to")}
_PLACES = {
    "null": "a null pointer",
    "unmapped": "unmapped memory",
    "protected": "protected memory",
    "past-file": "a mapping beyond the end of its file",
    "stack": "memory on a stack",
    "stack-end": "the end of a stack",
    "static": "static memory",
}
_SI_KERNEL = 0x80
# By signal and si_code; None stands for any other code of the kernel's.
_FAULTS: dict[tuple[str, int | None], str] = {
    ("SIGSEGV", _SI_KERNEL): "access through a wild pointer, whose value the CPU does not report",
    ("SIGBUS", _SI_KERNEL): "access through a wild pointer, whose value the CPU does not report",
    ("SIGBUS", 1): "misaligned access",
    ("SIGFPE", 1): "integer division by zero, or of the lowest number by -1",
    ("SIGFPE", 3): "floating-point division by zero",
    ("SIGFPE", None): "arithmetic error",
    ("SIGILL", None): "illegal instruction, such as that of __builtin_trap",
    ("SIGTRAP", None): "breakpoint or trap instruction",
    ("SIGSYS", None): "forbidden system call",
}
_OF_ALLOCATOR = re.compile(
    r"^\w*(alloc|free|chunk|consolidate)\w*\(\): |corrupt|\(malloc\.c|double free"
)
_ABORTERS = {
    "__cxa_pure_virtual": "call of a pure virtual method",
    "std::terminate()": "std::terminate was called",
}
_OPERATORS = {"_Znw": "new", "_Zna": "new[]", "_Zdl": "delete", "_Zda": "delete[]"}
_NAMED_THREADS = 4
_FEW_FRAMES = 4


def _called(symbol: str | None, otherwise: str) -> str:
    return _OPERATORS.get(symbol[:4], symbol) if symbol else otherwise


def _block(error: ProgramError, state: str = "") -> str:
    return f"a {state}block" + ("" if error.size is None else f" of {counted(error.size, 'byte')}")


def _target(error: ProgramError, preposition: str) -> str:
    """What the address is. A distance must not read as the size of the access."""
    offset = error.offset or 0
    if error.place == "after-block":
        past = offset - (error.size or 0)
        distance = f"at {counted(past, 'byte')}" if past else "just"
        return f"{distance} past the end of {_block(error)}"
    block = _block(error, "freed " * (error.place == "freed-block"))
    if error.place in ("in-block", "freed-block", "before-block"):
        if offset < 0:
            return f"at {counted(-offset, 'byte')} before {block}"
        return f"at offset {offset:,} of {block}" if offset else f"{preposition} {block}"
    address = f"address {error.address or 0:#x}"
    if error.place not in _PLACES:
        return f"{preposition} {address}"
    is_constant = (error.place, error.access) == ("static", "write")
    return f"{preposition} {'read-only ' * is_constant}{_PLACES[error.place]} ({address})"


def _access(error: ProgramError) -> str:
    if error.place == "null":
        verb = "call" if error.access == "execute" else error.access or "access"
        return f"{verb} {_target(error, 'through')}"
    verb, preposition = _ACCESSES.get(error.access or "", ("access", "to"))
    return f"{verb} {_target(error, preposition)}"


def _why_aborted(error: ProgramError) -> str:
    if error.place:
        fault = "stack overflow" if error.place == "stack-end" else _access(error)
        return f"{fault}, whose SIGSEGV handler aborted"
    functions = {frame.function for frame in error.stack[: in_runtime(error.stack)]}
    return next(
        (why for name, why in _ABORTERS.items() if name in functions), "the program aborted"
    )


def _cause(error: ProgramError, name: str) -> str:
    """Of a crash."""
    if error.code is None:
        return "no stack was recorded"
    if error.sender:
        return f"sent by pid {error.sender}"
    if error.exception:
        return f"uncaught exception of type {error.exception}"
    if error.message:
        assertion = assertion_in(error.message)
        return f"assertion failed: {assertion}" if assertion else error.message
    if name == "SIGABRT":
        return _why_aborted(error)
    if error.place == "stack-end":
        return "stack overflow"
    if fault := _FAULTS.get((name, error.code)):
        return fault
    if error.code > 0 and (fault := _FAULTS.get((name, None))):
        return fault
    if error.place:
        return _access(error)
    if error.code > 0:
        return "invalid access to memory"
    return "raised by the program itself"


def _misuse(error: ProgramError) -> str:
    """Of the heap."""
    if error.kind not in BAD_FREES:
        return _access(error)
    function = _called(error.function, "free")
    if error.kind == "double-free":
        return f"{function} of {_block(error)} that was already freed"
    if error.kind == "mismatched-free":
        return f"{function} of {_block(error)} from {_called(error.allocator, 'another allocator')}"
    return f"{function} {_target(error, 'of')}"


def headline(error: ProgramError) -> str:
    if error.kind == "crash" and error.signal:
        name = signal_name(error.signal)
        return f"{name}: {_cause(error, name)}"
    return f"{TITLES.get(error.kind, error.kind)}: {_misuse(error)}"


def where(error: ProgramError, room: int | None = None) -> str:
    """The line to look at, and its callers. Empty if there is no stack."""
    if not (frames := to_fix(error)):
        return ""
    label = ("allocated by " if error.allocated_stack else "noticed in ") * error.is_late
    return label + fitted_chain(frames, room and room - len(label))


def who(recording: Recording, error: ProgramError, width: int) -> str:
    times = f"{error.count:,} times " if error.count > len(error.processes) else ""
    return f"{times}in {commands(recording, error.processes, width - len(times) - 3)}"


def description(error: ProgramError) -> str:
    place = where(error)
    return headline(error) + (f", {'' if error.is_late else 'in '}{place}" if place else "")


def sequel(error: ProgramError) -> str | None:
    """Of a heap error that ended its process."""
    if error.kind == "crash" or not error.signal:
        return None
    said = f": {error.message}" if error.message else ""
    return f"The process then died of {signal_name(error.signal)}{said}"


def lateness(error: ProgramError) -> str | None:
    if not error.is_late:
        return None
    return f"It was only noticed {_MOMENTS.get(error.noticed or '', 'later')}"


def advice(error: ProgramError, has_memcheck: bool) -> str | None:
    """For a crash whose stack may be far from its cause."""
    if error.kind != "crash" or error.sender or not error.signal or error.code is None:
        return None
    if _OF_ALLOCATOR.search(error.message or "") and not has_memcheck:
        return "The allocator found its heap damaged; record with --memcheck to see what did that"
    is_wild = error.place in (None, "unknown", "unmapped") and error.code > 0
    if not (is_wild and signal_name(error.signal) in ("SIGSEGV", "SIGBUS")):
        return None
    if not error.complete and len(error.stack) < _FEW_FRAMES:
        return "The stack leads nowhere, as after a buffer on it has overflowed"
    return (
        "If it crashes only when recorded, it follows an uninitialised pointer in a new block. "
        "The agent makes such pointers invalid, unless you record with --heap-sample"
    )


def tally(errors: Sequence[ProgramError]) -> str:
    crashes = sum(error.kind == "crash" for error in errors)
    parts = [f"{crashes:,} crash{'es' * (crashes > 1)}"] * bool(crashes)
    parts += [counted(len(errors) - crashes, "heap error")] * (len(errors) > crashes)
    return " and ".join(parts)


def thread_names(threads: Sequence[ErrorThread]) -> str:
    names = ", ".join(f"{each.name} ({each.tid})" for each in threads[:_NAMED_THREADS])
    if rest := len(threads[_NAMED_THREADS:]):
        names += f" and {rest:,} more"
    return f"{len(threads):,} other threads: {names}" if threads[1:] else f"Other thread: {names}"


def _part(part: int, whole: int, noun: str) -> str:
    """Never rounded up to all, or down to none."""
    exact = 100 * part / whole
    text = ">99%" if 99 < exact < 100 else "<1%" if 0 < exact < 1 else f"{exact:.0f}%"
    return f"{text} of {counted(whole, noun)}"


def coverage(it: Guarding) -> str:
    if not (it.blocks and it.sites):
        return "--memcheck saw no block"
    sites = _part(it.guarded_sites, it.sites, "site")
    zoned = "all" if it.zoned_blocks >= it.blocks else _part(it.zoned_blocks, it.blocks, "block")
    blocks = _part(it.guarded_blocks, it.blocks, "block")
    watched = f"{it.watched_blocks:,}" if it.watched_blocks else "none"
    others = f"{zoned} had red zones and {watched} had watchpoints"
    return f"--memcheck guarded {sites} and {blocks}; {others}"
