"""The errors of two recordings, matched by their ids."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from forktail.analysis.error_gate import check_errors
from forktail.model.errors import ProgramError
from forktail.model.gaps import Gap, explain
from forktail.recording import Recording, Selectors

if TYPE_CHECKING:
    from forktail.analysis.suppressions import Rule


@dataclass(frozen=True, slots=True)
class ErrorChanges:
    new: list[ProgramError]
    gone: list[ProgramError]
    """These are of the earlier recording, and the others of the later."""
    kept: list[ProgramError]
    unchecked: list[Gap]
    """Why the later recording may have had errors that it does not show."""

    @property
    def passed(self) -> bool:
        return not (self.new or self.unchecked)


def compare_errors(
    before: Recording, after: Recording, rules: Sequence[Rule] = (), process: Selectors = None
) -> ErrorChanges:
    old, new = (check_errors(each, rules, process) for each in (before, after))
    old_ids, new_ids = ({error.id for error in each.errors} for each in (old, new))
    is_unlike = old.guarding and not new.guarding
    return ErrorChanges(
        new=[error for error in new.errors if error.id not in old_ids],
        gone=[error for error in old.errors if error.id not in new_ids],
        kept=[error for error in new.errors if error.id in old_ids],
        unchecked=new.unchecked + [explain(None, "errors", "no-memcheck:later")] * bool(is_unlike),
    )
