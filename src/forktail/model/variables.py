"""Places in global, static and thread-local variables."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Variable:
    """A place in a module's data. Without a symbol that covers it, it has no name or extent."""

    module: str
    offset: int
    """A link-time address, as nm prints it, or else an offset in the module's block of TLS."""
    is_thread_local: bool = False
    name: str | None = None
    start: int | None = None
    size: int | None = None

    @property
    def whole(self) -> Variable:
        """The same for all places in one variable."""
        return self if self.start is None else replace(self, offset=self.start)

    @property
    def label(self) -> str:
        if self.name is None or self.start is None:
            block = ":tls" if self.is_thread_local else ""
            return f"{os.path.basename(self.module)}{block}+{self.offset:#x}"
        into = self.offset - self.start
        return f"{self.name}+{into:#x}" if into else self.name
