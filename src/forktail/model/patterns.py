"""Regular expressions that cost nothing until they are used.

To compile one takes longer than to load most modules, and a command uses few of them.
"""

from __future__ import annotations

import re
from typing import cast


class _Pending:
    def __init__(self, text: str, flags: int) -> None:
        self._source = text, flags

    def __getattr__(self, name: str) -> object:
        setattr(self, name, found := getattr(re.compile(*self._source), name))
        return found


def lazy_pattern(text: str, flags: int = 0) -> re.Pattern[str]:
    """Use its methods: the functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Pending(text, flags))
