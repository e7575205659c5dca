"""Functions that a query can use as tables."""

from __future__ import annotations

ALLOCATED_BETWEEN = "allocated_between"
TABLES = frozenset({"site_counts", "readings"})
"""Those that it reads."""

_PROCESS = "host, recording, process"
_FOR_EVER = 2**63 - 1


def with_their_tables(names: set[str]) -> set[str]:
    return names | TABLES if ALLOCATED_BETWEEN in names else names


def _clock(time: str) -> str:
    """The arithmetic of `Pace.at`. It is NULL outside a process's life, where none is needed."""
    (t0, done0), (t1, done1) = (
        (f"{pick}(time_ns) FILTER ({side})", f"{pick}(allocations) FILTER ({side})")
        for pick, side in (("max", f"time_ns <= {time}"), ("min", f"time_ns > {time}"))
    )
    return f"{done0} + floor(({done1} - {done0}) * (({time} - {t0})::DOUBLE / ({t1} - {t0})))"


def _until(time: str, clock: str, count: str) -> str:
    """That of `Stretches.until`, so that the figures are those of every other output."""
    part = f"({clock} - begin_count)::DOUBLE / (end_count - begin_count)"
    return (
        f"CASE WHEN {time} >= end_ns THEN {count} "
        f"WHEN {time} <= begin_ns OR end_count = begin_count THEN 0 "
        f"ELSE floor({count} * ({part}))::BIGINT END"
    )


def definition() -> str:
    """An edge that is NULL leaves that side open."""
    sums = ", ".join(
        f"sum({_until('t1', 'c1', f'c.{name}')} - {_until('t0', 'c0', f'c.{name}')})::BIGINT"
        f" AS {name}"
        for name in ("allocations", "allocated_bytes", "temporary")
    )
    edges = f"coalesce(from_ns::BIGINT, 0) AS t0, coalesce(until_ns::BIGINT, {_FOR_EVER}) AS t1"
    clocks = (
        f"SELECT {_PROCESS}, t0, t1, {_clock('t0')} AS c0, {_clock('t1')} AS c1 "
        f"FROM readings, (SELECT {edges}) WHERE t0 <= t1 GROUP BY {_PROCESS}, t0, t1"
    )
    return (
        f"CREATE MACRO {ALLOCATED_BETWEEN}(from_ns, until_ns) AS TABLE "
        f"SELECT {_PROCESS}, stack_id, allocator, {sums}, "
        "sum(if(begin_ns >= t0 AND end_ns <= t1, c.allocated_bytes, 0))::BIGINT AS least_bytes, "
        "sum(c.allocated_bytes)::BIGINT AS most_bytes "
        f"FROM site_counts c JOIN ({clocks}) USING ({_PROCESS}) "
        f"WHERE begin_ns < t1 AND end_ns > t0 GROUP BY {_PROCESS}, stack_id, allocator"
    )
