"""A process's object graph. A block is leaked if no chain of live pointers leads to it."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

WORD = 8


@dataclass(frozen=True)
class Block:
    size: int
    """No other block that a program leaves unfreed has it."""
    made_by: str
    image: int
    """The process that allocated it. Each fork and each exec starts a new image."""

    @property
    def words(self) -> int:
        """How many pointers it has room for."""
        return 0 if self.made_by == "strdup" else self.size // WORD


@dataclass(frozen=True)
class Pointer:
    block: Block
    offset: int = 0


@dataclass(frozen=True)
class Root:
    """A pointer variable outside the heap."""

    kind: str
    index: int
    thread: int | None = None
    """Whose it is, if it goes with a thread."""


@dataclass(frozen=True)
class Word:
    """A pointer variable inside a block."""

    block: Block
    index: int


Cell = Root | Word


@dataclass(frozen=True)
class Truth:
    block: Block
    leaked: bool
    by_start: bool
    """Whether it is live through pointers to the starts of blocks alone."""
    why: str
    """What holds it, or how it was lost."""


@dataclass
class Heap:
    blocks: list[Block] = field(default_factory=list)
    pointers: dict[Cell, Pointer] = field(default_factory=dict)
    causes: dict[Block, str] = field(default_factory=dict)

    def copy(self) -> Heap:
        return Heap(list(self.blocks), dict(self.pointers), dict(self.causes))

    def store(self, cell: Cell, pointer: Pointer | None) -> None:
        if pointer:
            self.pointers[cell] = pointer
        else:
            self.pointers.pop(cell, None)

    def roots(self) -> list[Root]:
        return [cell for cell in self.pointers if isinstance(cell, Root)]

    def words(self, block: Block) -> list[Word]:
        return [cell for cell in self.pointers if isinstance(cell, Word) and cell.block == block]

    def holders(self, block: Block) -> list[Cell]:
        return [cell for cell, pointer in self.pointers.items() if pointer.block == block]

    def free(self, block: Block) -> None:
        self.blocks.remove(block)
        for cell in (*self.words(block), *self.holders(block)):
            self.store(cell, None)

    def resize(self, old: Block, new: Block) -> None:
        """The words that still fit are kept."""
        kept = {word: self.pointers[word] for word in self.words(old) if word.index < new.words}
        self.free(old)
        self.blocks.append(new)
        self.pointers |= {replace(word, block=new): pointer for word, pointer in kept.items()}

    def reach(
        self, cells: Iterable[Cell], *, without: Collection[Cell] = (), by_start: bool = False
    ) -> dict[Block, Cell]:
        """The blocks that these lead to, nearest first, each with the last cell on the way."""
        found: dict[Block, Cell] = {}
        queue = deque(cells)
        while queue:
            cell = queue.popleft()
            pointer = None if cell in without else self.pointers.get(cell)
            if pointer and pointer.block not in found and not (by_start and pointer.offset):
                found[pointer.block] = cell
                queue += self.words(pointer.block)
        return found

    def held_only_by(self, cell: Cell) -> dict[Block, Cell]:
        others = self.reach(self.roots(), without=[cell])
        return {block: via for block, via in self.reach([cell]).items() if block not in others}

    def blame(self, cause: str) -> None:
        """Names the cause for the blocks that were lost since the last call."""
        live = self.reach(self.roots())
        for block in self.blocks:
            if block not in live:
                self.causes.setdefault(block, cause)

    def truths(self, image: int, threads: dict[int, str]) -> list[Truth]:
        """Of the blocks that this image allocated. `threads` says what each one is doing."""
        live = self.reach(self.roots())
        by_start = self.reach(self.roots(), by_start=True)

        def holder(block: Block) -> str:
            cell = live[block]
            if isinstance(cell, Word):
                return holder(cell.block)
            return cell.kind if cell.thread is None else f"{cell.kind} of {threads[cell.thread]}"

        return [
            Truth(block, False, block in by_start, holder(block))
            if block in live
            else Truth(block, True, False, self.causes[block])
            for block in self.blocks
            if block.image == image
        ]
