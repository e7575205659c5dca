"""Settings for a process that is forktail's own. The Python API leaves its caller's alone."""

from __future__ import annotations

import os


def spare_the_cores() -> None:
    """As numpy loads, OpenBLAS starts a thread for each core, and they spin. None is ever used.

    Children inherit the setting, so it must wait until the user's command has started.
    """
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
