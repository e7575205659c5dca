"""Finds the traces below a folder, and compiles the metadata of each."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence

from forktail.ctf.damage import Damage
from forktail.ctf.files import StreamFile, stream_names
from forktail.ctf.model import PACKET_MAGIC, MetadataError
from forktail.ctf.plan import Plan
from forktail.ctf.source import compile_metadata, read_metadata
from forktail.errors import InputError

# For every trace, or by the name of a trace's own folder.
Given = bytes | Mapping[str, bytes] | None

_MAGICS = (PACKET_MAGIC.to_bytes(4, "big"), PACKET_MAGIC.to_bytes(4, "little"))
_SIGNATURE_BYTES = 20
_FILES_TO_SNIFF = 16
_RESTORE = "; the packets here cannot be decoded without it, so copy it from where they came"
_LOOK_ELSEWHERE = "; give the folder that holds the trace's metadata file, or one above it"


class Folder:
    """A metadata file and its stream files. `name` is what messages call it."""

    def __init__(self, path: str, name: str, plan: Plan) -> None:
        self.path = path
        self.name = name
        self.plan = plan


def name_in(folder: str, name: str) -> str:
    return name if folder == "." else os.path.join(folder, name)


class Folders:
    """Raises InputError unless some trace can be read. What is wrong with others is `damage`."""

    def __init__(self, roots: Sequence[str], metadata: Given) -> None:
        self.roots: list[str] = []
        self.usable: list[Folder] = []
        self.damage: list[Damage] = []
        self._given = metadata
        # The chunks of a rotated trace mostly have the same metadata.
        self._plans: dict[bytes, Plan] = {}
        self._seen: set[tuple[int, int]] = set()
        failures: list[tuple[str, str, MetadataError]] = []
        for root in roots:
            if os.path.basename(root) == "metadata" and os.path.isfile(root):
                root = os.path.dirname(root) or "."
            self.roots.append(os.path.abspath(root))
            for path in self._search(root, name := root if len(roots) > 1 else "."):
                try:
                    self._add(path, _name_below(root, name, path))
                except MetadataError as error:
                    failures.append((path, _name_below(root, name, path), error))
        if not self.usable:
            path, _, failure = failures[0]
            source, remedy = os.path.join(path, "metadata"), ""
            if not os.path.lexists(source):
                remedy = _RESTORE if _first_packet(path) else _LOOK_ELSEWHERE
            raise InputError(f"{source}: {failure}{remedy}")
        self._borrow(failures)

    def _search(self, root: str, name: str) -> Iterator[str]:
        """Folders that have metadata, or packets that should have some."""
        if not os.path.isdir(root):
            what = "is not a folder" if os.path.exists(root) else "does not exist"
            raise InputError(f"{root} {what}; give a folder that holds CTF traces")
        found, pending = False, [root]
        while pending:
            path = pending.pop()
            try:
                status = os.stat(path)
                if (status.st_dev, status.st_ino) in self._seen:
                    found |= path == root
                    continue
                self._seen.add((status.st_dev, status.st_ino))
                with os.scandir(path) as entries:
                    inside = {entry.name: entry.is_dir() for entry in entries}
            except OSError as error:
                cause = f"the folder cannot be read: {error.strerror}"
                if path == root:
                    raise InputError(f"{root}: {cause}; ask its owner for read access") from None
                self.damage.append(Damage(_name_below(root, name, path), 0, 0, "unreadable", cause))
                continue
            has_metadata = inside.get("metadata") is False
            if has_metadata or _first_packet(path):
                found = True
                yield path
            names = [n for n, is_folder in inside.items() if is_folder and n[0] != "."]
            below = [os.path.join(path, each) for each in sorted(names, reverse=True)]
            if has_metadata and _looks_like_a_trace(path):
                below = [each for each in below if _is_another_trace(each, path)]
            pending += below
        if not found:
            yield root

    def _add(self, path: str, name: str) -> None:
        given = self._given
        metadata = (
            given.get(os.path.basename(os.path.abspath(path)))
            if isinstance(given, Mapping)
            else given
        )
        if metadata is None:
            metadata = read_metadata(os.path.join(path, "metadata"))
        if metadata not in self._plans:
            self._plans[metadata] = compile_metadata(metadata)
        self.usable.append(Folder(os.path.abspath(path), name, self._plans[metadata]))

    def _borrow(self, failures: list[tuple[str, str, MetadataError]]) -> None:
        """Another chunk or snapshot of the same trace can stand in for damaged metadata."""
        fullest: dict[bytes, Folder] = {}
        for folder in sorted(self.usable, key=lambda folder: len(folder.plan.events)):
            if len(folder.plan.signature) == _SIGNATURE_BYTES and not folder.plan.flaws:
                fullest[folder.plan.signature] = folder
        for folder in self.usable:
            flaws, lender = folder.plan.flaws, fullest.get(folder.plan.signature)
            if flaws and lender and len(lender.plan.events) >= len(folder.plan.events):
                folder.plan = lender.plan
            for flaw in flaws:
                self._note(folder.name, flaw, lender if flaws is not folder.plan.flaws else None)
        for path, name, error in failures:
            if lender := fullest.get(_first_packet(path)):
                self.usable.append(Folder(os.path.abspath(path), name, lender.plan))
            if _looks_like_a_trace(path):
                self._note(name, error, lender)

    def _note(self, folder: str, error: MetadataError, lender: Folder | None) -> None:
        cause = str(error)
        if lender:
            cause += f" ({name_in(lender.name, 'metadata')} was used in its place)"
        damage = Damage(name_in(folder, "metadata"), 0, 0, "bad-metadata", cause)
        damage.line = error.line
        self.damage.append(damage)


def _name_below(root: str, name: str, path: str) -> str:
    return os.path.normpath(os.path.join(name, os.path.relpath(path, root)))


def _first_packet(folder: str) -> bytes:
    """The magic number and UUID that some file here starts with, or nothing."""
    with contextlib.suppress(OSError):
        for name in stream_names(folder)[:_FILES_TO_SNIFF]:
            start = StreamFile(os.path.join(folder, name)).read(0, _SIGNATURE_BYTES)
            if start.startswith(_MAGICS):
                return start
    return b""


def _is_another_trace(folder: str, parent: str) -> bool:
    """A trace's folder may also hold its index, or a backup of it."""
    if not os.path.isfile(os.path.join(folder, "metadata")):
        return False
    return _first_packet(folder) not in (b"", _first_packet(parent))


def _looks_like_a_trace(folder: str) -> bool:
    """Other programs call their files `metadata` too."""
    try:
        start = StreamFile(os.path.join(folder, "metadata")).read(0, 64)
    except OSError as error:
        return isinstance(error, PermissionError) or bool(_first_packet(folder))
    signs = (b"CTF", b"\x1e", b"\x75\xd1\x1d\x57", b"\x57\x1d\xd1\x75", b"typealias", b"trace")
    return not start or any(sign in start for sign in signs) or bool(_first_packet(folder))
