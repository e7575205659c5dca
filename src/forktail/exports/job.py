"""What is to be exported."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from forktail.analysis import gate, views
from forktail.analysis.selection import narrowed_check
from forktail.analysis.suppressing import DEFAULT_RULES, Rules
from forktail.model.gaps import Gap
from forktail.model.heap import GATE_KINDS, LeakKind
from forktail.model.processes import NOBODY, process_id
from forktail.output.exported import Exported
from forktail.output.watcher import Watcher, unwatched
from forktail.recording.masked import MaskedRecording
from forktail.recording.recording import Selectors
from forktail.wording.gaps import gap_notes
from forktail.wording.notes import notes
from forktail.wording.numbers import amount
from forktail.wording.processes import UNSEEN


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

    def exported(self, *written: views.View, gaps: Sequence[Gap] = ()) -> Exported:
        """For when all else has been read, so that every secret is counted.

        `gaps` are those of anything else that was written.
        """
        gaps = list(dict.fromkeys([*(gap for each in written for gap in each.gaps), *gaps]))
        remarks = notes(self.recording, written) + gap_notes(gaps)
        return Exported(
            ", ".join(
                f"{each.title} {amount(each.total, each.unit, each.estimated)}" for each in written
            ),
            {each.name: each.total for each in written},
            self.recording.mask.notes() + remarks,
            gaps,
            len(self.recording.mask.masked),
        )
