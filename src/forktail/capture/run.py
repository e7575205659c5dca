"""What running the collector here and running it over ssh have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from forktail.errors import LaunchError
from forktail.model.lookup import Lookup

if TYPE_CHECKING:
    from forktail.recording import Recording


class Declined(LaunchError):
    """A device's collector recorded nothing, and has itself said why on the command's stderr."""


class Caller(NamedTuple):
    """How the program that asks for a recording takes part in it."""

    stands_in: bool = False
    """Whether it is the command's face to a shell, and so passes on its signals and terminal."""
    popen: Mapping[str, Any] = {}
    """For the command, as subprocess takes them."""
    tell: Callable[[str], None] = lambda _line: None
    on_start: Callable[[str], None] = lambda _folder: None


class Run(ABC):
    """A context manager. `record` comes first, and the rest in any order."""

    folder: str
    is_here = True
    """False if a relay has taken the recording."""
    problem: str | None = None
    """Why the recording is not whole."""

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None: ...

    @abstractmethod
    def record(self) -> None:
        """Returns when the recording has ended. The command may run on."""

    @abstractmethod
    def remedy(self) -> str | None:
        """How to get what the collector had to keep, if there is any."""

    @abstractmethod
    def open(self, lookup: Lookup) -> Recording: ...

    @abstractmethod
    def command_runs_on(self) -> bool: ...

    @abstractmethod
    def wait_for_command(self) -> int | None:
        """Its status as a shell gives it. None for an attach, or if that was lost."""

    @abstractmethod
    def exit_status(self) -> int:
        """The same for a stand-in, which must exit with something."""

    @abstractmethod
    def was_interrupted(self) -> bool:
        """Whether a stand-in has had a SIGINT."""
