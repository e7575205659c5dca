"""Names for what instructions call, jump to and read."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from forktail.symbols.code.decoding import Decoded, decode
from forktail.symbols.demangle import function_name, go_function_name, variable_name
from forktail.symbols.elf import Elf, ElfError
from forktail.symbols.golang import go_calls_at, is_go
from forktail.symbols.linkage import slot_contents, stub_names
from forktail.symbols.symtab import CODE, DATA, symbols_at

_EM_X86_64 = 62
_STUB_BYTES = 16


def _slot_of_stub(elf: Elf, stub: int) -> int:
    with suppress(ElfError):
        first = decode(elf.read(elf.file_offset(stub), _STUB_BYTES), stub, "x86-64")
        return next(each for each in first if each.mnemonic != "endbr64").datum or 0
    return 0


def _symbol_names(files: Sequence[Elf], code: set[int], data: set[int]) -> dict[int, str]:
    readable = go_function_name if is_go(files) else function_name
    names = {}
    for places, types, spell in ((data, DATA, variable_name), (code, CODE, readable)):
        for at, it in symbols_at(files, sorted(places), types).items() if places else ():
            part = ".cold" * (".cold" in it.names[0])
            names[at] = spell(it.names[0]) + part + f"+{at - it.start:#x}" * (at != it.start)
    return names


def reference_names(files: Sequence[Elf], elf: Elf, decoded: Sequence[Decoded]) -> dict[int, str]:
    """By address, for each `target` and `datum` that has one. `elf` is the file with the code."""
    targets = {each.target for each in decoded if each.target is not None}
    stubs = stub_names(elf, sorted(targets))
    data: set[int] = set()
    slots: dict[int, int] = {}
    if elf.machine == _EM_X86_64:
        data = {each.datum for each in decoded if each.datum is not None}
        slots = {at: _slot_of_stub(elf, at) for at, name in stubs.items() if name == "@plt"}
    # Rust, and -fno-plt, call through a slot that the loader fills.
    held = slot_contents(elf, data.union(slots.values())) if data or slots else {}
    pointers = {each for each in held.values() if isinstance(each, int)}
    names = _symbol_names(files, targets | data | pointers, data | pointers)
    if is_go(files) and (rest := sorted(targets - names.keys())):
        names |= {at: calls[-1][0] for at, calls in go_calls_at(elf, rest).items()}

    held_names = {
        slot: names.get(it, "") if isinstance(it, int) else variable_name(it)
        for slot, it in held.items()
    }
    found = {slot: f"{name}@got" for slot, name in held_names.items() if name} | names
    for at, stub in stubs.items():
        name = held_names.get(slots.get(at, 0))
        found[at] = f"{name}@plt" if name else function_name(stub)
    return found
