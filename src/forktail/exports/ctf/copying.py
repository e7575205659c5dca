"""Copies each stream of a recording's events to a channel, with its losses marked."""

from __future__ import annotations

from collections.abc import Callable

from forktail.ctf import Trace, _decoder
from forktail.ctf.damage import Damage, Discard, Loss
from forktail.ctf.packets import Packet
from forktail.ctf.plan import Plan
from forktail.ctf.stream import StreamReader
from forktail.exports.ctf.channels import Channel
from forktail.exports.ctf.metadata import Metadata
from forktail.exports.ctf.payloads import PayloadMask
from forktail.exports.ctf.stacks import FirstUses
from forktail.exports.ctf.writers import Writers
from forktail.exports.job import Job

# babeltrace2 stops where time goes back in a stream, so such events go to a further file.
_MOST_CHANNELS_FOR_ONE = 64


class Copy:
    def __init__(self, job: Job, trace: Trace, metadata: Metadata) -> None:
        self._job = job
        self._trace = trace
        self._metadata = metadata
        self._writers = Writers(job)
        self.mask = PayloadMask(job.recording.mask, trace)
        streams = (stream for folder in trace.folders for stream in folder.plan.streams)
        self.origin_ns = min((it.clock.origin for it in streams if it.clock), default=0)
        self.count = self.left_out = 0
        self.stacks: FirstUses = {}

    def run(self, new_channel: Callable[[], Channel]) -> None:
        self._new_channel = new_channel
        request = self._trace.request(None, self._job.begin_ns, self._job.end_ns)
        request.extra = lambda piece: self._metadata.treatments[piece.folder.plan]
        for reader in self._trace.readers(request)[1]:
            self._copy_stream(reader)

    def _copy_stream(self, reader: StreamReader) -> None:
        self._channels: list[Channel] = []
        for item in reader.items():
            if isinstance(item, Loss):
                self._mark(item, reader.packet)
            elif reader.packet:
                self._copy_run(item, reader.packet, reader.piece.folder.plan)
        for channel in self._channels:
            channel.finish()

    def _channel(self, clock: int | None = None) -> Channel | None:
        """One that can take an event at `clock`."""
        for channel in self._channels:
            if clock is None or channel.clock <= clock:
                return channel
        if len(self._channels) == _MOST_CHANNELS_FOR_ONE:
            return None
        self._channels.append(self._new_channel())
        return self._channels[-1]

    def _lose(self, packets: int, events: int, begin_ns: int | None, end_ns: int | None) -> None:
        begin, end = (at and max(at - self.origin_ns, 0) for at in (begin_ns, end_ns))
        if channel := self._channel():
            channel.mark_loss(packets, events, begin, end)

    def _mark(self, loss: Loss, packet: Packet | None) -> None:
        if isinstance(loss, Discard) and packet and self._writers.may_have_dropped(packet):
            self._lose(0, loss.count, loss.begin_ns, loss.end_ns)
        elif isinstance(loss, Damage) and loss.code not in ("out-of-order", "bad-counter"):
            # How many events it held is unknown, so it is marked as packets.
            self._lose(loss.packets or 1, 0, loss.begin_ns, loss.end_ns)

    def _copy_run(self, run: _decoder.Run, packet: Packet, plan: Plan) -> None:
        origin = packet.stream.clock.origin if packet.stream.clock else self.origin_ns
        first, last = _decoder.run_clocks(run)
        for first_ns, last_ns, context in self._writers.stretches(
            packet, first + origin, last + origin
        ):
            what = run, context, (first_ns - origin, last_ns - origin), origin - self.origin_ns
            copied = _decoder.copy_run(*what, None)
            if self.mask.may_change(*copied[6:]):
                copied = _decoder.copy_run(*what, self.mask.replacements(run, plan))
            events, count, left_out, begin, end, stacks = copied[:6]
            if count and (channel := self._channel(begin)):
                channel.put(events, begin, end)
                self.count += count
                for number, clock in stacks.items():
                    use = clock, context
                    self.stacks[number] = min(self.stacks.get(number, use), use)
            else:
                left_out += count
            if left_out:
                self.left_out += left_out
                self._lose(0, left_out, first_ns, last_ns)
