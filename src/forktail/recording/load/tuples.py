"""`typing.NamedTuple`, for the dozens of types that events become.

The real one compiles a constructor for each class, which every command would wait for, though the
reader fills these without calling it. Here they share one. Type checkers see the real class.
"""

from operator import itemgetter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import NamedTuple as NamedTuple
else:

    class NamedTuple(tuple):
        _fields = ()

        def __init_subclass__(cls):
            if cls._fields:  # a kind of another such type
                return
            cls._fields = cls.__match_args__ = names = tuple(cls.__annotations__)
            cls._field_defaults = {name: vars(cls)[name] for name in names if name in vars(cls)}
            for index, name in enumerate(names):
                setattr(cls, name, property(itemgetter(index)))

        def __new__(cls, *values, **named):
            rest, known = cls._fields[len(values) :], cls._field_defaults | named
            if len(values) > len(cls._fields) or not set(named) <= set(rest) <= set(known):
                raise TypeError(f"{cls.__name__} has the fields {', '.join(cls._fields)}")
            return tuple.__new__(cls, (*values, *map(known.get, rest)))

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            fields = (f"{name}={value!r}" for name, value in self._asdict().items())
            return f"{type(self).__name__}({', '.join(fields)})"

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def _replace(self, **changes):
            return type(self)(**self._asdict() | changes)
