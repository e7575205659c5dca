"""The error gate's result as a plain value, which outlives its recording."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from forktail.analysis.error_gate import CheckedErrors
from forktail.model.errors import Guarding, ProgramError
from forktail.model.gaps import Gap

if TYPE_CHECKING:
    from forktail.analysis.suppressions import Rule


@dataclass(frozen=True, slots=True)
class ErrorCheck:
    passed: bool
    errors: list[ProgramError]
    suppressed: list[ProgramError]
    unused_rules: list[Rule]
    unchecked: list[Gap]
    """Why there may have been errors that are not here."""
    guarding: Guarding | None

    @classmethod
    def of(cls, it: CheckedErrors) -> ErrorCheck:
        suppressed = [error for error, _ in it.suppressed]
        return cls(it.passed, it.errors, suppressed, it.unused_rules, it.unchecked, it.guarding)
