"""A profiler for whole Linux process trees.

recording = forktail.record(["make", "-j4"], heap=True)    # or forktail.open(path)
for leak in recording.leaks(kinds=["lost"]):
    print(leak.bytes, leak.stack[0].file, leak.stack[0].line)
"""

from __future__ import annotations

import importlib

TYPE_CHECKING = False  # reading a trace need not wait for the typing module
if TYPE_CHECKING:
    from typing import Any

    from forktail.analysis.doctor import Check
    from forktail.analysis.gate import LeakCheck
    from forktail.api import check_leaks, doctor, open, record, stacks
    from forktail.ctf import open_trace
    from forktail.errors import ForktailError, InputError, LaunchError
    from forktail.model.cpu import Hotspot, Remainder, Sampler, ThreadStack
    from forktail.model.frames import Frame
    from forktail.model.gaps import Gap
    from forktail.model.heap import Leak, MemorySample, Site, Usage
    from forktail.model.processes import End, Process
    from forktail.recording import Recording

__version__ = "0.1.0"

__all__ = [
    "Check",
    "End",
    "ForktailError",
    "Frame",
    "Gap",
    "Hotspot",
    "InputError",
    "LaunchError",
    "Leak",
    "LeakCheck",
    "MemorySample",
    "Process",
    "Recording",
    "Remainder",
    "Sampler",
    "Site",
    "ThreadStack",
    "Usage",
    "check_leaks",
    "doctor",
    "open",
    "open_trace",
    "record",
    "stacks",
]

# Loaded on first use, so that the command line starts without them.
_HOMES = (
    "errors",
    "model.cpu",
    "model.frames",
    "model.gaps",
    "model.heap",
    "model.processes",
    "ctf",
    "api",
    "analysis.gate",
    "analysis.doctor",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        module = importlib.import_module(f"{__name__}.{home}")
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
