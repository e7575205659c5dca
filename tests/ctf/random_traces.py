"""Random traces of random types, with the events that a reader must find in them."""

import json
import random
import uuid
import zlib
from dataclasses import dataclass

from ctf.random_types import Array, Bits, Int, Struct, Types, Variant

ID, CLOCK = "event-record-class-id", "default-clock-timestamp"
OFFSET_S = 1_700_000_000


@dataclass
class Packet:
    data: bytes
    events: list


def seen(events):
    return [(event.time_ns, event.name, event.fields, event.context) for event in events]


class Uuid(Array):
    def json(self):
        return {"type": "static-length-blob", "length": 16, "roles": ["metadata-stream-uuid"]}


class RandomTrace:
    """`streams` holds each file's packets. `events` are as `seen` gives them, in time order."""

    def __init__(self, seed, ctf2=None, packets=6, events=12, page=None):
        rng = self.rng = random.Random(seed)
        self.ctf2 = rng.random() < 0.4 if ctf2 is None else ctf2
        self.big = big = rng.random() < 0.5
        self.checksummed = not self.ctf2 and not page and rng.random() < 0.4
        self.uuid = rng.randbytes(16) if rng.random() < 0.8 else None
        self.frequency = rng.choice([10**9, 10**9, 10**6])
        self.page = page

        def word(bits, role=None):
            return Int(bits, 8, big, role=role)

        header = {"magic": word(32, "packet-magic-number")}
        header |= {"uuid": Uuid(word(8), 16)} if self.uuid else {}
        header["stream_id"] = word(32, "data-stream-class-id")
        self.header = Struct(header | {"stream_instance_id": word(64, "data-stream-id")})
        context = {
            "timestamp_begin": word(64, CLOCK),
            "timestamp_end": word(64, f"packet-end-{CLOCK}"),
            "content_size": word(64, "packet-content-length"),
            "packet_size": word(64, "packet-total-length"),
            "packet_seq_num": word(64, "packet-sequence-number"),
            "events_discarded": word(32, "discarded-event-record-counter-snapshot"),
        }
        if rng.random() < 0.3:
            del context["packet_seq_num"]
        context |= {"crc32": word(32)} if self.checksummed else {}
        self.context = Struct(context | {"cpu_id": word(32)})

        # LTTng's two headers, or a plain one.
        self.id_bits, self.time_bits = rng.choice([(5, 27), (16, 32), (8, 64)])
        time = Int(self.time_bits, 1, big, role=CLOCK)
        self.event_header = Struct({"id": word(8, ID), "timestamp": time})
        if self.time_bits < 64:
            top = (1 << self.id_bits) - 1
            labels = [("compact", 0, top - 1), ("extended", top, top)]
            extended = Struct({"id": word(32, ID), "timestamp": word(64, CLOCK)})
            choice = Variant("id", labels, [Struct({"timestamp": time}), extended])
            id = Int(self.id_bits, 1, big, labels=labels, role=ID)
            self.event_header = Struct({"id": id, "v": choice}, 8)
        types = Types(rng, big, self.ctf2)
        self.common = types.struct(0) if rng.random() < 0.3 else None
        self.types = {id: types.struct(2) for id in (0, 1, 2, 200)[: rng.randrange(1, 5)]}

        self.streams = {
            f"ch_{n}": self._stream(n, packets, events) for n in range(rng.randint(1, 3))
        }
        self.events = sorted(
            (event for stream in self.streams.values() for each in stream for event in each.events),
            key=lambda event: event[0],
        )

    def _stream(self, cpu, packets, events):
        # No two events have the same time, so there is one right order.
        self.clock = 2**33 + cpu
        return [self._packet(cpu, n, self.rng.randrange(events + 1)) for n in range(packets)]

    def _packet(self, cpu, sequence, count):
        rng, out, begin, events = self.rng, Bits(), self.clock, []
        out.put(0, self._head_bytes() * 8, False)
        for _ in range(count):
            id, step = rng.choice([*self.types]), 4 * rng.choice([1, 99, 2**20, 2**24, 2**26])
            self.clock += step
            out.align(8)
            if self.time_bits < 64 and (step >> self.time_bits or id >= (1 << self.id_bits) - 1):
                out.put(-1, self.id_bits, self.big)
                out.align(8)
                out.put(id, 32, self.big)
                out.put(self.clock, 64, self.big)
            else:
                out.put(id, self.id_bits, self.big)
                out.put(self.clock, self.time_bits, self.big)
            context = {"cpu_id": cpu} | (self.common.write(out, rng, {}) if self.common else {})
            time_ns = OFFSET_S * 10**9 + self.clock * (10**9 // self.frequency)
            events.append((time_ns, f"type{id}", self.types[id].write(out, rng, {}), context))
        content, content_bytes = out.position, len(out.data)
        out.align(8 * (self.page or rng.choice([1, 1, 64])))
        values = {
            "magic": 0xC1FC1FC1,
            "stream_instance_id": cpu,
            "timestamp_begin": begin,
            "timestamp_end": self.clock,
            "content_size": content,
            "packet_size": out.position,
            "packet_seq_num": sequence,
            "cpu_id": cpu,
        }
        head = Bits()
        for name, type in (self.header.members | self.context.members).items():
            head.put_bytes(self.uuid) if name == "uuid" else type.put(head, values.get(name, 0))
        data = head.data + out.data[len(head.data) :]
        if self.checksummed:
            at = len(head.data) - 8
            checksum = zlib.crc32(data[:at] + data[at + 4 : content_bytes])
            data[at : at + 4] = checksum.to_bytes(4, "big" if self.big else "little")
        self.clock += 4
        return Packet(bytes(data), events)

    def _head_bytes(self):
        members = (self.header.members | self.context.members).values()
        return sum(16 if isinstance(type, Uuid) else type.bits // 8 for type in members)

    def metadata(self):
        return (self._json() if self.ctf2 else self._tsdl()).encode()

    def _tsdl(self):
        id = f'uuid = "{uuid.UUID(bytes=self.uuid)}";' if self.uuid else ""
        common = f"event.context := {self.common.tsdl('')}" if self.common else ""
        events = "".join(
            f"event {{ name = type{id}; id = {id}; stream_id = 0;\nfields := {type.tsdl('')} }};\n"
            for id, type in self.types.items()
        )
        return f"""/* CTF 1.8 */
            trace {{ major = 1; minor = 8; byte_order = {"be" if self.big else "le"}; {id}
                packet.header := {self.header.tsdl("")} }};
            clock {{ name = c; freq = {self.frequency}; offset_s = {OFFSET_S}; }};
            stream {{ id = 0; packet.context := {self.context.tsdl("")}
                event.header := {self.event_header.tsdl("")} {common} }};\n{events}"""

    def _json(self):
        stream = {
            "type": "data-stream-class",
            "default-clock-class-id": "c",
            "packet-context-field-class": self.context.json(),
            "event-record-header-field-class": self.event_header.json(),
        }
        if self.common:
            stream["event-record-common-context-field-class"] = self.common.json()
        clock = {
            "id": "c",
            "frequency": self.frequency,
            "offset-from-origin": {"seconds": OFFSET_S},
        }
        events = [
            {"id": id, "name": f"type{id}", "payload-field-class": type.json()}
            for id, type in self.types.items()
        ]
        fragments = [
            {"type": "preamble", "version": 2} | ({"uuid": [*self.uuid]} if self.uuid else {}),
            {"type": "trace-class", "packet-header-field-class": self.header.json()},
            {"type": "clock-class"} | clock,
            stream,
            *({"type": "event-record-class"} | event for event in events),
        ]
        return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments)

    def files(self):
        return {name: b"".join(p.data for p in packets) for name, packets in self.streams.items()}

    def write(self, folder, files=None):
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in {"metadata": self.metadata(), **(files or self.files())}.items():
            (folder / name).write_bytes(data)
        return folder
