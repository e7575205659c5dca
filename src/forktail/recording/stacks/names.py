"""What is learnt from the binaries: frames for each location, and why an executable had no agent.

It is stored in the recording, so that the folder reads the same after a rebuild or elsewhere.
"""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from forktail.installation import debuginfod_files
from forktail.model.frames import FRAME_KINDS, PYTHON, SYSCALL, Frame, Stack
from forktail.model.gaps import Gap, explain
from forktail.model.lookup import Lookup
from forktail.recording.load.contents import Contents
from forktail.recording.stacks import python
from forktail.recording.stacks.reuse import Reuse
from forktail.recording.stacks.variables import VariableNames

if TYPE_CHECKING:
    from forktail.model.variables import Variable
    from forktail.recording.stacks.shared_names import SharedNames
    from forktail.symbols import Binary

_FILE = "symbols"
_SAVED_BINARIES = "binaries"
_AGENT = "/forktail-agent.so"
_THREADS = 4


def _worth(rows: Sequence[Sequence[Any]]) -> int:
    """One for each function's name, and two for a line."""
    return sum(bool(row[0]) for row in rows) + 2 * bool(rows and rows[0][2])


class Names:
    def __init__(
        self,
        folder: str,
        contents: Contents,
        *,
        diagnose: Callable[[str], str],
        built_in_allocator: Callable[[str], str],
    ) -> None:
        """The two functions examine an executable on this machine. Their answers are stored."""
        self._diagnose = diagnose
        self._built_in_allocator = built_in_allocator
        self._folder = folder = contents.rotated.chunks[-1] if contents.rotated else folder
        self._contents = contents
        self.frames: Callable[[int], Stack] = cache(self._build)
        """Of a location, innermost first: all but the last are inlined."""
        self._is_elsewhere = contents.machine.is_elsewhere
        self._changed = False
        self._refusals: dict[int, str] = {}
        """By binary, what the debuginfod servers said this time."""
        self.reuse = Reuse()
        self._interpreter = python.InterpreterCode(contents, self._rows_of)
        try:
            with open(os.path.join(folder, _FILE), "rb") as file:
                stored = json.loads(zlib.decompress(file.read()))
            self._binaries: dict[str, dict[str, Any]] = stored["binaries"]
            self._executables: dict[str, str] = stored["executables"]
            self._allocators: dict[str, str] = stored.get("allocators", {})
            self._qualified: dict[str, str] = stored.get("qualified", {})
            variables = stored.get("variables", {})
        except (OSError, ValueError, KeyError, zlib.error):  # cut short, or damaged: learn again
            self._binaries, self._executables, self._allocators, self._qualified = {}, {}, {}, {}
            variables = {}
        self._variables = VariableNames(contents, variables)
        self._shared: SharedNames | None = None
        if contents.rotated:
            from forktail.recording.stacks import shared_names

            self._shared = shared_names.SharedNames(contents, contents.rotated.chunks)
            self._binaries = self._shared.known(self._binaries)

    def variable(self, location: int) -> Variable | None:
        """None for 0, and for a location that was lost."""
        return self._variables.get(location)

    def lacking_for_variables(self) -> list[str]:
        """The build ids of binaries that were not found, which no gap may tell of."""
        return [self._contents.binaries[id].build_id for id in self._variables.lacking]

    def binary(self, id: int) -> Binary:
        from forktail.symbols import Binary

        file = self._contents.binaries[id]
        copy = os.path.join(self._folder, _SAVED_BINARIES, str(id))
        copy = self._shared.copies.get(str(id), copy) if self._shared else copy
        return Binary(
            path=file.path,
            build_id=file.build_id,
            size=file.size,
            mtime_ns=file.mtime_ns,
            copy=copy if os.path.exists(copy) else None,
            is_elsewhere=self._is_elsewhere,
            growth=tuple(self._contents.growth.get(id, ())),
        )

    def diagnose(self, executable: str | None) -> str:
        if not executable:
            return "no-agent"
        if executable not in self._executables:
            if self._is_elsewhere:  # this machine's file of that name is another
                return "no-agent"
            self._executables[executable] = self._diagnose(executable)
            self._changed = True
        return self._executables[executable]

    def allocator(self, executable: str) -> str:
        if executable not in self._allocators and not self._is_elsewhere:
            self._allocators[executable] = self._built_in_allocator(executable)
            self._changed = True
        return self._allocators.get(executable, "")

    def resolve(self, lookup: Lookup) -> None:
        """Learns what is not stored yet, and with new places to look, what had no lines."""
        binaries = self._contents.binaries.items()
        files = {id for id, file in binaries if file.path not in (SYSCALL, PYTHON)}
        offsets: dict[int, list[int]] = {}
        for binary, offset in self._contents.locations.values():
            if binary in files:
                offsets.setdefault(binary, []).append(offset)

        def is_wanted(id: int) -> bool:
            known = self._binaries.get(str(id))
            if not known or known["problem"] or len(known["frames"]) < len(offsets[id]):
                return True
            build_id = self._contents.binaries[id].build_id
            return not known["has_lines"] and bool(
                lookup["debug_dirs"]
                or lookup["sysroot"]
                or lookup["debuginfod"]
                or debuginfod_files(build_id)
            )

        self.frames = cache(self._build)  # a recording in progress may have told more since
        self._interpreter = python.InterpreterCode(self._contents, self._rows_of)
        self.__dict__.pop("_named_binaries", None)
        if qualified := python.new_qualified_names(self._contents, self._qualified):
            self._qualified |= qualified
            self._changed = True
        if wanted := list(filter(is_wanted, offsets)):
            self._look_up({id: offsets[id] for id in wanted}, lookup)
        self._changed |= self._variables.resolve(lookup, self.binary)
        for id, known in self._binaries.items():
            if known.get("changes"):
                self.reuse.learn(self._contents.locations, int(id), known["changes"])

    def _look_up(self, offsets: dict[int, list[int]], lookup: Lookup) -> None:
        import threading

        from forktail.symbols import resolve

        pending = iter(list(offsets)[::-1])

        def look_up(id: int) -> None:
            found = resolve(
                self.binary(id),
                offsets[id],
                debug_dirs=lookup["debug_dirs"],
                sysroot=lookup["sysroot"],
                debuginfod=lookup["debuginfod"],
            )
            self._refusals[id] = found.refusal
            known = self._binaries.get(str(id), {"problem": None, "frames": {}})
            is_all_known = not known["problem"] and len(known["frames"]) >= len(offsets[id])
            if is_all_known and found.problem and not found.has_lines:
                return
            frames = {
                str(offset): [
                    [f.function, f.file, f.line, f.symbol, *[1] * f.keeps_blocks] for f in stack
                ]
                for offset, stack in found.frames.items()
            }
            # A recording that grows is read again, perhaps without the folders of the last time.
            for offset, rows in known["frames"].items():
                if _worth(rows) + bool(found.problem) > _worth(frames.get(offset, ())):
                    frames[offset] = rows
            entry = {"problem": found.problem, "has_lines": found.has_lines, "frames": frames}
            if found.changes:
                changes: Any = {str(offset): it for offset, it in found.changes.items()}
                entry["changes"] = changes
            self._changed |= entry != known
            self._binaries[str(id)] = entry

        def work() -> None:
            for id in pending:
                look_up(id)

        # Sections are inflated, and servers are waited for, side by side.
        helpers = [threading.Thread(target=work) for _ in range(min(len(offsets), _THREADS) - 1)]
        for helper in helpers:
            helper.start()
        work()
        for helper in helpers:
            helper.join()

    def store(self) -> None:
        """Does nothing on a full disk or in a read-only folder: the next reader will try again."""
        if not self._changed:
            return
        document: dict[str, object] = {"binaries": self._binaries, "executables": self._executables}
        document |= {"allocators": self._allocators, "qualified": self._qualified}
        document["variables"] = self._variables.stored
        path = os.path.join(self._folder, _FILE)
        draft = f"{path}.{os.getpid()}"
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(zlib.compress(json.dumps(document, separators=(",", ":")).encode(), 1))
            os.replace(draft, path)
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(draft)
            return
        if self._shared or not self._contents.whole:  # there may be more to name from the copies
            return
        saved = os.path.join(self._folder, _SAVED_BINARIES)
        with contextlib.suppress(OSError):
            for id in {*self._binaries, *self._variables.stored}.intersection(os.listdir(saved)):
                if not self._binaries.get(id, {}).get("problem"):
                    os.unlink(os.path.join(saved, id))
            os.rmdir(saved)

    def gaps(self) -> list[Gap]:
        gaps = python.interpreter_gaps(self._contents)
        named = self._named_binaries() if self._is_elsewhere else set()
        for id, file in self._contents.binaries.items():
            known = self._binaries.get(str(id))
            if not known or "vdso" in file.path:
                continue
            problem = known["problem"]
            if not problem and self._is_elsewhere and id not in named:
                problem = "stripped" if file.build_id else "no-build-id"
            if not (problem or self._refusals.get(id)):
                continue
            detail = f"{file.path} (build id {file.build_id or 'none'})"
            detail = "" if file.path.startswith("[") else detail
            unnamed = sum(not _worth(rows) for rows in known["frames"].values())
            if problem:
                gaps.append(explain(None, "symbols", problem, unnamed, detail))
            if refusal := self._refusals.get(id):
                detail += f": {refusal}"
                gaps.append(explain(None, "symbols", "not-fetched", unnamed, detail))
        return gaps

    def _named_binaries(self) -> set[int]:
        """Even a stripped one has names for its stubs."""
        named = {id for id, file in self._contents.binaries.items() if file.path[:1] == "["}
        for location, (binary, _) in self._contents.locations.items():
            if binary not in named:
                function = self.frames(location)[-1].function
                if function and not function.endswith("@plt"):
                    named.add(binary)
        return named

    def agent_locations(self) -> set[int]:
        """Those that samples have found in the agent's file."""
        agents = {id for id, it in self._contents.binaries.items() if it.path.endswith(_AGENT)}
        places = self._contents.locations.items() if agents else ()
        return {location for location, (binary, _) in places if binary in agents}

    def _rows_of(self, binary: int) -> Iterator[Sequence[Any]]:
        for rows in self._binaries.get(str(binary), {}).get("frames", {}).values():
            yield from rows

    def _build(self, location: int) -> Stack:
        if not location:  # the agent's own
            return ()
        if dated := self.reuse.meaning(location):
            return (replace(self.frames(dated[0])[0], function=dated[1]),)
        binary, offset = self._contents.locations.get(location, (0, None))
        module = known.path if (known := self._contents.binaries.get(binary)) else None
        if module == PYTHON and offset is not None:
            return (python.python_frame(self._contents, offset, self._qualified),)
        frames = self._native(location, binary, offset, module)
        has_python = bool(self._contents.python_functions)
        return self._interpreter.marked(binary, frames) if has_python else frames

    def _native(self, location: int, binary: int, offset: int | None, module: str | None) -> Stack:
        rows = self._binaries.get(str(binary), {}).get("frames", {}).get(str(offset))
        kind = FRAME_KINDS.get(module, "native")
        if not rows or not rows[-1][0]:
            _, file, line, _ = rows[0][:4] if rows else [None] * 4
            into = self._contents.into_function.get(location)
            entry = None if into is None or offset is None else offset - into
            label = self._contents.labels.get(location)
            return (Frame(label, file, line, module, offset, entry=entry, kind=kind),)
        return tuple(
            Frame(
                function,
                file,
                line,
                module,
                offset,
                depth < len(rows),
                symbol,
                None,
                kind,
                bool(keeps),
            )
            for depth, (function, file, line, symbol, *keeps) in enumerate(rows, 1)
        )
