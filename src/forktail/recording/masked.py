"""A recording as it may be shown to others. Everything that is made to be shared is made from one.

It reads as any recording does, but each text that came from the program has been through a mask.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from forktail.ctf import Event
from forktail.errors import InputError
from forktail.masking import Mask
from forktail.masking.events import EventMask, learn_events
from forktail.model.frames import Frame
from forktail.model.gaps import Gap
from forktail.model.processes import Process
from forktail.model.tracepoints import Tracepoint
from forktail.recording.facade.opened import Selectors
from forktail.recording.recording import Recording

if TYPE_CHECKING:
    from forktail.model.cpu import ThreadStack
    from forktail.model.errors import ProgramError
    from forktail.model.holders import Root
    from forktail.model.instructions import Disassembly
    from forktail.recording.cpu.locks import LockRow
    from forktail.recording.cpu.samples import HotspotRows
    from forktail.recording.errors.rows import ErrorRow
    from forktail.recording.holders.rows import HolderRow

_SHORTEST_CUT_MESSAGE = 250
"""Less than the characters that fit in the bytes that the agent keeps."""


def masked_gaps(gaps: Iterable[Gap], mask: Mask) -> list[Gap]:
    text = cache(mask.path)
    return [replace(gap, reason=text(gap.reason), remedy=text(gap.remedy)) for gap in gaps]


def learn(mask: Mask, recording: Recording, quoted: Callable[[Frame], bool] | None = None) -> None:
    """`quoted` says which frames' source the output may quote."""
    if mask.keeps_secrets:
        return
    processes = recording.tree()
    for argv in dict.fromkeys([recording.command, *(each.argv for each in processes)]):
        mask.learn_arguments(argv)
    for message in {each.message for each in recording.errors() if each.message}:
        mask.learn_text(message)
    try:
        if trace := recording.event_trace:
            learn_events(mask, trace)
    except InputError:
        pass  # the recording has a gap that says so
    if quoted:
        for path, frame in {
            frame.file: frame for frame in recording._all_frames() if frame.line
        }.items():
            mask.learn_source(recording.source_lines(path) if path and quoted(frame) else ())
    mask.spare(os.path.basename(each.exe) for each in processes if each.exe)


def _kept_apart(paths: set[str], mask: Mask) -> dict[str, str]:
    """Those that change. A secret may take the rest of a path with it, but files must not merge."""
    new, uses = {}, Counter[str]()
    for old in sorted(paths):
        if (masked := mask.path(old)) != old:
            uses[masked] += 1
            number = uses[masked] + (masked in paths)
            new[old] = masked if number == 1 else f"{masked} ({number})"
    return new


class _Lines(Sequence[str]):
    def __init__(self, lines: Sequence[str], mask: Mask) -> None:
        self._indexes = range(len(lines))
        self._line = mask.source(lines)

    def __len__(self) -> int:
        return len(self._indexes)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._indexes[index]
        return list(map(self._line, chosen)) if isinstance(chosen, range) else self._line(chosen)


