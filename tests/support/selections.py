"""Generated recordings, random selections from them, and what each selection should come to."""

import os
import random
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase

import forktail

FUNCTIONS = ("north", "north_east", "east", "south", "west", "wander", "work", "live", "run")
GLOBS = ("north*", "wander", "work", "[ew]?st", "libc.so*", "*/libc.so.6", "live")


def generated(lab, build, seed):
    program, output = build("selection/wanderer.c"), lab.new_path()
    return forktail.record([program, str(seed)], output=output, heap=True, cpu=True, off_cpu=True)


@dataclass(frozen=True)
class Selection:
    process: tuple
    thread: tuple
    focus: str | None
    hide: tuple
    begin_ns: int | None
    end_ns: int | None

    @property
    def span(self):
        return {"begin_ns": self.begin_ns, "end_ns": self.end_ns}

    @property
    def filters(self):
        return {"focus": self.focus, "hide": self.hide}

    @property
    def is_ranged(self):
        return (self.begin_ns, self.end_ns) != (None, None)

    def filter_flags(self):
        focus = [f"--focus={self.focus}"] if self.focus else []
        return focus + [f"--hide={each}" for each in self.hide]

    def flags(self, recording, *, with_threads):
        edges = zip(("begin", "end"), self.span.values(), strict=True)
        return [
            *(f"--process={each}" for each in self.process),
            *(f"--thread={each}" for each in self.thread if with_threads),
            *(f"--{name}=+{at - recording.start_ns}ns" for name, at in edges if at is not None),
            *self.filter_flags(),
        ]

    def is_hidden(self, function, module):
        names = function or "", module or "", os.path.basename(module or "")
        return any(fnmatchcase(name, glob) for name in names for glob in self.hide)

    def narrow(self, frames, is_complete):
        """From pairs of a function and a module to functions, innermost first. None if left out."""
        root = []
        if self.focus:
            calls = [depth for depth, (name, _) in enumerate(frames) if name == self.focus]
            if not calls:
                return None
            frames, root = frames[: calls[-1]], [self.focus]
        kept = [name for name, module in frames if not self.is_hidden(name, module)] + root
        return tuple(kept or ["[hidden]"] * bool(frames and is_complete))

    def by_stack(self, rows, field):
        """What the filters should make of the Python objects that were asked for without them."""
        sums = Counter()
        for row in rows:
            is_complete = row.reason is None if hasattr(row, "reason") else row.complete
            stack = self.narrow([(it.function, it.module) for it in row.stack], is_complete)
            if stack is not None:
                sums[stack] += getattr(row, field)
        return +sums


def selections(recording, seed, count):
    """The first chooses in every way, and the second in none. The rest use each way by chance."""
    dice = random.Random(seed)
    ids = [each.id for each in recording.tree()]
    for chance in [1, 0, *[0.55] * count][:count]:

        def maybe(value, otherwise, chance=chance):
            return value if dice.random() < chance else otherwise

        edges = sorted(dice.sample(range(recording.start_ns + 1, recording.end_ns), 2))
        yield Selection(
            process=maybe(tuple(dice.sample(ids, dice.randint(1, 2))), ()),
            thread=maybe((dice.choice(["left", "*ight", "wanderer"]),), ()),
            focus=maybe("wander" if chance == 1 else dice.choice(FUNCTIONS), None),
            hide=maybe(tuple(dice.sample(GLOBS, dice.randint(1, 2))), ()),
            begin_ns=maybe(edges[0], None),
            end_ns=maybe(edges[1], None),
        )
