"""Turns what the collector wrote, paths of locations, into stacks of named frames.

Heap sites, samples and events all come through here.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from forktail import bulk
from forktail.bulk import Column, column
from forktail.model.frames import TRUNCATED, Frame, Stack
from forktail.recording.stacks.folding import Folding
from forktail.recording.stacks.table import StackTable
from forktail.recording.stacks.tree import Rewriting, Step, Tree

# Below these the kernel has taken the thread's user stack away, so its frames are all there is.
_WITHOUT_USER_STACK = frozenset({"do_exit", "load_elf_binary", "bprm_execve", "do_execveat_common"})


def _has_no_user_stack(so_far: bool, frame: Frame) -> bool:
    name = (frame.function or "").partition(".")[0]
    return so_far or (frame.kind == "kernel" and name in _WITHOUT_USER_STACK)


class Assembler:
    """`frames_of` names a location, innermost frame first. The agent's own are left out."""

    def __init__(
        self,
        frames_of: Callable[[int], Stack],
        in_agent: Collection[int],
        *,
        has_python: bool = False,
        shows_interpreter: bool = False,
    ) -> None:
        self.table = StackTable()
        self.folding = Folding(
            self.table, has_python=has_python, shows_interpreter=shows_interpreter
        )
        """The stacks that are made here are whole, and go through this before they are shown."""
        self.paths = Tree()
        """Its labels are locations."""
        self._frames_of = frames_of
        self._in_agent = in_agent
        self._numbers: dict[int, list[int]] = {}
        self._unknown: dict[int, int] = {}
        self._whole = Rewriting(self.paths, self.table.tree, None, self._name)
        self._cut = Rewriting(self.paths, self.table.tree, None, self._name, self.table.cut)

    def _name(self, _: None, location: int) -> Step[None]:
        if location not in self._numbers:
            frames = () if location in self._in_agent else self._frames_of(location)
            self._numbers[location] = [self.table.add_frame(each) for each in reversed(frames)]
        return Step(None, self._numbers[location])

    def stacks(self, paths: Column, cut_rows: Column, source: Tree | None = None) -> Column:
        """`cut_rows` are those of the paths that do not reach their thread's root."""
        if not cut_rows:
            return bulk.wide(self._whole(paths, source))
        whole = bulk.wide(paths)
        bulk.put(whole, cut_rows, bulk.repeated(0, len(cut_rows)))
        stacks = bulk.wide(self._whole(whole, source))
        bulk.put(stacks, cut_rows, self._cut(bulk.take(paths, cut_rows), source))
        return stacks

    def stack(self, locations: Sequence[int], is_cut: bool) -> int:
        """From the outermost location in."""
        return (self._cut if is_cut else self._whole)(column([self.paths.add(locations)]))[0]

    def from_call_site(self, stack: int) -> int:
        """Without the frames of LTTng-UST, in whose probe an event's stack is taken."""
        while stack:
            (outer,), (number,) = self.table.tree.split(column([stack]))
            if not (self.table.frame(number).function or "").startswith("lttng_ust_"):
                break
            stack = outer
        return stack

    def unknown(self, site: int) -> int:
        """For a site whose stack was in a damaged packet. It has no frames, and equals no other."""
        if site not in self._unknown:
            self._unknown[site] = self.table.tree.add([self.table.add_frame(TRUNCATED)])
        return self._unknown[site]

    def mend_kernel_stacks(self, stacks: Column, cut_rows: Column) -> Column:
        """Keeps only the kernel's frames where a thread had no others, and returns those rows."""
        which, states = self.table.fold(bulk.take(stacks, cut_rows), False, _has_no_user_stack)
        rows = bulk.take(cut_rows, bulk.nonzero(bulk.take(states, which)))
        whole = self.table.only(bulk.take(stacks, rows), lambda frame: frame.kind == "kernel")
        bulk.put(stacks, rows, whole)
        return rows

    def in_agent(self, paths: Column) -> Column:
        """For each, 1 if it is at work in the agent. The allocator that it calls is not."""
        if not self._in_agent:
            return bulk.filled(0, len(paths))

        def step(so_far: bool, location: int) -> Step[bool]:
            is_kernel = any(frame.kind == "kernel" for frame in self._frames_of(location))
            return Step(so_far if is_kernel else location in self._in_agent)

        folding = Rewriting(self.paths, Tree(), False, step)
        which = folding.run(paths)[1]
        return bulk.wide(bulk.take(folding.states, which))
