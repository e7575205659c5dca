"""The USDT probes of a binary, from the notes that <sys/sdt.h> leaves in it."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass

from forktail.symbols.elf import Elf, ElfError

_NOTE_TYPE = 3
_ARGUMENT = re.compile(r"(-?)(\d+)(f?)@(\[.*?\]|\S+)")


@dataclass(frozen=True, slots=True)
class Probe:
    name: str
    place: str
    """Its offset in the file, and that of its semaphore, as the kernel takes them."""
    arguments: list[tuple[str, str | None]]
    """For each, its type such as s32, and how the kernel fetches it, if it can."""
    pointer_bits: int


def _register(name: str) -> str | None:
    """The kernel knows each by one name, whatever part of it is meant."""
    if match := re.fullmatch(r"%(r\d+)[dwb]?", name):
        return f"%{match[1]}"
    if match := re.fullmatch(r"%[re]?([abcd])[xl]", name):
        return f"%{match[1]}x"
    if match := re.fullmatch(r"%[re]?([sd]i|[bs]p)l?", name):
        return f"%{match[1]}"
    if match := re.fullmatch(r"[xw](\d+)|sp", name):
        return f"%x{match[1]}" if match[1] else "%sp"
    return None


def _fetch(operand: str) -> str | None:
    """None for a symbol, an indexed address or a floating-point register."""
    if match := re.fullmatch(r"[$#]?(-?\d+)", operand):
        return f"\\{match[1]}"
    if match := re.fullmatch(r"(-?\d*)\((%\w+)\)", operand):
        offset, base = match.groups()
    elif match := re.fullmatch(r"\[(\w+)(?:, *#?(-?\d+))?\]", operand):
        base, offset = match.groups()
    else:
        return _register(operand)
    return (register := _register(base)) and f"{int(offset or 0):+}({register})"


def _notes(elf: Elf) -> list[bytes]:
    section = elf.section(".note.stapsdt")
    notes = elf.split_notes(elf.contents(section) if section else b"")
    return [value for _, kind, value in notes if kind == _NOTE_TYPE]


def read_probes(elf: Elf) -> list[Probe]:
    """Raises ElfError if the notes are damaged."""
    head, probes = struct.Struct(elf.order + ("3Q" if elf.is_64 else "3I")), []
    anchor = elf.section(".stapsdt.base")
    for note in _notes(elf):
        texts = note[head.size :].decode(errors="replace").split("\0")
        if len(texts) < 3:
            raise ElfError("a damaged USDT note")
        address, base, semaphore = head.unpack_from(note)
        shift = anchor.address - base if anchor else 0  # the file may have been prelinked
        place = f"{elf.file_offset(address + shift):#x}"
        place += f"({elf.file_offset(semaphore + shift):#x})" if semaphore else ""
        arguments = [
            (f"{'s' if sign else 'x' if real else 'u'}{8 * int(size)}", _fetch(operand))
            for sign, size, real, operand in _ARGUMENT.findall(texts[2])
        ]
        name = re.sub(r"[^\w:.-]", "_", f"usdt:{texts[0]}:{texts[1]}", flags=re.ASCII)
        probes.append(Probe(name, place, arguments, 64 if elf.is_64 else 32))
    return probes
