"""The ways in which a recording's stacks can be weighed."""

from __future__ import annotations

from typing import Literal

ViewName = Literal["cpu", "off-cpu", "allocated", "peak", "leaks"]
VIEWS: tuple[ViewName, ...] = ("cpu", "off-cpu", "allocated", "peak", "leaks")
Unit = Literal["ns", "bytes"]
