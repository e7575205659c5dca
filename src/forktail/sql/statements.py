"""What a statement may need, judged by its words."""

from __future__ import annotations

import re

_TOKENS = re.compile(r"""--[^\r\n]*|/\*.*?\*/|'((?:[^']|'')*)'|"((?:[^"]|"")*)"|(\w+)""", re.DOTALL)
_LOOKUP = re.compile(r"(?i)\bjoin\s+(stacks|frames)\s+(\w+\s+){0,2}?using\s*\(\s*stack_id\s*\)")
_OUTER = re.compile(r"(?i)\b(right|full)\b|\d{9}|[?$]|\.\w+'")  # or ids that come from outside


def names_in(sql: str) -> set[str]:
    """All that could be a table's. One too many only costs time."""
    names = {
        (quoted.replace('""', '"') or word).lower() for _, quoted, word in _TOKENS.findall(sql)
    }
    after_from = re.findall(r"(?i)\b(?:from|join)\s+'((?:[^']|'')*)'", sql)
    return names | {name.replace("''", "'").lower() for name in after_from}


def needs_all_stacks(sql: str) -> bool:
    """Not if they are only looked up from other tables' rows. In doubt, it does."""
    others = names_in(_LOOKUP.sub("", sql))
    return not others.isdisjoint({"stacks", "frames"}) or bool(_OUTER.search(sql))
