"""Who wrote a packet's events: its thread, and which of the processes that have had its pid."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from forktail.ctf.packets import Packet
from forktail.errors import InputError
from forktail.exports.ctf.metadata import EVENT_CONTEXT
from forktail.exports.job import Job

_CONTEXT_FIELDS = ("pid", "tid", "procname")


class Stretch(NamedTuple):
    first_ns: int
    last_ns: int
    context: bytes


def _context(packet: Packet) -> tuple[int, int, bytes]:
    """The fields of a recording's packet context are of fixed sizes, and end its head."""
    found, end = {}, len(packet.head)
    scope = packet.stream.packet_context
    for node in reversed(scope.children if scope else []):
        start = end - node.type.min_bits // 8
        found[node.name], end = packet.head[start:end], start
    if not all(name in found for name in _CONTEXT_FIELDS):
        raise InputError("the events do not say which thread wrote them; try forktail repair")
    pid, tid = (int.from_bytes(found[name], "little", signed=True) for name in ("pid", "tid"))
    return pid, tid, found["procname"].partition(b"\0")[0]


class Writers:
    def __init__(self, job: Job) -> None:
        recording = job.recording
        self._mask = recording.mask
        self._name = cache(self._masked_name)
        self._wants_all = not job.process
        chosen = {each.id for each in recording.tree(job.process)}
        # By pid: when each process began to have it, and its `vpid`, or None if it is not wanted.
        self._starts: defaultdict[int, list[int]] = defaultdict(list)
        self._vpids: defaultdict[int, list[int | None]] = defaultdict(list)
        for each in sorted(recording.tree(), key=lambda each: each.start_ns):
            vpid, vpids = each.ns_pid if each.id in chosen else None, self._vpids[each.pid]
            if not vpids or vpids[-1] != vpid:
                self._starts[each.pid].append(each.start_ns)
                vpids.append(vpid)

    def stretches(self, packet: Packet, first_ns: int, last_ns: int) -> Iterator[Stretch]:
        """The parts of that time in which the packet's pid was a wanted process's."""
        pid, tid, name = _context(packet)
        starts = self._starts.get(pid, [0])
        vpids = self._vpids.get(pid, [pid if self._wants_all else None])
        first, last = (max(bisect_right(starts, at) - 1, 0) for at in (first_ns, last_ns))
        for index in range(first, last + 1):
            if (vpid := vpids[index]) is not None:
                yield Stretch(
                    first_ns if index == first else starts[index],
                    last_ns if index == last else starts[index + 1] - 1,
                    EVENT_CONTEXT.pack(vpid, tid, self._name(name)),
                )

    def may_have_dropped(self, packet: Packet) -> bool:
        """Whether the events that it counts as discarded may be a wanted process's."""
        pid, tid, _ = _context(packet)
        is_of_one = not tid and pid in self._vpids
        return not is_of_one or any(vpid is not None for vpid in self._vpids[pid])

    def _masked_name(self, name: bytes) -> bytes:
        text = self._mask.name(name.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")
