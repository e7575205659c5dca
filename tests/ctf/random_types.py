"""Random field types. Each declares itself in both languages, and writes a random value.

Nothing here shares code with the reader.
"""

import itertools
import struct

WORDS = ["", "a", "sshd", "/usr/lib/libc.so.6", "café €", 'q"\\?', "line\nbreak", "\U0001f980"]


class Bits:
    def __init__(self):
        self.data, self.position = bytearray(), 0

    def align(self, bits):
        self.position += -self.position % bits
        self.data += bytes(-(-self.position // 8) - len(self.data))

    def put(self, value, bits, big_endian):
        start, self.position = self.position, self.position + bits
        self.align(1)
        self.patch(start, value, bits, big_endian)

    def patch(self, start, value, bits, big_endian):
        order, place = "big" if big_endian else "little", slice(start // 8, -(-(start + bits) // 8))
        shift = -(start + bits) % 8 if big_endian else start % 8
        word = int.from_bytes(self.data[place], order) | value % (1 << bits) << shift
        self.data[place] = word.to_bytes(len(self.data[place]), order)

    def put_bytes(self, data):
        self.align(8)
        self.data += data
        self.position += 8 * len(data)


def location(name):
    return {"path": [name]}


class Int:
    def __init__(self, bits, align, big, signed=False, below=None, labels=(), role=None, base=10):
        self.bits, self.align, self.big, self.signed = bits, align, big, signed
        self.below, self.labels, self.role, self.base = below, labels, role, base

    def tsdl(self, name):
        clock = " map = clock.c.value;" if self.role and "clock" in self.role else ""
        text = (
            f"integer {{ size = {self.bits}; align = {self.align}; signed = {int(self.signed)}; "
            f"base = {self.base}; byte_order = {'be' if self.big else 'le'};{clock} }}"
        )
        ranges = ", ".join(f"{label} = {low} ... {high}" for label, low, high in self.labels)
        return f"enum : {text} {{ {ranges} }} {name};" if ranges else f"{text} {name};"

    def layout(self, kind):
        order = "big-endian" if self.big else "little-endian"
        head = {"type": f"fixed-length-{kind}", "length": self.bits}
        return head | {"alignment": self.align, "byte-order": order}

    def json(self):
        field = self.layout("signed-integer" if self.signed else "unsigned-integer")
        field["preferred-display-base"] = self.base
        if self.labels:
            field["mappings"] = {label: [[low, high]] for label, low, high in self.labels}
        return field | ({"roles": [self.role]} if self.role else {})

    def put(self, out, value):
        out.align(self.align)
        out.put(value, self.bits, self.big)

    def write(self, out, rng, _):
        value = rng.getrandbits(self.bits) - (self.signed << self.bits - 1)
        value = rng.randrange(self.below) if self.below else value
        self.put(out, value)
        labels = tuple(label for label, low, high in self.labels if low <= value <= high)
        return (value, labels) if self.labels else value


class Float(Int):
    def tsdl(self, name):
        digits = "exp_dig = {}; mant_dig = {};".format(*{32: (8, 24), 64: (11, 53)}[self.bits])
        order = "be" if self.big else "le"
        return f"floating_point {{ {digits} align = {self.align}; byte_order = {order}; }} {name};"

    def json(self):
        return self.layout("floating-point-number")

    def write(self, out, rng, _):
        value = rng.randrange(-1000, 1000) / 8
        self.put(out, int.from_bytes(struct.pack({16: ">e", 32: ">f", 64: ">d"}[self.bits], value)))
        return value


class Bool(Int):
    def json(self):
        return self.layout("boolean")

    def write(self, out, rng, _):
        self.put(out, value := rng.choice([0, 1, 1 << self.bits - 1]))
        return bool(value)


class Leb128:
    align = 8

    def __init__(self, signed):
        self.signed = signed

    def json(self):
        return {"type": f"variable-length-{'' if self.signed else 'un'}signed-integer"}

    def write(self, out, rng, _):
        bits = rng.choice([1, 7, 8, 33, 64])
        rest = value = rng.getrandbits(bits) - (self.signed << bits - 1)
        while not (-64 <= rest < 64 if self.signed else rest < 128):
            out.put_bytes(bytes([rest & 127 | 128]))
            rest >>= 7
        out.put_bytes(bytes([rest & 127]))
        return value


class String:
    """With a size, it is in an array of that many bytes."""

    align = 8

    def __init__(self, encoding="utf-8", size=None):
        self.encoding, self.size = encoding, size

    def tsdl(self, name):
        array = f"integer {{ size = 8; align = 8; encoding = UTF8; }} {name}[{self.size}];"
        return array if self.size else f"string {name};"

    def json(self):
        kind = "static-length-string" if self.size else "null-terminated-string"
        return {"type": kind, "encoding": self.encoding, "length": self.size}

    def write(self, out, rng, _):
        word = rng.choice(WORDS)
        data = (word + "\0").encode(self.encoding)
        out.put_bytes(data.ljust(self.size or 0, b"?"))
        return word


class Array:
    """`length` is a number, or the name of an earlier field."""

    def __init__(self, element, length):
        self.element, self.length, self.align = element, length, element.align

    def tsdl(self, name):
        return self.element.tsdl(f"{name}[{self.length}]")

    def json(self):
        field = {"element-field-class": self.element.json()}
        if isinstance(self.length, int):
            return field | {"type": "static-length-array", "length": self.length}
        place = location(self.length)
        return field | {"type": "dynamic-length-array", "length-field-location": place}

    def write(self, out, rng, earlier):
        out.align(self.align)
        length = earlier.get(self.length, self.length)
        return [self.element.write(out, rng, earlier) for _ in range(length)]


class Struct:
    def __init__(self, members, align=1):
        self.members, self.least = members, align
        self.align = max([align, *(type.align for type in members.values())])

    def tsdl(self, name):
        members = " ".join(type.tsdl(key) for key, type in self.members.items())
        return f"struct {{ {members} }} align({self.least}) {name};"

    def json(self):
        members = [{"name": key, "field-class": type.json()} for key, type in self.members.items()]
        return {"type": "structure", "member-classes": members, "minimum-alignment": self.least}

    def write(self, out, rng, _):
        out.align(self.align)
        values = {}
        for key, type in self.members.items():
            values[key] = type.write(out, rng, values)
        return values


class Variant:
    """`labels` are those of the enum named `tag`, one for each option."""

    align = 1

    def __init__(self, tag, labels, options):
        self.tag, self.options = tag, list(zip(labels, options, strict=True))

    def tsdl(self, name):
        options = " ".join(type.tsdl(label) for (label, _, _), type in self.options)
        return f"variant <{self.tag}> {{ {options} }} {name};"

    def json(self):
        options = [
            {"name": label, "field-class": type.json(), "selector-field-ranges": [[low, high]]}
            for (label, low, high), type in self.options
        ]
        place = location(self.tag)
        return {"type": "variant", "selector-field-location": place, "options": options}

    def write(self, out, rng, earlier):
        (type,) = (t for (_, low, high), t in self.options if low <= earlier[self.tag][0] <= high)
        return type.write(out, rng, earlier)


class Optional:
    align = 1

    def __init__(self, flag, content):
        self.flag, self.content = flag, content

    def json(self):
        field = {"type": "optional", "field-class": self.content.json()}
        return field | {"selector-field-location": location(self.flag)}

    def write(self, out, rng, earlier):
        return self.content.write(out, rng, earlier) if earlier[self.flag] else None


class Types:
    """With `ctf2`, also those that CTF 1.8 lacks."""

    def __init__(self, rng, big, ctf2):
        self.rng, self.big, self.ctf2 = rng, big, ctf2
        self.names = (f"f{number}" for number in itertools.count())

    def struct(self, depth):
        members = {}
        for _ in range(self.rng.randrange(1, 5)):
            name = next(self.names)
            members[name] = self.field(depth, members)
        return Struct(members, self.rng.choice([1, 1, 8, 32]))

    def earlier(self, siblings, type):
        siblings[name := next(self.names)] = type
        return name

    def field(self, depth, siblings):
        rng, big = self.rng, self.big
        kind = rng.randrange(11 if depth else 6)
        if kind == 0:
            return Int(rng.randrange(1, 65), 1, big, rng.random() < 0.5)
        if kind in (1, 2):
            bits, base = rng.choice([8, 16, 32, 64]), rng.choice([10, 10, 16])
            return Int(bits, rng.choice([8, bits]), rng.random() < 0.5, kind == 1, base=base)
        if kind == 3:
            return Float(rng.choice([16, 32, 64][not self.ctf2 :]), rng.choice([8, 32]), big)
        if kind == 4:
            encoding = rng.choice(["utf-8", "utf-16be", "utf-32le"]) if self.ctf2 else "utf-8"
            return String(encoding, rng.choice([None, None, 80]))
        if kind == 5:
            labels = [("low", 0, 3), ("odd", 3, 3), ("high", 9, 99)]
            unusual = self.ctf2 and rng.random() < 0.5
            return Leb128(rng.random() < 0.5) if unusual else Int(7, 1, big, False, 12, labels)
        if kind == 6:
            return self.struct(depth - 1)
        if kind == 7 and self.ctf2:
            flag = self.earlier(siblings, Bool(rng.choice([1, 8]), 1, big))
            return Optional(flag, self.field(depth - 1, siblings))
        if kind == 8:
            labels = [("one", 0, 0), ("few", 1, 4), ("many", 5, 7)]
            tag = self.earlier(siblings, Int(rng.choice([3, 8]), 1, big, False, 8, labels))
            return Variant(tag, labels, [self.field(depth - 1, siblings) for _ in labels])
        length = rng.randrange(4)
        if kind == 9:
            length = self.earlier(siblings, Int(rng.choice([5, 32]), 1, big, below=5))
        return Array(self.field(depth - 1, siblings), length)
