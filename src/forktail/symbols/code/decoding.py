"""Bytes to instructions, by capstone."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

Mode = Literal["x86-64", "i386", "aarch64", "arm", "thumb", "data"]

UNKNOWN = "(unknown)"
_BRANCH = {
    "x86": re.compile(r"(?:bnd |notrack )?(?:j|call|loop|xbegin)\w*$"),
    "arm": re.compile(
        r"(?:[ct]bn?z|b(?:lx?)?\.?(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|al)?(?:\.w)?)$"
    ),
}
_DESTINATION = re.compile(r"(?:^|#)(0x[0-9a-f]+|\d)$")
_FROM_RIP = re.compile(r"(-?(?:0x[0-9a-f]+|\d))?\(%rip\)")
_FROM_PC = re.compile(r"\[pc(?:, #(-?\w+))?\]$")
_LONGEST_X86 = 15
_VECTOR_PREFIX_BYTES = {0xC5: 2, 0xC4: 3, 0x62: 4}
_WITH_IMMEDIATE = frozenset((0x70, 0x71, 0x72, 0x73, 0xC2, 0xC4, 0xC5, 0xC6))
# Each call into capstone copies its input, and decodes all of it before it yields anything.
_WINDOW = 1 << 16


class Decoded(NamedTuple):
    address: int
    code: bytes
    mnemonic: str
    operands: str
    target: int | None = None
    """Where a direct call or jump goes."""
    datum: int | None = None
    """The address of an operand that is relative to the instruction."""


@cache
def _engine(mode: Mode) -> Any:
    import capstone as cs

    engine = cs.Cs(
        *{
            "x86-64": (cs.CS_ARCH_X86, cs.CS_MODE_64),
            "i386": (cs.CS_ARCH_X86, cs.CS_MODE_32),
            "aarch64": (cs.CS_ARCH_ARM64, cs.CS_MODE_ARM),
            "arm": (cs.CS_ARCH_ARM, cs.CS_MODE_ARM),
            "thumb": (cs.CS_ARCH_ARM, cs.CS_MODE_THUMB),
        }[mode]
    )
    if mode in ("x86-64", "i386"):
        engine.syntax = cs.CS_OPT_SYNTAX_ATT
    return engine


def _x86_size(code: bytes) -> int:
    """Of an instruction that capstone does not know. One wrong size would garble those after it.

    New instructions have a VEX or EVEX prefix or begin with 0F, and then have a ModRM byte.
    """
    code = code.ljust(2 * _LONGEST_X86, b"\0")
    at = len(code) - len(code.lstrip(b"\x66\x67\xf2\xf3\x2e\x3e\x64\x65"))
    at += code[at] >> 4 == 4
    if prefix := _VECTOR_PREFIX_BYTES.get(code[at]):
        table = 1 if prefix == 2 else code[at + 1] & 7
    elif code[at] == 0x0F:
        table = {0x38: 2, 0x3A: 3}.get(code[at + 1], 1)
        prefix = min(table, 2)
    else:
        return 1
    opcode, modrm, sib = code[at + prefix : at + prefix + 3]
    size = at + prefix + 2 + (table == 3 or (table == 1 and opcode in _WITH_IMMEDIATE))
    form, base = modrm >> 6, modrm & 7
    if form == 3:
        return size
    if base == 4:
        size, base = size + 1, sib & 7
    return size + (4 * (base == 5), 1, 4)[form]


def _unknown_size(code: bytes, mode: Mode) -> int:
    if mode == "thumb":
        return 4 if code[1:2] >= b"\xe8" else 2
    return _x86_size(code) if mode in ("x86-64", "i386") else 4


def _with_references(it: Decoded, mode: Mode) -> Decoded:
    is_x86 = mode in ("x86-64", "i386")
    if is_x86 and (found := _FROM_RIP.search(it.operands)):
        return it._replace(datum=it.address + len(it.code) + int(found[1] or "0", 0))
    if not is_x86 and "ldr" in it.mnemonic and (found := _FROM_PC.search(it.operands)):
        pc = (it.address + (4 if mode == "thumb" else 8)) & ~3
        return it._replace(datum=pc + int(found[1] or "0", 0))
    is_branch = _BRANCH["x86" if is_x86 else "arm"].match(it.mnemonic)
    if is_branch and (found := _DESTINATION.search(it.operands)):
        return it._replace(target=int(found[1], 0))
    return it


def _words(code: bytes, address: int) -> Iterator[Decoded]:
    for at in range(0, len(code), 4):
        word = code[at : at + 4]
        yield Decoded(address + at, word, ".word", f"{int.from_bytes(word, 'little'):#x}")


def decode(code: bytes, address: int, mode: Mode) -> Iterator[Decoded]:
    """Every byte is in exactly one of the results."""
    if mode == "data":
        yield from _words(code, address)
        return
    done = 0
    while done < len(code):
        before = done
        for at, size, mnemonic, operands in _engine(mode).disasm_lite(
            code[done : done + _WINDOW], address + done
        ):
            yield _with_references(Decoded(at, code[done : done + size], mnemonic, operands), mode)
            done += size
        if done == before:
            size = _unknown_size(code[done : done + _LONGEST_X86], mode)
            yield Decoded(address + done, raw := code[done : done + size], UNKNOWN, raw.hex(" "))
            done += size
