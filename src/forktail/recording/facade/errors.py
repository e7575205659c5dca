"""A recording's crashes and heap errors."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from forktail.recording.facade.opened import Opened, Selectors, listed

if TYPE_CHECKING:  # most commands do without, and start sooner
    from forktail.model.errors import Guarding, ProgramError
    from forktail.recording.errors.rows import ErrorRow, Errors


class ErrorMethods(Opened):
    @cached_property
    def _errors(self) -> Errors:
        from forktail.recording.errors.rows import Errors

        return Errors(self._contents, self._census, self._images, self._assembler)

    def errors(self, process: Selectors = None) -> list[ProgramError]:
        """Crashes and heap errors, the earliest first. One mistake is there once."""
        return [row.error for row in self.error_rows(process)]

    def error_rows(self, process: Selectors = None) -> list[ErrorRow]:
        chosen = {each.id for each in self._select(listed(process))} - self._outside_span
        return self._errors.rows(chosen, self.stack_table) if self._may_have_errors else []

    def guarding(self, process: Selectors = None) -> Guarding | None:
        """How much of the heap --memcheck watched. None if it was recorded without that."""
        if not self._contents.options.memcheck:
            return None
        from forktail.recording.errors.coverage import guarding

        return guarding(self._contents, self._census, {each.id for each in self.tree(process)})
