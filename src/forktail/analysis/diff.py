"""Two recordings compared by the names of their functions, which outlast a rebuild."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from forktail import bulk
from forktail.analysis import gate, views
from forktail.analysis.functions import owners
from forktail.analysis.names import NAMELESS, stable_name
from forktail.analysis.suppressing import DEFAULT_RULES, Rules
from forktail.analysis.views import Unit
from forktail.bulk import Column, Rows, column
from forktail.errors import InputError
from forktail.model.gaps import Gap
from forktail.recording import Recording, Selectors
from forktail.recording.stacks.tree import Keyed, Rewriting, Step

Path = tuple[str, ...]

# The time that these cost is still in the total, which comes from the kernel's account.
_HARMLESS = frozenset({"samples-lost", "throttled", "polled"})


@dataclass(frozen=True, slots=True)
class FunctionChange:
    """Its own share leaves out what it calls, except for allocation wrappers and the runtime."""

    function: str
    before: int
    after: int
    total_before: int
    total_after: int


@dataclass(frozen=True, slots=True)
class StackChange:
    functions: Path
    """Innermost first."""
    before: int
    after: int


@dataclass(eq=False, repr=False)
class StackChanges(Rows):
    """A row for each path of `names` that either side has."""

    node: Column
    before: Column
    after: Column
    names: Keyed[str]

    def largest(self, top: int | None = None) -> list[StackChange]:
        moves = column(abs(new - old) for old, new in zip(self.before, self.after, strict=True))
        rows = self.take(bulk.ranked(moves, top=top))
        paths = self.names.paths(rows.node, self.names.by_key(str))
        return list(map(StackChange, paths, rows.before, rows.after))


@dataclass(frozen=True, slots=True)
class Comparison:
    """Of one view. Functions and stacks come with the largest change first."""

    view: str
    unit: Unit
    before: int
    after: int
    estimated: bool
    functions: list[FunctionChange] = field(repr=False)
    stacks: list[StackChange] = field(repr=False)
    unchecked: list[Gap]
    """What may hide growth: gaps in the later recording, and ways in which the two are unlike."""
    nothing_recorded: bool
    """Whether the later recording has none of the chosen processes' heaps."""

    @property
    def percent(self) -> float | None:
        """The growth. None if it is from nothing to something."""
        if not self.before:
            return None if self.after else 0.0
        return 100 * (self.after - self.before) / self.before

    def grew_over(self, percent: float) -> bool:
        return 100 * (self.after - self.before) > percent * self.before

    def passes(self, percent: float) -> bool:
        return not (self.grew_over(percent) or self.unchecked or self.nothing_recorded)


def _named(view: views.View, names: Keyed[str]) -> Column:
    """A run of nameless frames becomes one, since how many there are depends on inlining."""
    table = view.rows.stacks

    def step(nameless: str, number: int) -> Step[str]:
        name = stable_name(table.frame(number))
        labels = () if name == nameless != "" else [names.labels[name]]
        return Step(name if name.startswith(NAMELESS) else "", labels)

    return Rewriting(table.tree, names, "", step)(view.shown)


def _own(view: views.View) -> Counter[str]:
    own: Counter[str] = Counter()
    for number, value in bulk.sums_by(owners(view), view.rows.value).items():
        own[stable_name(view.rows.stacks.frame(number))] += value
    return own


def stack_changes(before: views.View, after: views.View) -> StackChanges:
    names: Keyed[str] = Keyed()
    old, new = (
        StackChanges(
            _named(before, names), before.rows.value, bulk.repeated(0, len(before.rows)), names
        ),
        StackChanges(
            _named(after, names), bulk.repeated(0, len(after.rows)), after.rows.value, names
        ),
    )
    both = old.followed_by(new)
    groups = bulk.grouped(both.node)
    sums = groups.sums(both.before), groups.sums(both.after)
    return StackChanges(groups.firsts(both.node), *sums, names)


def _compare(
    before: views.View,
    after: views.View,
    unlike: list[Gap],
    nothing_recorded: bool,
    most_stacks: int | None,
) -> Comparison:
    stacks, old, new = stack_changes(before, after), _own(before), _own(after)
    totals_of = (stacks.names.weigh(stacks.node, side)[1] for side in (stacks.before, stacks.after))
    functions = [
        FunctionChange(name, old[name], new[name], was, now)
        for name, was, now in sorted(zip(stacks.names.keys, *totals_of, strict=False))
    ]
    functions.sort(key=lambda f: (-abs(f.after - f.before), -abs(f.total_after - f.total_before)))
    unchecked = unlike + [
        gap
        for gap in after.gaps
        if gap.may_hide_leaks or (gap.what == "cpu" and gap.code not in _HARMLESS)
    ]
    totals = before.total, after.total, before.estimated or after.estimated
    return Comparison(
        after.name,
        after.unit,
        *totals,
        functions,
        stacks.largest(most_stacks),
        unchecked,
        nothing_recorded,
    )


