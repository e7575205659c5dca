"""Why a function has no instructions, and how an instruction is written."""

from __future__ import annotations

import os
from collections.abc import Sequence

from forktail.model.frames import Frame, Stack
from forktail.model.instructions import CodeProblem, Disassembly, Instruction
from forktail.model.spellings import shortened

_GIVE = "give the folder of the recorded build with --debug-dir, or a --sysroot"
_PROBLEMS: dict[CodeProblem, str] = {
    "python": "it is Python code; --lines shows its source, and --interpreter-frames CPython's own",
    "kernel": "it is in the kernel, whose code is not recorded; --hide '[kernel]' charges its time "
    "to the program's instructions",
    "generated": "it is in no binary, and the code that a JIT generates is not recorded",
    "mismatch": "{module} is not the build that was recorded{id}; record again, or " + _GIVE,
    "missing": "{module}{id} was not found; " + _GIVE,
    "debug-only": "only a debug file of {module}{id} was found, and it has no code; " + _GIVE,
    "unreadable": "{module} is damaged; " + _GIVE,
    "other-machine": "{module} is not for x86 or ARM",
    "no-capstone": "the disassembler is not installed; run pip install capstone",
}
_MNEMONIC_WIDTH = 7
_LONG_NAME = 24


def why_no_code(it: Disassembly) -> str:
    if not it.problem:
        return "nothing in its binary tells where it starts; give its debug file with --debug-dir"
    if it.problem == "missing" and (it.module or "").startswith("[vdso"):
        return "a vDSO is in no file, and this one is for another kernel or size of word"
    build_id = f" (build id {it.build_id})" if it.build_id else ""
    return _PROBLEMS[it.problem].format(module=it.module, id=build_id)


def spelled(it: Instruction) -> str:
    """The operands are in a column."""
    mnemonic, _, operands = it.text.partition(" ")
    return f"{mnemonic:<{_MNEMONIC_WIDTH}} {operands}".rstrip()


def remark(it: Instruction) -> str:
    """What it refers to, or else which way it jumps."""
    if it.target_name:
        return f"<{shortened(it.target_name)}>"
    return "" if it.target is None or "call" in it.text else "^" if it.target <= it.offset else "v"


def source_words(lines: Sequence[str], frame: Frame) -> str:
    line = frame.line or 0
    return " ".join("".join(lines[line - 1 : line]).split())


def origin(frames: Stack) -> str:
    """The line, and for inlined code its function and the real function's line that led there."""
    inner, outer = frames[0], frames[-1]
    place = f"{os.path.basename(inner.file or '?')}:{inner.line}"
    if not inner.inlined:
        return place
    call = f" at line {outer.line}" if outer.line else ""
    name = shortened(inner.function or "?")
    name = name if len(name) <= _LONG_NAME else name.rpartition("::")[2]
    return f"{place}, {name} inlined{call}"
