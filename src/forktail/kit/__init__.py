"""The collector and the agent, built for another machine.

Every `record` imports this, so what only a build needs is imported late.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from forktail.installation import AGENT
from forktail.kit.cache import kits_folder


def build(
    target: str,
    *,
    cc: Sequence[str] = (),
    cflags: Sequence[str] = (),
    agent_only: bool = False,
    on_compile: Callable[[str], None] = lambda _line: None,
) -> str:
    """Returns the cached folder that holds `forktail-collect` and `forktail-agent.so`.

    `cc` is a cross compiler's command; without it, zig is used. `on_compile` gets a line for the
    user before each file that is not in the cache.
    """
    from forktail.kit.building import build_kit

    return build_kit(target, cc, cflags, agent_only, on_compile)


def built() -> dict[str, str]:
    """The folder for each target whose agent is in the cache; of several, the latest."""
    try:
        folder = kits_folder()
        names = os.listdir(folder)
    except OSError:
        return {}
    found = []
    for name in names:
        path = os.path.join(folder, name)
        try:
            found.append((os.stat(os.path.join(path, AGENT)).st_mtime_ns, name, path))
        except OSError:
            continue
    return {name.partition("+")[0]: path for _, name, path in sorted(found)}
