"""The tracepoints that a binary offers, read without running it."""

from __future__ import annotations

import re
from contextlib import closing
from dataclasses import dataclass

from forktail.errors import InputError
from forktail.probes.lttng import tracepoint_names
from forktail.probes.usdt import read_probes
from forktail.symbols.elf import PT_LOAD, Elf, ElfError, ElfFile

_DESCRIPTION = re.compile(
    rb"FORKTAIL1\|(event|span|counter)\|(\w+)\|([^|:\0]*):FT_N_([^|\0]+)\|([^\0]*)\0"
)
_LONGEST_DESCRIPTION = 8192


@dataclass(frozen=True, slots=True, order=True)
class Offer:
    name: str
    kind: str
    level: str
    """Empty, like the fields, for one of LTTng-UST's: its provider may be in another file."""
    fields: tuple[tuple[str, str], ...]
    """The name and type of each."""


def _field(text: str) -> tuple[str, str]:
    type, name, *_ = *text.split(), "", ""
    return name, f"{type[1:]}[]" if type.startswith("[") else type


def _own(elf: Elf) -> set[Offer]:
    offers = set()
    for segment in (segment for segment in elf.segments if segment.type == PT_LOAD):
        tail = b""
        for chunk in elf.chunks(segment.offset, segment.size):
            for match in _DESCRIPTION.finditer(tail + chunk):
                kind, level, provider, name, fields = (
                    x.decode(errors="replace") for x in match.groups()
                )
                listed = tuple(map(_field, fields.split(";")[:-1]))
                offers.add(Offer(f"{provider}:{name}", kind, level, listed))
            tail = chunk[-_LONGEST_DESCRIPTION:]
    return offers


def offers(path: str) -> list[Offer]:
    try:
        with closing(ElfFile(path)) as elf:
            found = _own(elf) | {Offer(name, "lttng", "", ()) for name in tracepoint_names(elf)}
            for probe in read_probes(elf):
                numbered = enumerate(probe.arguments)
                fields = tuple((f"arg{i}", t.replace("s", "i")) for i, (t, how) in numbered if how)
                found.add(Offer(probe.name, "usdt", "info", fields))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ElfError as error:
        raise InputError(f"{path}: {error}; give a program or a shared library") from None
    return sorted(found)
