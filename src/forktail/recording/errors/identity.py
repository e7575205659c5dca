"""Which incidents are one mistake, and an id by which that can be recognised in another build.

As with a leak, an id is a hash of the kind and of names, and has no addresses, lines or folders.
Only code without a name goes by its address, since its module alone would stand for any crash.
Mistakes that are alike in all of that are told apart by the order of their lines.
"""

from __future__ import annotations

import os
from _blake2 import blake2s  # as hashlib has it, without the time that loading OpenSSL takes
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from forktail.model.frames import Frame, Stack, down_to_entry, is_runtime
from forktail.model.spellings import by_address

_LEAST_TURNS = 3
_RAREST_SHARE = 10


class _Call(NamedTuple):
    function: str
    file: str
    position: int


class Mistake(NamedTuple):
    title: str
    stacks: tuple[tuple[_Call, ...], ...]


def _call(frame: Frame) -> _Call:
    module = os.path.basename(frame.module or "")
    if is_runtime(frame.module):  # which instruction of memcpy it was depends on the data
        return _Call("", module, 0)
    position = frame.line or frame.offset or 0
    return _Call(
        frame.function or by_address(frame) or module, frame.file or frame.module or "", position
    )


def _by_identity(stack: Stack) -> dict[int, Frame]:
    """A recursion has a few objects thousands of times, and hashing a frame is slow."""
    return dict(zip(map(id, stack), stack, strict=True))


def _calls(stack: Stack) -> tuple[_Call, ...]:
    """Each once, so that the depth of a recursion does not matter."""
    frames = down_to_entry(stack)
    return tuple(dict.fromkeys(map(_call, _by_identity(frames).values())))


def _recursion(stack: Stack) -> tuple[_Call, ...]:
    """The functions that filled it. Which of them, or of their helpers, met its end is chance."""
    frames, turns = _by_identity(stack), Counter[_Call]()
    for key, count in Counter(map(id, stack)).items():
        if not is_runtime(frames[key].module):
            turns[_call(frames[key])._replace(position=0)] += count
    most = max(turns.values(), default=0)
    least = max(most // _RAREST_SHARE, _LEAST_TURNS)
    return tuple(sorted(call for call, count in turns.items() if count >= least))


def mistake(title: str, stack: Stack, *of_block: Stack, is_overflow: bool = False) -> Mistake:
    """`title` is whatever else sets it apart."""
    own = (_recursion(stack) if is_overflow else ()) or _calls(stack)
    return Mistake(title, (own, *map(_calls, of_block)))


def _name(it: Mistake) -> str:
    lines = [it.title]
    for calls in it.stacks:
        named = [call for call in calls if call.function]
        lines += dict.fromkeys(call.function for call in named)
        lines.append(os.path.basename(named[0].file) if named else "")
    return "\n".join(lines)


def _positions(it: Mistake) -> list[list[int]]:
    return [[call.position for call in calls] for calls in it.stacks]


def ids(mistakes: Iterable[Mistake]) -> dict[Mistake, str]:
    found, twins = {}, Counter[str]()
    for each in sorted(set(mistakes), key=lambda it: (_positions(it), it)):
        name = _name(each)
        text = f"{name}\n{twins[name]}".encode(errors="backslashreplace")
        found[each] = blake2s(text, digest_size=6).hexdigest()
        twins[name] += 1
    return found
