"""A function's machine code, with the CPU time of each instruction."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from forktail.model.frames import Stack

CodeProblem = Literal[
    "python",
    "kernel",
    "generated",
    "mismatch",
    "missing",
    "debug-only",
    "unreadable",
    "other-machine",
    "no-capstone",
]
NOT_IN_A_BINARY: tuple[CodeProblem, ...] = ("python", "kernel", "generated")


@dataclass(frozen=True, slots=True)
class Instruction:
    offset: int
    """Its address in the module, as objdump prints it."""
    code: str
    """Its bytes, in hexadecimal."""
    text: str
    target: int | None
    """Where a direct call or jump goes."""
    target_name: str | None
    """What is there, or in the variable that it refers to. None for a jump within its part."""
    samples: int
    cpu_ns: int
    total_ns: int
    """With what it calls, and the kernel's work for it."""
    part: str | None
    """The symbol that it is under. A function may have several, such as `parse.cold`."""
    frames: Stack
    """Its source: the inlined functions, innermost first, and then the real one."""


@dataclass(frozen=True, slots=True)
class Fold:
    """A stretch of instructions that are left out."""

    offset: int
    end: int
    count: int
    cpu_ns: int
    total_ns: int


@dataclass(frozen=True, slots=True)
class Disassembly:
    function: str
    """Without a symbol, its module and address."""
    module: str | None
    build_id: str | None
    samples: int
    cpu_ns: int
    """Its own, with all that is inlined into it."""
    total_ns: int
    inlined: tuple[str, ...] = ()
    """The functions that were asked for, if they are only inlined into this one."""
    instructions: tuple[Instruction, ...] = ()
    folds: tuple[Fold, ...] = ()
    complete: bool = False
    """Whether the start and end of each sampled part of it are known."""
    problem: CodeProblem | None = None
    """Why it has no instructions."""
