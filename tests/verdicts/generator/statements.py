"""A generated program, as statements."""

from __future__ import annotations

from dataclasses import dataclass, field

from .model import Block, Root, Truth, Word


@dataclass(frozen=True)
class Member:
    """A word of a block, and the way to the start of that block."""

    start: Read
    word: Word


Place = Root | Member


@dataclass(frozen=True)
class Read:
    place: Place
    shift: int = 0
    """Bytes to add."""


@dataclass(frozen=True)
class Allocate:
    block: Block
    old: Read | None = None
    """For realloc."""


@dataclass(frozen=True)
class Call:
    """Of a generated function, of runtime.h or of libc. Numbers and names are passed as such."""

    function: str
    arguments: tuple[Value | int | str, ...] = ()


Value = Read | Allocate | Call | None


@dataclass(frozen=True)
class Assign:
    place: Place
    value: Value


@dataclass(frozen=True)
class Return:
    value: Value


@dataclass(frozen=True)
class Fork:
    """The child calls a function that ends it, and the parent waits."""

    child: Call


@dataclass(frozen=True)
class Spin:
    thread: int


Statement = Assign | Call | Return | Fork | Spin


@dataclass
class Function:
    name: str
    parameter: Root | None = None
    may_inline: bool = False
    locals: list[Root] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)


@dataclass
class Image:
    ending: str
    """return, exit, _exit or exec."""
    main: Function | None = None
    """A fork child has none."""
    has_frames: bool = True
    """Whether a function of the program's is still running at the end, in any thread."""
    inherited: frozenset[int] = frozenset()
    """The sizes of the blocks that a fork child started with."""
    truths: list[Truth] = field(default_factory=list)


@dataclass
class Program:
    seed: int
    allocator: str
    level: str
    functions: list[Function] = field(default_factory=list)
    """Each comes before its callers."""
    images: list[Image] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"generated-{self.seed}"

    @property
    def truths(self) -> list[Truth]:
        return [truth for image in self.images for truth in image.truths]

    @property
    def leaks(self) -> bool:
        return any(truth.leaked for truth in self.truths)
