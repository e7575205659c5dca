"""What is to be exported."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from forktail.analysis import gate, views
from forktail.analysis.selection import narrowed_check
from forktail.analysis.suppressing import DEFAULT_RULES, Rules
from forktail.model.gaps import Gap
from forktail.model.heap import GATE_KINDS, LeakKind
from forktail.model.processes import NOBODY, process_id
from forktail.output.exported import Exported
from forktail.output.watcher import Watcher, unwatched
from forktail.recording import Selectors
from forktail.recording.masked import MaskedRecording
from forktail.wording.gaps import gap_notes
from forktail.wording.notes import notes
from forktail.wording.numbers import amount
from forktail.wording.processes import UNSEEN

if TYPE_CHECKING:
    from forktail.analysis.error_gate import CheckedErrors


@dataclass
class Job:
    """A format's writer is given only this, so it never sees a secret."""

    recording: MaskedRecording
    view_name: str | None = None
    process: Selectors = None
    begin_ns: int | None = None
    end_ns: int | None = None
    kinds: Sequence[LeakKind] = GATE_KINDS
    rules: Rules = DEFAULT_RULES
    watch: Watcher = field(default=unwatched)
    thread: Selectors = None
    gates_errors: bool = False

    @cached_property
    def errors(self) -> CheckedErrors | None:
        """None if there is nothing to say of them."""
        it = self.recording
        return gate.notable_errors(it, self.rules, self.process, always=self.gates_errors)

    @cached_property
    def check(self) -> gate.Checked:
        check = gate.check(self.recording, kinds=self.kinds, rules=self.rules, process=self.process)
        return narrowed_check(self.recording, check)

    def view(self, name: str | None = None) -> views.View:
        """By default the one that was asked for, or else the recording's usual one."""
        name = name or self.view_name or views.default(self.recording).name
        return views.view(
            self.recording,
            name,
            self.process,
            begin_ns=self.begin_ns,
            end_ns=self.end_ns,
            leaks=self.check.rows if views.named(name).of_verdicts else None,
            thread=self.thread,
        )

    def process_name(self, index: int) -> str:
        return UNSEEN if index == NOBODY else self.recording.process(process_id(index)).name

    def exported(
        self, *written: views.View, gaps: Sequence[Gap] = (), with_errors: bool = False
    ) -> Exported:
        """For when all else has been read, so that every secret is counted.

        `gaps` are those of anything else that was written.
        """
        totals = [f"{it.title} {amount(it.total, it.unit, it.estimated)}" for it in written]
        of_errors = []
        if with_errors and self.errors:
            from forktail.wording.errors import coverage, tally

            totals[:0] = [tally(self.errors.errors)] if self.errors.rows else []
            of_errors = [coverage(self.errors.guarding)] if self.errors.guarding else []
            gaps = [*gaps, *(it for it in self.recording.gaps(self.process) if it.what == "errors")]
        gaps = list(dict.fromkeys([*(gap for each in written for gap in each.gaps), *gaps]))
        remarks = notes(self.recording, written) + of_errors + gap_notes(gaps)
        return Exported(
            ", ".join(totals),
            {each.name: each.total for each in written},
            self.recording.mask.notes() + remarks,
            gaps,
            len(self.recording.mask.masked),
        )
