"""Reads exports back, with each format's own tool or schema where it has one."""

import json
import re
import subprocess
from collections import Counter

from support.lab import need


def reported(lab, path):
    """By view, the total that the reporting commands give."""
    usage, leaks = lab.json("heap", path)["usage"], lab.json("leaks", path)["leaks"]
    return {
        "cpu": lab.json("hotspots", path)["cpu_ns"],
        "off-cpu": lab.json("hotspots", "--off-cpu", path)["cpu_ns"],
        "allocated": sum(each["allocated_bytes"] for each in usage),
        "peak": sum(each["peak_bytes"] for each in usage),
        "leaks": sum(each["bytes"] for each in leaks if each["kind"] != "reachable"),
    }


def folded(path):
    """Values by stack, outermost first."""
    rows = (line.rpartition(" ") for line in path.read_text().split("\n")[:-1])
    return Counter({tuple(stack.split(";")): int(value) for stack, _, value in rows})


def speedscope(path):
    document = json.loads(path.read_text())
    (profile,) = document["profiles"]
    assert profile["endValue"] == sum(profile["weights"])
    stacks = Counter()
    for indexes, weight in zip(profile["samples"], profile["weights"], strict=True):
        stacks[tuple(document["shared"]["frames"][index]["name"] for index in indexes)] += weight
    return stacks


def go_pprof(path, *flags):
    need("go")
    done = subprocess.run(["go", "tool", "pprof", *flags, path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def pprof_total(path, unit):
    return int(re.search(rf"of (\d+){unit} total", go_pprof(path, "-top", f"-unit={unit}"))[1])


class Perfetto:
    """Fails on a field that the official schema lacks, and on a reference to nothing."""

    def __init__(self, path):
        from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

        trace = Trace.FromString(path.read_bytes())
        size = trace.ByteSize()
        trace.DiscardUnknownFields()
        assert trace.ByteSize() == size
        self.tracks, self.samples, self.dumps, self.events = {}, [], [], []
        self._interned = {}
        for packet in trace.packet:
            for field, entries in packet.interned_data.ListFields():
                self._interned |= {(field.name, entry.iid): entry for entry in entries}
            kind = packet.WhichOneof("data")
            if kind == "track_descriptor":
                self.tracks[packet.track_descriptor.uuid] = packet.track_descriptor
            elif kind == "perf_sample":
                sample = packet.perf_sample
                self.samples.append((packet.timestamp, sample, self.stack(sample.callstack_iid)))
            elif kind == "profile_packet":
                self.dumps.append((packet.timestamp, packet.profile_packet))
            elif kind == "track_event":
                self.events.append(self._event(packet.timestamp, packet.track_event))
        self.events.sort(key=lambda event: event["at"])

    def stack(self, iid):
        frames = (
            self._interned["frames", id] for id in self._interned["callstacks", iid].frame_ids
        )
        return [self._interned["function_names", f.function_name_id].str.decode() for f in frames]

    def _event(self, at, event):
        name = self._interned["event_names", event.name_iid].name if event.name_iid else event.name
        fields = {
            self._interned["debug_annotation_names", each.name_iid].name: getattr(
                each, each.WhichOneof("value") or "array_values"
            )
            for each in event.debug_annotations
        }
        track = self.tracks[event.track_uuid]
        return {"at": at, "name": name, "fields": fields, "track": track, "event": event}

    def slices(self):
        """As Perfetto pairs them: an end closes the latest slice of its track."""
        open_on, found = {}, []
        for each in self.events:
            if each["event"].type == each["event"].TYPE_SLICE_BEGIN:
                open_on.setdefault(each["track"].uuid, []).append(each)
            elif each["event"].type == each["event"].TYPE_SLICE_END:
                found.append(open_on[each["track"].uuid].pop() | {"end": each["at"]})
        return found + [each | {"end": None} for rest in open_on.values() for each in rest]
