"""The list of the built-in rules."""

from __future__ import annotations

from forktail.analysis.builtin_rules import RULES
from forktail.lines.page import Page


def builtin_rule_rows() -> list[dict[str, object]]:
    fields = ("name", "kinds", "covers", "reason")
    return [{name: getattr(rule, name) for name in fields} for rule in RULES]


def add_builtin_rules(page: Page) -> None:
    for rule in RULES:
        page.add((rule.name, "bold"), (f"  {', '.join(rule.kinds)}", "dim"))
        page.add(f"  {rule.covers}.", cut=False)
        page.add(f"  {rule.reason}.", cut=False)
        page.space()
    page.add(("--no-default-suppressions turns them off", "dim"))
