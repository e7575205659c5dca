"""Single changes to the heap. Each is written as code and made in the model at once.

A step is a short function that gets a pointer and returns its replacement. Its variables end with
it, so a frame that lasts has no variable in scope that the model does not count as a root.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from random import Random
from typing import TypeVar

from .model import WORD, Block, Cell, Heap, Pointer, Root, Word
from .statements import (
    Allocate,
    Assign,
    Call,
    Function,
    Member,
    Place,
    Program,
    Read,
    Return,
    Statement,
)

T = TypeVar("T")

# The last are mapped on their own by glibc, and the biggest by the other allocators too.
SIZES = {(16, 256): 55, (256, 1100): 25, (1100, 16_000): 13, (16_000, 128_000): 4}
SIZES |= {(132_000, 600_000): 2, (2_000_000, 20_000_000): 1}
MAKERS = {"malloc": 12, "calloc": 4, "posix_memalign": 2}
SHAPES = {"single": 8, "list": 3, "tree": 3, "ring": 2, "double": 1, "intrusive": 1}


def cell_of(place: Place) -> Cell:
    return place.word if isinstance(place, Member) else place


class Steps:
    def __init__(self, random: Random, program: Program, carelessness: float) -> None:
        self.random = random
        self.program = program
        self.carelessness = carelessness
        self.numbers = itertools.count(1)
        self.sizes: set[int] = set()
        self.heap = Heap()
        self.image = 0
        self.thread = 0
        self.has_plugin = False
        self.function = Function("")

    def choose(self, weights: Mapping[T, int]) -> T:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def slips(self) -> bool:
        return self.chance(self.carelessness)

    def emit(self, statement: Statement) -> None:
        self.function.body.append(statement)

    def local(self, kind: str = "local") -> Root:
        root = Root(kind, next(self.numbers), self.thread)
        self.function.locals.append(root)
        return root

    @contextmanager
    def inside(self, name: str, *, may_inline: bool = False) -> Iterator[Function]:
        outer = self.function
        self.function = Function(f"{name}_{next(self.numbers)}", may_inline=may_inline)
        yield self.function
        self.program.functions.append(self.function)
        self.function = outer

    def parameter(self, pointer: Pointer | None) -> Root:
        root = self.function.parameter = Root("argument", next(self.numbers), self.thread)
        self.heap.store(root, pointer)
        return root

    def pointer(self, value: Read) -> Pointer:
        pointer = self.heap.pointers[cell_of(value.place)]
        return Pointer(pointer.block, pointer.offset + value.shift)

    def start(self, place: Place) -> Read:
        return Read(place, -self.heap.pointers[cell_of(place)].offset)

    def assign(self, place: Place, value: Read | None) -> None:
        self.emit(Assign(place, value))
        self.heap.store(cell_of(place), self.pointer(value) if value else None)

    def free(self, place: Place) -> None:
        self.emit(Call("free", (self.start(place),)))
        self.heap.free(self.pointer(Read(place)).block)

    def new_size(self, low: int, high: int) -> int:
        while (size := self.random.randrange(low, high)) in self.sizes:
            high += 1
        self.sizes.add(size)
        return size

    def allocate(self, *, leaf: bool = False, like: Block | None = None) -> Root:
        if like:
            block = like
        elif leaf and self.chance(0.3):
            block = Block(self.new_size(4, 200), "strdup", self.image)
        else:
            maker = self.choose(MAKERS | {"plugin_allocate": 4 * self.has_plugin})
            block = Block(self.new_size(*self.choose(SIZES)), maker, self.image)
        local = self.local()
        self.emit(Assign(local, Allocate(block)))
        self.heap.blocks.append(block)
        self.heap.store(local, Pointer(block))
        # Either call lets the block escape, so that no store to it can be left out.
        if not like and block.words and block.size < 4096 and self.chance(0.5):
            self.emit(Call("clear", (Read(local), block.size)))
        else:
            self.emit(Call("use", (Read(local),)))
        return local

    def empty_member(self, place: Place) -> Member | None:
        block = self.pointer(Read(place)).block
        near = range(min(block.words, 8))
        anywhere = self.random.sample(range(block.words), min(block.words, 3))
        words = [Word(block, index) for index in (*near, *anywhere)]
        empty = [word for word in words if word not in self.heap.pointers]
        return Member(self.start(place), self.random.choice(empty)) if empty else None

    def middle(self, local: Root) -> Read:
        block = self.pointer(Read(local)).block
        if block.words < 2:
            return Read(local, self.random.randrange(1, block.size))
        return Read(local, WORD * self.random.randrange(1, min(block.words, 40)))

    def link(self, holder: Root, value: Read) -> None:
        """Every block but a string has room for two."""
        member = self.empty_member(holder)
        assert member
        self.assign(member, value)

    def structure(self) -> Read:
        shape = self.choose(SHAPES)
        head = self.allocate(leaf=shape == "single")
        if shape == "tree":
            for _ in range(2):
                self.link(head, Read(self.allocate(leaf=True)))
        elif shape != "single":
            last = head
            for _ in range(self.random.randint(1, 3)):
                node = self.allocate()
                self.link(last, self.middle(node) if shape == "intrusive" else Read(node))
                if shape == "double":
                    self.link(node, Read(last))
                last = node
            if shape == "ring":
                self.link(last, Read(head))
        return self.middle(head) if self.chance(0.1) else Read(head)

    def free_all(self, root: Root) -> None:
        """Frees whatever nothing else leads to."""
        locals: dict[Block, Root] = {}
        for block, via in self.heap.held_only_by(root).items():
            if isinstance(via, Root):
                locals[block] = via
            else:
                locals[block] = self.local()
                member = Member(self.start(locals[via.block]), via)
                self.assign(locals[block], Read(member))
        for local in reversed(locals.values()):
            self.free(local)
        self.heap.store(root, None)

    def may_lose(self, cell: Cell) -> bool:
        """A child that lost only inherited blocks would be sound by one rule and not by another."""
        dying = self.heap.held_only_by(cell)
        return any(block.image == self.image for block in dying) and self.slips()

    def is_sole_holder(self, cell: Cell) -> bool:
        return self.heap.holders(self.heap.pointers[cell].block) == [cell]

    def step(self, action: str, place: Place | None) -> tuple[Call, Pointer | None]:
        """The call of a new step, which takes over what `place` holds, and what it returns."""
        old = self.heap.pointers.pop(cell_of(place), None) if place else None
        with self.inside(action, may_inline=self.chance(0.5)) as function:
            result, cause = ACTIONS[action](self, self.parameter(old) if old else None)
            self.emit(Return(result))
            pointer = self.pointer(result) if result else None
        for root in (*function.locals, function.parameter):
            if root:
                self.heap.store(root, None)
        returned = Root("returned", 0)
        self.heap.store(returned, pointer)
        self.heap.blame(cause)
        self.heap.store(returned, None)
        return Call(function.name, (Read(place),) if place and old else ()), pointer

    def apply(self, action: str, place: Place) -> None:
        call, pointer = self.step(action, place)
        self.emit(Assign(place, call))
        self.heap.store(cell_of(place), pointer)


Outcome = tuple[Read | None, str]
"""What a step returns, and the cause of any leak in it."""


def _create(steps: Steps, old: Root | None) -> Outcome:
    return steps.structure(), ""


def _scratch(steps: Steps, old: Root | None) -> Outcome:
    head = steps.structure().place
    assert isinstance(head, Root)
    if not steps.slips():
        for local in reversed(steps.function.locals):
            steps.free(local)
    return None, "local of a function that returned"


def _recycle(steps: Steps, old: Root | None) -> Outcome:
    """The new block has the size of the freed table, so most allocators give it that memory."""
    block = Block(steps.new_size(*steps.choose(SIZES)), "malloc", steps.image)
    table = steps.allocate(like=block)
    count = min(block.words, steps.random.randint(2, 4))
    items = [steps.allocate(leaf=True) for _ in range(count)]
    for item in items:
        steps.link(table, Read(item))
    steps.emit(Call("use", (Read(table),)))
    if not steps.slips():
        for item in items:
            steps.free(item)
    steps.free(table)
    return Read(steps.allocate(like=block)), "freed table whose memory is used again"


def _destroy(steps: Steps, old: Root | None) -> Outcome:
    assert old
    steps.free_all(old)
    return None, ""


def _remove(steps: Steps, old: Root | None) -> Outcome:
    assert old
    if not steps.may_lose(old):
        return _destroy(steps, old)
    block = steps.pointer(Read(old)).block
    own_below = [b for b in steps.heap.held_only_by(old) if b != block and b.image == steps.image]
    if own_below and steps.is_sole_holder(old) and steps.chance(0.6):
        steps.free(old)
        return None, "holder freed"
    steps.emit(Call("use", (Read(old),)))
    return None, "pointer overwritten"


def _replace(steps: Steps, old: Root | None) -> Outcome:
    _, cause = _remove(steps, old)
    return steps.structure(), cause


def _push(steps: Steps, old: Root | None) -> Outcome:
    assert old
    node = steps.allocate()
    steps.link(node, Read(old))
    return Read(node), ""


def _resize(steps: Steps, old: Root | None) -> Outcome:
    assert old
    block = steps.pointer(Read(old)).block
    if not block.words or not steps.is_sole_holder(old):
        return _push(steps, old)
    words = steps.heap.words(block)
    needed = max([2, *(word.index + 1 for word in words)]) * WORD
    last = max(words, key=lambda word: word.index, default=None)
    if last and last.index > 2 and steps.may_lose(last):
        size = steps.new_size(max(2 * WORD, last.index * WORD // 2), last.index * WORD)
    elif needed < block.size and steps.chance(0.3):
        size = steps.new_size(needed, block.size)
    else:
        size = steps.new_size(block.size + 1, block.size + steps.choose(SIZES)[1])
    new, local = Block(size, "realloc", steps.image), steps.local()
    steps.emit(Assign(local, Allocate(new, steps.start(old))))
    steps.emit(Call("use", (Read(local),)))
    steps.heap.resize(block, new)
    steps.heap.store(local, Pointer(new))
    return Read(local), "pointer cut off by realloc"


ACTIONS = {
    "create": _create,
    "scratch": _scratch,
    "recycle": _recycle,
    "destroy": _destroy,
    "remove": _remove,
    "replace": _replace,
    "push": _push,
    "resize": _resize,
}
