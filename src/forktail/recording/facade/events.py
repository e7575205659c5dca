"""A recording's tracepoints."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from forktail.ctf import Event, Trace
from forktail.errors import InputError
from forktail.model.frames import Stack
from forktail.recording.facade.opened import Opened, Selectors

if TYPE_CHECKING:
    from forktail.model.tracepoints import Tracepoint


class EventMethods(Opened):
    def tracepoints(self, process: Selectors = None) -> list[Tracepoint]:
        """One row for each name, the most frequent first."""
        self._require("trace")
        return self._tracepoints.summed({p.id for p in self.tree(process)} if process else None)

    def events(self, name: str | Iterable[str] | None = None) -> Iterator[Event]:
        """The tracepoints' events, in time order. `name` is a glob, or several."""
        self._require("trace")
        trace = self._tracepoints.trace
        return trace.events(name) if trace else iter(())

    def event_stack(self, id: int) -> tuple[Stack, bool]:
        """What an event's `forktail_stack` stands for, and whether that is complete."""
        return self.stack_table.trace(self.event_stack_number(id))

    def event_stack_number(self, id: int) -> int:
        """The same, as a stack of the table."""
        if (locations := self._contents.event_stacks.get(id)) is None:
            raise InputError(f"{self.path} has no stack {id}")
        whole = self._assembler.stack(locations[::-1], is_cut=0 in locations)
        return self._assembler.folding.shown_one(self._assembler.from_call_site(whole))

    @property
    def event_trace(self) -> Trace | None:
        """With nothing masked. None if no event was recorded."""
        return self._tracepoints.trace