class MaskedRecording(Recording):
    """`mask` has learnt from the recording, and from any other that goes into the same output.

    Processes are still chosen by their true names.
    """

    def __init__(self, whole: Recording, mask: Mask) -> None:
        self.__dict__.update(whole.__dict__)
        self.mask = mask
        self.path = mask.path(whole.path)
        self.target = mask.path(whole.target)
        self.command = mask.arguments(whole.command)
        self.only = tuple(map(mask.path, whole.only))
        self.event_filters = tuple(map(mask.text, whole.event_filters))
        self._arguments, self._name = cache(mask.arguments), cache(mask.name)
        self._processes: dict[str, Process] = {}
        self._sources: dict[str, Sequence[str]] = {}
        self._true_paths: dict[str, str] = {}
        self._frame: Callable[[Frame], Frame] = lambda frame: frame
        if not mask.keeps_secrets:
            self._mask_stacks(whole)

    def _mask_stacks(self, whole: Recording) -> None:
        """What the whole recording has worked out is shared, unless a name in it has to change."""
        frames = list(whole._all_frames())
        paths = {frame.file for frame in frames} | {frame.module for frame in frames}
        # Other functions are named by a symbol, and these by the program's own text.
        paths |= {frame.function for frame in frames if frame.kind in ("generated", "python")}
        new = _kept_apart(set(filter(None, paths)), self.mask)
        # Each secret is counted, whether or not an output shows the thread.
        for name in {name for kind in self._contents.samples for it in kind for name in it.name}:
            self._name(name)

        def masked(frame: Frame) -> Frame:
            texts = frame.function, frame.file, frame.module
            function, file, module = (old and new.get(old, old) for old in texts)
            return replace(frame, function=function, file=file, module=module)

        if new:
            self._frame = masked
            self._true_paths = {path: old for old, path in new.items()}
            self._refer_to(self._origins, whole.stack_table.masked(masked))

    @property
    def has_masked_stacks(self) -> bool:
        return bool(self._true_paths)

    def hotspot_rows(self, *arguments: Any, **choices: Any) -> HotspotRows:
        rows = super().hotspot_rows(*arguments, **choices)
        threads = [each._replace(name=self._name(each.name)) for each in rows.threads]
        return replace(rows, threads=threads, stacks=self.stack_table)

    def lock_rows(self, process: Selectors = None) -> list[LockRow]:
        def masked(row: LockRow) -> LockRow:
            it, path = row.lock, self.mask.path
            module = it.module and path(it.module)
            return row._replace(lock=replace(it, name=path(it.name), module=module))

        return list(map(masked, super().lock_rows(process)))

    def disassembly(self, *arguments: Any, **choices: Any) -> list[Disassembly]:
        """Its unsampled instructions may come from files that no stack has."""
        new = {old: path for path, old in self._true_paths.items()}
        path = cache(lambda old: old and (new.get(old) or self.mask.path(old)))
        frame = cache(lambda it: replace(it, file=path(it.file), module=path(it.module)))
        return [
            replace(
                it,
                function=path(it.function),
                module=path(it.module),
                instructions=tuple(
                    replace(each, frames=tuple(map(frame, each.frames))) for each in it.instructions
                ),
            )
            for it in super().disassembly(*arguments, **choices)
        ]

    def error_rows(self, process: Selectors = None) -> list[ErrorRow]:
        return [row._replace(error=self._error(row.error)) for row in super().error_rows(process)]

    def _error(self, it: ProgramError) -> ProgramError:
        is_cut = len(it.message or "") > _SHORTEST_CUT_MESSAGE
        return replace(
            it,
            message=it.message and self.mask.text(it.message, is_cut=is_cut),
            exception=it.exception and self.mask.path(it.exception),
            thread=it.thread and self._name(it.thread),
            threads=tuple(replace(each, name=self._name(each.name)) for each in it.threads),
        )

    def holder_rows(self, *arguments: Any, **choices: Any) -> list[HolderRow]:
        def masked(row: HolderRow) -> HolderRow:
            root, *others = map(self._shown_root, (row.root, *row.holder.shared_by))
            return replace(row, holder=replace(row.holder, root=root, shared_by=tuple(others)))

        return list(map(masked, super().holder_rows(*arguments, **choices)))

    def _shown_root(self, root: Root) -> Root:
        """Without a symbol, its name has its module's."""
        name = self.mask.path(root.name) if "+0x" in root.name else root.name
        return replace(root, name=name, module=root.module and self.mask.path(root.module))

    def threads(self) -> list[ThreadStack]:
        def masked(it: ThreadStack) -> ThreadStack:
            wait = it.waits_for and replace(it.waits_for, name=self.mask.path(it.waits_for.name))
            stack = tuple(map(self._frame, it.stack))
            return replace(it, thread_name=self._name(it.thread_name), stack=stack, waits_for=wait)

        return list(map(masked, super().threads()))

    @cached_property
    def host(self) -> str:
        return self.mask.path(self._contents.machine.host or "")

    def process(self, id: str) -> Process:
        if id not in self._processes:
            it = super().process(id)
            names, exe = tuple(map(self._name, it.names)), it.exe and self.mask.path(it.exe)
            self._processes[id] = replace(it, exe=exe, argv=self._arguments(it.argv), names=names)
        return self._processes[id]

    def tree(
        self, process: Selectors = None, *, begin_ns: int | None = None, end_ns: int | None = None
    ) -> list[Process]:
        found = super().tree(process, begin_ns=begin_ns, end_ns=end_ns)
        return [self.process(each.id) for each in found]

    def running(self) -> list[Process]:
        return [self.process(each.id) for each in super().running()]

    def gaps(self, process: Selectors = None) -> list[Gap]:
        return masked_gaps(super().gaps(process), self.mask)

    def tracepoints(self, process: Selectors = None) -> list[Tracepoint]:
        found = super().tracepoints(process)
        return [replace(each, name=self.mask.path(each.name)) for each in found]

    def events(self, name: str | Iterable[str] | None = None) -> Iterator[Event]:
        events, trace = super().events(name), self.event_trace
        return EventMask(self.mask, trace)(events) if trace else events

    def true_path(self, path: str) -> str:
        return self._true_paths.get(path, path)

    def source_lines(self, path: str) -> Sequence[str]:
        if path not in self._sources:
            lines = super().source_lines(self.true_path(path))
            self._sources[path] = _Lines(lines, self.mask)
        return self._sources[path]


def for_sharing(
    recording: Recording, mask: Mask, quoted: Callable[[Frame], bool] | None = None
) -> MaskedRecording:
    learn(mask, recording, quoted)
    return MaskedRecording(recording, mask)
