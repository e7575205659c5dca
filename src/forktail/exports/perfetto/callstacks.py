"""Stacks as Perfetto's interned callstacks. Comments name the field numbers."""

from __future__ import annotations

from forktail import bulk
from forktail.analysis.names import function_name
from forktail.bulk import Column
from forktail.exports.perfetto.packets import Packets
from forktail.exports.wire import messages, number, tag, varints
from forktail.model.frames import Frame
from forktail.output.memo import Memo
from forktail.recording.stacks.table import StackTable
from forktail.recording.stacks.tree import ROOT, Keyed


class Callstacks:
    """A callstack's id is a node of a tree of frames. Each is interned before its first use."""

    def __init__(self, packets: Packets, table: StackTable) -> None:
        self._packets = packets
        self._functions, self._build_ids = packets.strings(5), packets.strings(16)
        self._path_parts, self._sources = packets.strings(17), packets.strings(18)
        self._mappings: Memo[str, int] = Memo(self._add_mapping)
        self._tree: Keyed[Frame] = Keyed()
        self._frames = self._tree.by_key(self._add_frame)
        self._nodes = table.keyed(self._tree, lambda frame: frame)
        self._is_interned = bulk.filled(True, 1)

    def _add_mapping(self, module: str, iid: int) -> int:
        parts = [number(7, self._path_parts[part]) for part in module.split("/") if part]
        return self._packets.intern(19, iid, number(2, self._build_ids[""]), *parts)

    def _add_frame(self, frame: Frame) -> bytes:
        fields = [
            number(2, self._functions[function_name(frame)]),
            number(3, self._mappings[frame.module or ""]),
            number(4, frame.offset or 0),  # rel_pc
        ]
        if frame.file and frame.line:
            fields += [number(5, self._sources[frame.file]), number(6, frame.line)]
        iid = self._packets.intern(6, self._tree.labels[frame] + 1, *fields)
        return number(2, iid)  # as one of Callstack.frame_ids

    def ids(self, stacks: Column, root: Frame | None = None) -> Column:
        """They are yet to be interned."""
        start = self._tree.add_keys([root]) if root else ROOT
        return self._nodes.below(bulk.repeated(start, len(stacks)), stacks)

    def intern(self, ids: Column) -> None:
        self._is_interned += bulk.filled(False, len(self._tree) - len(self._is_interned))
        new = bulk.distinct(bulk.take(ids, bulk.among(bulk.take(self._is_interned, ids), [False])))
        bulk.put(self._is_interned, new, bulk.filled(True, len(new)))
        frames = self._tree.spelled(new, self._frames, from_the_root=True)
        self._packets.intern_all(list(messages(7, tag(1), varints(new), frames)))

    def interned(self, stacks: Column) -> Column:
        self.intern(ids := self.ids(stacks))
        return ids
