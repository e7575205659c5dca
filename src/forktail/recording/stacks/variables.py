"""The variables that a recording refers to, and their names as they are stored with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from forktail.installation import debuginfod_files
from forktail.model.lookup import Lookup
from forktail.recording.load.contents import Contents

if TYPE_CHECKING:  # many recordings do without, and open sooner
    from forktail.model.variables import Variable
    from forktail.symbols import Binary


def _key(offset: int, is_tls: bool) -> str:
    return f"t{offset}" if is_tls else str(offset)


class VariableNames:
    def __init__(self, contents: Contents, stored: dict[str, dict[str, Any]]) -> None:
        self._contents = contents
        self.stored = stored
        """By binary and place: a name, start and size, or None if no symbol covers the place."""
        self.lacking: set[int] = set()
        """The binaries of which no file was found. That is no gap: an offset still tells much."""

    def resolve(self, lookup: Lookup, describe: Callable[[int], Binary]) -> bool:
        """Returns whether anything was learnt."""
        places: dict[int, list[tuple[int, bool]]] = {}
        for binary, offset, is_tls in self._contents.variables.values():
            if binary in self._contents.binaries:
                places.setdefault(binary, []).append((offset, is_tls))
        has_new_places = lookup["debug_dirs"] or lookup["sysroot"] or lookup["debuginfod"]
        has_news = False
        self.lacking = set()
        for id, every in places.items():
            known = self.stored.get(str(id), {})
            wanted = [place for place in every if not known.get(_key(*place))]
            is_first_time = any(_key(*place) not in known for place in wanted)
            build_id = self._contents.binaries[id].build_id
            if not wanted or not (is_first_time or has_new_places or debuginfod_files(build_id)):
                continue
            from forktail.symbols.variables import resolve_variables

            found = resolve_variables(
                describe(id),
                wanted,
                debug_dirs=lookup["debug_dirs"],
                sysroot=lookup["sysroot"],
                debuginfod=lookup["debuginfod"],
            )
            if found is None:
                self.lacking.add(id)
            elif is_first_time or any(found.values()):
                self.stored[str(id)] = known | {_key(*at): it for at, it in found.items()}
                has_news = True
        return has_news

    def get(self, location: int) -> Variable | None:
        from forktail.model.variables import Variable

        binary, offset, is_tls = self._contents.variables.get(location, (0, 0, False))
        if not (file := self._contents.binaries.get(binary)):
            return None
        extent = self.stored.get(str(binary), {}).get(_key(offset, is_tls)) or ()
        return Variable(file.path, offset, is_tls, *extent)
