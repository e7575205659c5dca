"""The kinds of option that the table in options.py is made of.

Each is a descriptor for a field of a dataclass. It takes text from the command line or a value from
Python, checks it, and keeps it in one form. Type checkers read what it takes from `__set__`.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from forktail.capture import tracing, values
from forktail.capture.destination import Address, parse_address
from forktail.errors import InputError, LaunchError

PathName = str | os.PathLike[str]
Given = TypeVar("Given")
Kept = TypeVar("Kept")

Route = Literal["passed", "planned", "kept"]
"""How an option reaches the collector. One that is passed goes as it is. One that is planned goes
so to a device, but here `Plan` works out what it means. One that is kept never gets there."""


class Need(NamedTuple):
    """An option means nothing unless this attribute of the plan is true."""

    attribute: str
    refusal: str


class Bounds(NamedTuple):
    least: float
    most: float
    refusal: str


def several(given: PathName | Iterable[PathName]) -> tuple[str, ...]:
    """A lone string is one value, not a list of its letters."""
    items = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(os.fspath(each) for each in items)


class Option(Generic[Given, Kept]):
    default: Any = None
    metavar: str | None = None
    """None for a switch."""
    is_repeatable = False
    choices: Sequence[str] = ()

    def __init__(
        self,
        spelling: str,
        help: str | None,
        *,
        route: Route = "passed",
        needs: Need | None = None,
        within: Bounds | None = None,
    ) -> None:
        """`spelling` is as "-o --output DIR". Without `help`, it is not offered as a flag."""
        words = spelling.split()
        if not words[-1].startswith("-"):
            self.metavar = words.pop()
        self.flags, self.help = words, help
        self.route, self.needs, self._within = route, needs, within

    def __set_name__(self, _owner: type, name: str) -> None:
        self.name = name

    def __get__(self, options: object, _owner: type | None = None) -> Kept:
        kept: Kept = self.default if options is None else vars(options)[self.name]
        return kept

    def __set__(self, options: object, given: Given) -> None:
        try:
            kept: Any = self.default if given is None else self.convert(given)
        except InputError as error:
            raise LaunchError(f"{self.flag}: {error}") from None
        if self._within and kept is not None:
            least, most, refusal = self._within
            if not least <= kept <= most:
                raise LaunchError(refusal)
        vars(options)[self.name] = kept

    @property
    def flag(self) -> str:
        return self.flags[-1]

    def convert(self, given: Any) -> Kept:
        """Never gets None, which stands for the default."""
        raise NotImplementedError

    def arguments(self, kept: Any) -> list[str]:
        """As the collector takes it."""
        if not kept if self.is_repeatable else kept is None:
            return []
        return [
            f"{self.flag}={each:f}" if isinstance(each, float) else f"{self.flag}={each}"  # no 1e-5
            for each in (kept if self.is_repeatable else [kept])
        ]


class Switch(Option[bool, bool]):
    default = False

    def convert(self, given: bool) -> bool:
        return bool(given)

    def arguments(self, kept: bool) -> list[str]:
        return [self.flag] if kept else []


class OnByDefault(Switch):
    """Its spelling is as "--follow/--no-follow"."""

    default = True

    def arguments(self, kept: bool) -> list[str]:
        return [] if kept else [self.flag.partition("/")[2]]


class Part(Option[bool | None, bool | None]):
    """Something to record. None leaves it to the plan, and only Python can say False."""

    def convert(self, given: bool) -> bool:
        return bool(given)

    def arguments(self, kept: bool | None) -> list[str]:
        return [self.flag] if kept else []


class Count(Option[int | None, int | None]):
    def convert(self, given: int | str) -> int:
        return values.parse_count(given)


class Size(Option[int | str | None, int | None]):
    metavar = "SIZE"

    def convert(self, given: int | str) -> int:
        return values.parse_size(given)


class Time(Option[float | str | None, float | None]):
    metavar = "TIME"

    def convert(self, given: float | str) -> float | None:
        seconds = values.parse_time(given)
        return None if math.isinf(seconds) else seconds


class Limit(Option[str | None, str | None]):
    """5m is a time, and 5M a size. It is kept as the collector takes it: "300.0s" or "1024B"."""

    metavar = "SIZE|TIME"

    def convert(self, given: str) -> str:
        unit = str(given).lstrip(" 0123456789.")
        if unit in ("ms", "s", "m", "h", "d"):
            if (seconds := values.parse_time(given)) >= 0.001:
                return f"{seconds:f}s"
        elif unit and (size := values.parse_size(given)) >= 1 << 20:
            return f"{size}B"
        raise LaunchError(
            "--keep takes a size of 1M or more, such as 2G, or a time, such as 90m or 7d"
        )


class Text(Option[PathName | None, str | None]):
    def convert(self, given: PathName) -> str:
        return os.fspath(given)


class Texts(Option[PathName | Iterable[PathName], tuple[str, ...]]):
    default = ()
    is_repeatable = True

    def convert(self, given: PathName | Iterable[PathName]) -> tuple[str, ...]:
        return several(given)


class Files(Texts):
    metavar = "FILE"

    def convert(self, given: PathName | Iterable[PathName]) -> tuple[str, ...]:
        for path in (paths := several(given)):
            if not os.path.isfile(path):
                raise InputError(f"there is no file {path}")
        return paths


class Globs(Texts):
    metavar = "GLOB"

    def convert(self, given: PathName | Iterable[PathName]) -> tuple[str, ...]:
        return tuple(map(tracing.checked_glob, several(given)))


class Filters(Texts):
    """The collector has the one parser, and refuses a mistake before it starts the command."""

    metavar = "EXPRESSION"

    def convert(self, given: PathName | Iterable[PathName]) -> tuple[str, ...]:
        texts = several(given)
        if any("\0" in text for text in texts):
            raise InputError("an expression cannot have a NUL")
        return texts


class Tracepoints(Option[bool | str | Iterable[str] | None, bool | tuple[str, ...] | None]):
    """A `Part` that may be given as globs."""

    metavar = "GLOB"
    is_repeatable = True

    def convert(self, given: bool | str | Iterable[str]) -> bool | tuple[str, ...]:
        if isinstance(given, bool):
            return given
        for glob in (globs := several(given)):
            tracing.checked_glob(glob.removeprefix("!"))
        return globs or False

    def arguments(self, kept: bool | tuple[str, ...] | None) -> list[str]:
        return super().arguments(["*"] if kept is True else kept)


class Level(Option[str | None, str | None]):
    choices = tracing.LEVELS
    metavar = "LEVEL"
    _USUAL = "debug, info, warning, error"

    def convert(self, given: str) -> str:
        if (level := str(given).lower()) not in self.choices:
            raise LaunchError(f"{given!r} is no level; choose from {self._USUAL}, or LTTng's")
        return level


class Pids(Option[int | Iterable[int], tuple[int, ...]]):
    default = ()
    is_repeatable = True

    def convert(self, given: int | str | Iterable[int | str]) -> tuple[int, ...]:
        return values.parse_pids([given] if isinstance(given, int | str) else given)


class Relay(Option[Address | str | None, Address | None]):
    metavar = "HOST:PORT"

    def convert(self, given: Address | str) -> Address:
        try:
            address = parse_address(str(given))
        except InputError as error:
            raise LaunchError(str(error)) from None
        if not address.port:
            raise LaunchError(
                f"{self.flag} cannot have port 0; give the port that the relay printed"
            )
        return address
