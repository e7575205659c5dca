"""How the kernel is to fetch a USDT probe's arguments, with those that --usdt-string names as text.

Its own type `string` is not used. That gives nothing for over 4,096 bytes, and if a probe's strings
fill a page, the kernel warns, or in some versions writes beyond its buffer. So it copies a block of
fixed size, with zeros for what it cannot read, and the collector looks for the string's end.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from forktail.errors import LaunchError
from forktail.probes.usdt import Probe

ADDRESS, TEXT = "forktail_address_", "forktail_text_"
_LONGEST_ARRAY = 64
_WORDS_PER_PROBE = 224
"""With all else, within the 2,048 bytes that older kernels allow for a record."""


def _pointers(probe: Probe) -> dict[int, str]:
    """The arguments that can be strings, with their full names."""
    # The kernel would read more than the pointer from memory.
    is_narrow = probe.pointer_bits == 32 and "64" in os.uname().machine
    return {
        index: f"{probe.name}:arg{index}"
        for index, (type, fetch) in enumerate(probe.arguments)
        if fetch
        and re.fullmatch(f"[su]{probe.pointer_bits}", type)
        and not (is_narrow and "(" in fetch)
    }


def check_string_globs(globs: Sequence[str], probes: Sequence[Probe]) -> None:
    names = sorted({name for probe in probes for name in _pointers(probe).values()})
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in names):
            near = get_close_matches(glob.strip("*"), names, cutoff=0)
            advice = f"the nearest are {', '.join(near)}" if near else "--trace has chosen none"
            raise LaunchError(
                f"--usdt-string {glob!r} matches no argument that can be a pointer; {advice}"
            )


def fetches(probe: Probe, globs: Sequence[str]) -> list[str]:
    pointers = _pointers(probe).items()
    strings = [i for i, name in pointers if any(fnmatchcase(name, glob) for glob in globs)]
    found = []
    for index, (type, fetch) in enumerate(probe.arguments):
        if index in strings:
            words = min(_LONGEST_ARRAY, _WORDS_PER_PROBE // len(strings))
            found.append(f"{ADDRESS}{index}={fetch}:x32")
            found.append(f"{TEXT}arg{index}=+0({fetch}):x64[{words}]")
        elif fetch:
            found.append(f"arg{index}={fetch}:{type}")
    return found
