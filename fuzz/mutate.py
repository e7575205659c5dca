"""Changes metadata a token or a value at a time. Most changes of single bytes only break syntax."""

import json
import random
import re

_TSDL_WORDS = [
    "typedef",
    "typealias",
    "struct",
    "variant",
    "enum",
    "integer",
    "floating_point",
    "string",
    "const",
    "event",
    "stream",
    "clock",
    "env",
    "trace",
    "align",
    "size",
    "signed",
    "encoding",
    "map",
    "base",
    "id",
    "stream_id",
    "name",
    "fields",
    "context",
    "timestamp",
    "magic",
    "uuid",
    "crc32",
    "packet_size",
    "content_size",
    "event.fields.n",
    "stream.event.header.id",
    "env.x",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    "(",
    ")",
    ";",
    ",",
    ":",
    ":=",
    "=",
    "...",
    "-",
    "*",
    "0",
    "1",
    "7",
    "64",
    "65",
    "0xffffffffffffffff",
    "4294967296",
    '"\\u12"',
    '"a"',
]
_JSON_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    16,
    64,
    65,
    2**63,
    2**64,
    1.5,
    "",
    "\ud800",
    [],
    {},
    [[0, 1]],
]


def tsdl(data, rng):
    tokens = re.findall(rb"\w+|\s+|.", data, re.DOTALL) or [b""]
    at, other = rng.randrange(len(tokens)), rng.randrange(len(tokens))
    word = rng.choice(_TSDL_WORDS).encode()
    match rng.randrange(4):
        case 0:
            tokens[at] = word
        case 1:
            tokens.insert(at, b" %s " % word)
        case 2:
            kind = (tokens[at][:1].isdigit(), tokens[at][:1].isalpha())
            tokens[at] = rng.choice(
                [t for t in tokens if (t[:1].isdigit(), t[:1].isalpha()) == kind]
            )
        case 3:
            statements = data.split(b";")
            statements.insert(at % len(statements), statements[other % len(statements)])
            return b";".join(statements)
    return b"".join(tokens)


def _places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def ctf2(data, rng):
    try:
        fragments = [json.loads(record) for record in data.split(b"\x1e")[1:]]
        places = list(_places(fragments))
    except (ValueError, RecursionError):
        return None
    if not places:
        return None
    (owner, key), (source, name) = rng.choice(places), rng.choice(places)
    alike = [each[key] for each, other in places if other == key]
    copy = json.loads(json.dumps(rng.choice([source[name], rng.choice(alike)])))
    match rng.randrange(4):
        case 0:
            owner[key] = rng.choice(_JSON_VALUES)
        case 1:
            owner[key] = copy
        case 2:
            del owner[key]
        case 3 if isinstance(owner, list):
            owner.insert(key, copy)
        case 3:
            owner[str(name)] = copy
    return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments).encode()


def mutator(target, mutate_bytes):
    """For libFuzzer, whose own `mutate_bytes` makes the other changes."""
    change = {"tsdl": tsdl, "ctf2": ctf2}[target]

    def mutate(data, limit, seed):
        rng = random.Random(seed)
        changed = change(data, rng) if rng.random() < 0.7 else None
        return mutate_bytes(data, limit) if changed is None else changed[:limit]

    return mutate
