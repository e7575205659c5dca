"""Holders in words."""

from __future__ import annotations

import os
from collections.abc import Sequence

from forktail.model.frames import Stack
from forktail.model.holders import Holder, Root
from forktail.wording.frames import brief_name, from_blamed, place

_NAMED_SHARERS = 3
_ENDS_OF_A_PATH = 2
_KINDS = {"global": "global", "tls": "thread-local", "stack": "frame", "mapping": "mapping"}

AFTER_ATTACH = (
    "The bounds of blocks from before the attach are inferred, so a way through them may be wrong"
)


def root_name(root: Root) -> str:
    return f"the frame of {root.name}" if root.kind == "stack" and root.module else root.name


def nature(root: Root) -> str:
    """What its name does not say."""
    if root.kind == "inherited":
        return "from before the fork or the attach"
    if not root.module:
        return ""
    module = os.path.basename(root.module)
    if root.name.startswith((f"{module}+0x", f"{module}:tls+0x")):
        return _KINDS[root.kind]
    return f"in {module}" if root.kind == "stack" else f"{_KINDS[root.kind]} in {module}"


def held_by(root: Root) -> str:
    """In few words, where the other roots are not at hand."""
    return f"{root.name} and others" if root.kind == "shared" else root_name(root)


def owner(holder: Holder) -> tuple[str, str]:
    """A verb with the root's name, and a remark."""
    if not holder.shared_by:
        return f"held by {root_name(holder.root)}", nature(holder.root)
    nearest, *others = holder.shared_by
    names = ", ".join(map(root_name, others[:_NAMED_SHARERS]))
    names += " and more" * (len(others) > _NAMED_SHARERS)
    return f"shared by {root_name(nearest)}", f"also by {names or 'others of that name'}"


def site_name(stack: Stack) -> str:
    frame = next(iter(from_blamed(stack)), None)
    if not frame:
        return "[stack lost]"
    has_line = frame.function and frame.line
    return (
        f"{brief_name(frame)} ({place(frame).rpartition('/')[2]})"
        if has_line
        else brief_name(frame)
    )


def way(root: Root, path: Sequence[Stack]) -> str:
    """From the root to the block that points to a site."""
    names = list(map(site_name, path))
    names = [name for at, name in enumerate(names) if not at or name != names[at - 1]]
    if (between := len(names) - 2 * _ENDS_OF_A_PATH) > 1:
        names[_ENDS_OF_A_PATH:-_ENDS_OF_A_PATH] = [f"{between} more sites"]
    return " > ".join([root.name, *names])
