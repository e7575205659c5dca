"""What a recording holds for LeakSanitizer's suppressions."""

from __future__ import annotations

from typing import NamedTuple

from forktail.recording.recording import Recording


class RuleText(NamedTuple):
    source: str
    """A function of the program's, or a file."""
    text: str
    problem: str
    """Why there is no text: "unread", "too-long" or "damaged"; else empty."""


def program_rules(recording: Recording, process: str) -> list[RuleText]:
    """The suppressions that the process itself had when it was last scanned."""
    texts = recording._contents.rule_texts
    return [
        RuleText(source, texts[it.text], "")
        if it.text in texts
        else RuleText(source, "", it.problem or "damaged")
        for source, it in recording._census.heaps[process].program_rules.items()
    ]


def loader_names(recording: Recording) -> dict[str, set[str]]:
    """By a frame's `module`, the names under which the file was loaded, such as `libz.so.1`."""
    names: dict[str, set[str]] = {}
    for id, name in recording._contents.binary_names:
        if binary := recording._contents.binaries.get(id):
            names.setdefault(binary.path, set()).add(name)
    return names