def shared_views(before: Recording, after: Recording) -> list[str]:
    """Less the leaks of a sampled heap, which has no verdicts."""
    is_sampled = before.heap_sample_bytes or after.heap_sample_bytes
    shared = [
        each.name
        for each in views.available(before)
        if each.needs in after.recorded and not (is_sampled and each.of_verdicts)
    ]
    if not shared:
        first, second = (" and ".join(f"--{x}" for x in it.recorded) for it in (before, after))
        raise InputError(
            f"{before.path} has {first} and {after.path} has {second}, so there is nothing to "
            "compare; record both with --heap or --cpu"
        )
    return shared


def view_pairs(
    before: Recording,
    after: Recording,
    names: Iterable[str] = (),
    process: Selectors = None,
    rules: Rules = DEFAULT_RULES,
) -> list[tuple[views.View, views.View]]:
    def view_of(recording: Recording, name: str) -> views.View:
        try:
            if not views.named(name).of_verdicts:
                return views.view(recording, name, process)
            gate.require_whole_heap(recording)
            check = gate.check(recording, rules=rules, process=process)
            view = views.view(recording, name, process, leaks=check.rows)
            return replace(view, gaps=view.gaps + check.crashed)
        except InputError as error:
            if recording.path in str(error):
                raise
            raise InputError(f"in {recording.path}, {error}") from None

    chosen = dict.fromkeys(names) or shared_views(before, after)
    return [(view_of(before, name), view_of(after, name)) for name in chosen]


def _unlike(before: Recording, after: Recording, old: views.View) -> Iterator[Gap]:
    """Why the later total may be lower than the earlier for no merit of the program."""
    if after.in_progress:
        reason = "the later recording is still in progress"
        yield Gap(None, "processes", "in-progress", None, reason, "compare it when it has ended")
    if old.definition.of_heap and after.attached and not before.attached:
        reason = "only the later recording was attached, so it lacks the blocks from before that"
        yield Gap(None, "heap", "late-entry", None, reason, "launch both, or attach to both")
    if "unfreed" in map(old.rows.kinds.__getitem__, bulk.distinct(old.rows.kind)):
        reason = "the earlier recording counts blocks that were never scanned, and may be no leaks"
        yield Gap(None, "leak-scan", "not-scanned", None, reason, "record it again")


def _programs(recording: Recording, state: str) -> set[str]:
    return {os.path.basename(p.exe or p.name) for p in recording.tree() if p.heap == state}


def differences(before: Recording, after: Recording, names: Sequence[str]) -> Iterator[str]:
    """What changes the figures, or leaves some out, and is no change in the program's code.

    `names` are the views that were asked for, if any were.
    """
    parts = dict.fromkeys(each.needs for each in views.registry().values())
    for one, other in ((before, after), (after, before)):
        has_verdicts = any(each.of_verdicts for each in views.available(other))
        if not names and has_verdicts and one.heap_sample_bytes:
            yield f"leaks are not compared, since {one.path} has only a sample of the heap"
        for part in parts if not names else ():
            if part in one.recorded and part not in other.recorded:
                yield f"only {one.path} was recorded with --{part}, so that is not compared"
        skipped = _programs(other, "skipped") - _programs(other, "recorded")
        if "heap" in other.recorded and (programs := sorted(_programs(one, "recorded") & skipped)):
            some = ", ".join(programs[:5]) + ", ..." * bool(programs[5:])
            yield f"only {one.path} has the heap of {some}; record both with one --only or --skip"
    if None not in (before.status, after.status) and before.status != after.status:
        yield (
            f"the command exited with {before.status} in {before.path} and with {after.status} in "
            f"{after.path}, so they may not have done the same work"
        )


def compare_all(
    before: Recording,
    after: Recording,
    pairs: Iterable[tuple[views.View, views.View]],
    most_stacks: int | None = None,
) -> list[Comparison]:
    skipped = all(each.heap == "skipped" for each in after.tree())
    return [
        _compare(
            old,
            new,
            list(_unlike(before, after, old)),
            skipped and new.definition.of_heap,
            most_stacks,
        )
        for old, new in pairs
    ]
