"""One line of a rule, lowered to globs. Any of a line's globs may match."""

from __future__ import annotations

import re
from typing import NamedTuple

from forktail.analysis.suppressions.frame_texts import PRELOAD, Field
from forktail.analysis.suppressions.names import declaration, libc_name, plain


class Glob(NamedTuple):
    field: Field
    text: str

    def pieces(self) -> list[str]:
        """The text between wildcards. A sanitizer's pattern begins with one, if only unwritten."""
        if self.field is Field.SANITIZER:
            return ["", *self.text.removeprefix("^").partition("$")[0].split("*")]
        return re.split(r"[*?]", self.text)

    def compile(self) -> re.Pattern[str]:
        if self.field is Field.SANITIZER:
            return self._compile_template()
        first, *rest = (".".join(map(re.escape, run.split("?"))) for run in self.text.split("*"))
        # The earliest place for a middle run is always good enough, so atomic groups lose no
        # match, and they keep many stars from backtracking into each other.
        middle = "".join(f"(?>.*?{run})" for run in rest[:-1])
        last = f".*{rest[-1]}" if rest else ""
        return re.compile(first + middle + last, re.DOTALL)

    def _compile_template(self) -> re.Pattern[str]:
        """LeakSanitizer takes each piece where it first occurs, and never goes back. So `a$` does
        not match `a_a`. It reads no further than a `$`."""
        _, *pieces = self.pieces()
        parts = [f"(?>.*?{re.escape(piece)})" for piece in pieces]
        if self.text.startswith("^"):
            parts[0] = re.escape(pieces[0])
        ends = "$" in self.text and (pieces[-1] or len(pieces) == 1)
        return re.compile("".join(parts) + ("" if ends else ".*"), re.DOTALL)


Pattern = frozenset[Glob]


def function_pattern(text: str) -> Pattern:
    globs = {Glob(Field.FUNCTION, text)}
    name = plain(text)
    # Without its suffix, `*.part.0` would match every function.
    if "*" not in name:
        globs |= {Glob(Field.FUNCTION, name), Glob(Field.LIBC_FUNCTION, libc_name(name))}
    # DWARF and demanglers spell template arguments differently, so they cannot be compared.
    if name.endswith(">") and "::" not in name.partition("<")[0]:
        short = declaration(name).short
        if short and name.startswith(short + "<"):
            globs.add(Glob(Field.INLINED_TEMPLATE, short))
    return frozenset(globs)


def object_pattern(text: str) -> Pattern:
    return frozenset({Glob(Field.OBJECT, PRELOAD if "vgpreload_memcheck" in text else text)})


def source_pattern(file: str, line: int | None) -> Pattern:
    # Line numbers in valgrind's own source mean nothing here.
    if line is None or file == "vg_replace_malloc.c":
        return frozenset({Glob(Field.SOURCE, file)})
    return frozenset({Glob(Field.SOURCE_LINE, f"{file}:{line}")})


def sanitizer_pattern(text: str) -> Pattern:
    return frozenset({Glob(Field.SANITIZER, text)})
