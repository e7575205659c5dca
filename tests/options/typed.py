"""What a type checker must see of `forktail.record`. `make lint` checks this file; nothing runs it.

mypy --strict reports an ignore that is not needed, so each one asserts that its line is an error.
"""

import subprocess
from pathlib import Path
from typing import assert_type

import forktail

assert_type(forktail.record(["make", Path("all")], heap=True, only="cc1"), forktail.Recording)
forktail.record(pids=[1, 2], trace=["a:*"], duration=0.5, trace_buffer="1M", output=Path("r"))
forktail.record("make", follow_fork=False, ssh="board", debug_dirs="d", stdin=subprocess.DEVNULL)

forktail.record("make", heap="yes")  # type: ignore[arg-type]
forktail.record("make", frequency=0.5)  # type: ignore[arg-type]
forktail.record("make", only=[1])  # type: ignore[list-item]
forktail.record("make", hepa=True)  # type: ignore[call-arg]
forktail.record("make", background=True)  # type: ignore[call-arg]
