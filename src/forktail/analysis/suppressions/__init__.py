"""Valgrind and LeakSanitizer suppression files: reading, matching and writing them."""

from forktail.analysis.suppressions.generate import generate
from forktail.analysis.suppressions.match import Rule
from forktail.analysis.suppressions.parse import load, parse_text

__all__ = ["Rule", "generate", "load", "parse_text"]
