"""Checks that the C folders include in one direction, in the order that native/layers.toml gives.

Usage: check_layers.py NATIVE_FOLDER
"""

import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

_INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')
_SOURCES = "*.[chS]"
_SHARED = ("common", "include")
_TOP = "the top"


def _layer(path: Path, part: Path) -> str:
    match path.relative_to(part).parts:
        case ("arch", _, folder, _, *_) | (folder, _, *_):
            return folder
    return _TOP


def _includes(source: Path, search: list[Path]) -> Iterator[tuple[int, Path]]:
    """Line numbers and files. A name counts in each place where some build could find it."""
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if found := _INCLUDE.match(line):
            places = {(folder / found[1]).resolve() for folder in (source.parent, *search)}
            yield from ((number, path) for path in sorted(places) if path.is_file())


def _check_part(part: Path, layers: list[str]) -> Iterator[str]:
    rank = {name: index for index, name in enumerate([*layers, _TOP])}
    sources = {path: _layer(path, part) for path in sorted(part.rglob(_SOURCES))}
    if misfits := sorted((set(sources.values()) - {_TOP}) ^ set(layers)):
        yield f"{part}: layers.toml and the folders differ in {', '.join(misfits)}"
        return
    shared = [part.parent / name for name in _SHARED]
    search = [part, *part.glob("arch/*/")]
    for source, own in sources.items():
        for line, path in _includes(source, search):
            if path in sources and rank[sources[path]] > rank[own]:
                yield f"{source}:{line}: {own} includes {path.name} of {sources[path]}, above it"
            elif path not in sources and not any(map(path.is_relative_to, shared)):
                yield f"{source}:{line}: includes {path}, which is outside {part.name}"


def _check_shared(folder: Path, parts: list[Path]) -> Iterator[str]:
    for source in sorted(folder.rglob(_SOURCES)):
        for line, path in _includes(source, parts):
            if any(map(path.is_relative_to, parts)):
                yield f"{source}:{line}: {folder.name} includes {path}, above it"


def check(native: Path) -> Iterator[str]:
    order = tomllib.loads((native / "layers.toml").read_text())
    for name, layers in order.items():
        yield from _check_part(native / name, layers)
    for name in _SHARED:
        yield from _check_shared(native / name, [native / part for part in order])


if __name__ == "__main__":
    faults = dict.fromkeys(check(Path(sys.argv[1]).resolve()))
    sys.exit("\n".join(faults) or None)
