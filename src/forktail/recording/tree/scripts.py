"""Shell scripts that --only chose by name, while it left out every program that they run.

A wrapper such as libtool's has the test's name, and the test has another. The shell's clean heap
must not pass for the test's.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence

from forktail.model.gaps import Gap
from forktail.model.processes import Process, selects
from forktail.recording.tree.nodes import NAME_LIMIT

_MOST_NAMED = 3
# After `#!/usr/bin/env bash`, it is env that has the script's name.
_SHELLS = frozenset(
    {"sh", "ash", "bash", "dash", "hush", "ksh", "ksh93", "mksh", "oksh", "posh", "yash", "zsh"}
    | {"csh", "tcsh", "fish", "env"}
)
_SYSTEM_FOLDERS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/")


def _is_shell(process: Process) -> bool:
    """BusyBox is one only by its first argument."""
    paths = (process.exe or "", *process.argv[:1])
    return any(os.path.basename(path) in _SHELLS for path in paths)


def _chosen_script(process: Process, only: Sequence[str]) -> str:
    """The script's name, if nothing but that selected this shell; otherwise ""."""
    if process.heap == "skipped" or not _is_shell(process):
        return ""
    # The kernel puts the script after the interpreter and its one optional argument.
    words = [os.path.basename(word) for word in process.argv[:3]]
    if any(selects(each, process.id, process.pid, process.exe, ()) for each in only):
        return ""
    names = {name[:NAME_LIMIT] for name in process.names} - set(words[:1])
    return next((word for word in words[1:] if word[:NAME_LIMIT] in names), "")


def _gap(shell: Process, script: str, skipped: list[Process]) -> Gap:
    def likelihood(program: Process) -> tuple[bool, bool, int]:
        """A wrapper runs tools such as sed first, and often ends with an exec of the test."""
        is_tool = (program.exe or "").startswith(_SYSTEM_FOLDERS)
        return not is_tool, program.pid == shell.pid, program.start_ns

    programs = [each for each in skipped if not _is_shell(each)] or skipped
    programs.sort(key=likelihood, reverse=True)
    names = list(dict.fromkeys(each.names[0] if each.names else each.name for each in programs))
    listed = ", ".join(names[:_MOST_NAMED])
    if rest := len(names[_MOST_NAMED:]):
        listed += f" and {rest:,} more"
    reason = f"{script} is a script, and what it runs was not selected: {listed}"
    remedy = f"select the program too, as with --only {shlex.quote(names[0])}"
    return Gap(shell.id, "heap", "script-only", None, reason, remedy)


def script_gaps(processes: Sequence[Process], only: Sequence[str]) -> list[Gap]:
    """`processes` has parents first."""
    if not only:
        return []
    gaps = []
    skipped_below: dict[str | None, list[Process]] = {}
    has_selected_below: set[str | None] = set()
    for process in reversed(processes):
        script, skipped = _chosen_script(process, only), skipped_below.pop(process.id, [])
        # Neither a subshell nor another script is a program under test.
        if process.id in has_selected_below or (process.heap != "skipped" and not script):
            has_selected_below.add(process.parent)
            continue
        if process.origin == "exec" and not script:
            skipped.append(process)
        elif process.origin == "exec" and skipped:
            gaps.append(_gap(process, script, skipped))
        skipped_below.setdefault(process.parent, []).extend(skipped)
    return gaps[::-1]
