"""What a recording was asked to record."""

from collections.abc import Sequence

from forktail.model.sampler import Sampler
from forktail.model.tracepoints import is_served_by_kernel
from forktail.recording.load.tuples import NamedTuple

_ENABLE, _DISABLE, _STACKS = "TXS"


class TraceRules(NamedTuple):
    are_on: bool = False
    globs: tuple[str, ...] = ()
    """Those that the user gave, to switch on, to switch off or to ask for stacks."""
    need_agent: bool = False
    name_kernel_events: bool = False


def parse_rules(rules: Sequence[str], by_default: bool) -> TraceRules:
    """Each rule is a letter, and a glob or a level."""
    globs = tuple(rule[1:] for rule in rules if rule.startswith((_ENABLE, _DISABLE, _STACKS)))
    enabled = [rule[1:] for rule in rules if rule.startswith(_ENABLE)]
    return TraceRules(
        are_on=bool(rules),
        globs=() if by_default else globs,
        need_agent=not all(map(is_served_by_kernel, enabled)),
        name_kernel_events=any(map(is_served_by_kernel, globs)),
    )


class Options(NamedTuple):
    """The defaults are what is assumed of a recording whose start is lost."""

    command: tuple[str, ...] = ()
    target: str = "launch"
    cgroup: str = ""
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    follow_fork: bool = True
    follow_exec: bool = True
    heap: bool = False
    cpu: bool = False
    off_cpu: bool = False
    sampler: Sampler = Sampler("cpu-clock", 999, True)
    """Of whatever samples there are."""
    rules: TraceRules = TraceRules()
    flight_bytes: int = 0
    memcheck: bool = False
