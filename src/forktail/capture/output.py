"""Makes the folder for a new recording."""

from __future__ import annotations

import itertools
import os
import re
import time

from forktail.errors import LaunchError


def create_folder(pattern: str | None, program: str, *, is_shared: bool = False) -> str:
    """Expands %p, %t and %%, and never takes over something that exists unless it `is_shared`."""
    values = {"p": str(os.getpid()), "t": time.strftime("%Y%m%d-%H%M%S"), "%": "%"}
    if pattern is None:
        name = re.sub(r"[^\w.+-]", "_", os.path.basename(program), flags=re.ASCII)[:64]
        first = f"forktail-{name}-{values['t']}"
    else:
        first = re.sub("%([pt%])", lambda match: values[match[1]], pattern)

    for attempt in itertools.count(1):
        path = first if attempt == 1 else f"{first}-{attempt}"
        try:
            os.mkdir(path, 0o700)
        except FileExistsError:
            if pattern is None:
                continue
            if is_shared and os.path.isdir(path):
                break
            raise LaunchError(
                f"{path} already exists, and forktail never overwrites; give another -o"
            ) from None
        except OSError as error:
            raise LaunchError(
                f"cannot create {path}: {error.strerror}; give a writable place with -o"
            ) from None
        break
    return path
