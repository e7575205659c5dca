"""Addresses in ELF files to frames: debug files, symbol tables, DWARF and demangling."""

from forktail.symbols.binary import Binary, Resolution
from forktail.symbols.resolver import resolve

__all__ = ["Binary", "Resolution", "resolve"]
