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
    from forktail.analysis.error_check import ErrorCheck
    from forktail.analysis.error_diff import ErrorChanges
    from forktail.analysis.gate import RuleUse
    from forktail.analysis.leak_check import LeakCheck
    from forktail.api import check_errors, check_leaks, control, doctor, open, record, stacks
    from forktail.ctf import open_trace
    from forktail.dispatch import Answer, Comparison, Exported, diff, diff_errors, export, query
    from forktail.errors import ForktailError, InputError, LaunchError
    from forktail.model.cpu import Hotspot, Remainder, ThreadStack, Wait
    from forktail.model.errors import ErrorThread, Guarding, ProgramError
    from forktail.model.frames import Frame
    from forktail.model.gaps import Gap
    from forktail.model.growth import Change, Growth, ProcessChange, ProcessGrowth, Trend
    from forktail.model.heap import Leak, Scan
    from forktail.model.holders import HeldSite, Holder, Root
    from forktail.model.instructions import Disassembly, Fold, Instruction
    from forktail.model.locks import Lock, LockStack
    from forktail.model.processes import End, Process
    from forktail.model.sampler import Sampler
    from forktail.model.tracepoints import Tracepoint
    from forktail.model.usage import MemorySample, Period, SharedMapping, Site, Usage
    from forktail.push.run import Pushed, push_chunks
    from forktail.recording import Recording
    from forktail.tracing import counter, event, log, span
    from forktail.tracing.handler import LogHandler

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "Change",
    "Check",
    "Comparison",
    "Disassembly",
    "End",
    "ErrorChanges",
    "ErrorCheck",
    "ErrorThread",
    "Exported",
    "Fold",
    "ForktailError",
    "Frame",
    "Gap",
    "Growth",
    "Guarding",
    "HeldSite",
    "Holder",
    "Hotspot",
    "InputError",
    "Instruction",
    "LaunchError",
    "Leak",
    "LeakCheck",
    "Lock",
    "LockStack",
    "LogHandler",
    "MemorySample",
    "Period",
    "Process",
    "ProcessChange",
    "ProcessGrowth",
    "ProgramError",
    "Pushed",
    "Recording",
    "Remainder",
    "Root",
    "RuleUse",
    "Sampler",
    "Scan",
    "SharedMapping",
    "Site",
    "ThreadStack",
    "Tracepoint",
    "Trend",
    "Usage",
    "Wait",
    "check_errors",
    "check_leaks",
    "control",
    "counter",
    "diff",
    "diff_errors",
    "doctor",
    "event",
    "export",
    "log",
    "open",
    "open_trace",
    "push_chunks",
    "query",
    "record",
    "span",
    "stacks",
]

# Loaded on first use, so that the command line starts without them.
_HOMES = (
    "tracing",
    "errors",
    "model.cpu",
    "model.frames",
    "model.gaps",
    "model.growth",
    "model.heap",
    "model.holders",
    "model.processes",
    "model.sampler",
    "model.tracepoints",
    "model.usage",
    "ctf",
    "api",
    "analysis.gate",
    "analysis.leak_check",
    "analysis.doctor",
    "dispatch",
    "model.errors",
    "model.locks",
    "model.instructions",
    "analysis.error_check",
    "analysis.error_diff",
    "push.run",
)


def __getattr__(name: str) -> Any:
    homes = ("tracing.handler",) if name == "LogHandler" else _HOMES
    for home in homes if name in __all__ else ():
        module = importlib.import_module(f"{__name__}.{home}")
        if hasattr(module, name):
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
