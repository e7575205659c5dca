"""Assertions on a recorded command, as the `forktail_run` fixture of pytest gives them."""

from __future__ import annotations

import itertools
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from forktail import api
from forktail.analysis import gate
from forktail.analysis.blame import is_own_source
from forktail.analysis.error_gate import check_errors
from forktail.capture.kinds import several
from forktail.capture.values import parse_size
from forktail.lines.errors import add_error
from forktail.lines.gaps import add_gaps
from forktail.lines.notes import add_notes
from forktail.lines.page import Page
from forktail.masking import Mask
from forktail.model.heap import GATE_KINDS, LeakKind
from forktail.recording import Recording, Selectors
from forktail.recording.masked import MaskedRecording, for_sharing, masked_gaps
from forktail.report.errors import add_errors
from forktail.report.leaks import add_leaks
from forktail.wording.frames import one_line
from forktail.wording.numbers import counted, size
from forktail.wording.processes import commands
from forktail.wording.recordings import about, heap_size

__tracebackhide__ = True  # pytest then points at the test's own line

_ROWS = 5
_STDERR_LINES = 20


@dataclass(frozen=True)
class Run:
    recording: Recording
    stdout: str = field(repr=False)
    stderr: str = field(repr=False)
    _mask: Mask = field(default_factory=Mask, repr=False)

    @cached_property
    def _shown(self) -> MaskedRecording:
        """For a failure's text, which goes into logs and into pytest's JUnit XML."""
        self._mask.learn_text(self.stderr)
        return for_sharing(self.recording, self._mask, is_own_source)

    @property
    def returncode(self) -> int | None:
        """As a shell gives it: 128 plus the signal, if one ended the command."""
        return self.recording.status

    def _failure(self, page: Page) -> AssertionError:
        page.space()
        if count := len(self._mask.masked):
            page.add(f"Masked {counted(count, 'secret')}; keep_secrets=True turns that off")
        page.add("For more: forktail report ", shlex.quote(self._shown.path), cut=False)
        return AssertionError(page.text())

    def assert_no_leaks(
        self,
        *,
        kinds: Iterable[LeakKind] = GATE_KINDS,
        suppressions: api.PathName | Iterable[api.PathName] = (),
        default_suppressions: bool = True,
        process: Selectors = None,
    ) -> None:
        """As --fail-on-leak, so a process that could not be checked fails too."""
        gate.require_whole_heap(self.recording)
        rules = gate.load_rules(several(suppressions), default_suppressions)
        checked = partial(gate.check, kinds=tuple(kinds), rules=rules, process=process)
        if not checked(self.recording).passed:
            check, page = checked(self._shown), Page()
            check.unread_rules[:] = map(self._mask.text, check.unread_rules)
            page.add(
                "The command leaked" if check.failing_rows else "Not all could be checked for leaks"
            )
            page.space()
            add_leaks(page, self._shown, check, process, _ROWS)
            raise self._failure(page)

    def assert_no_errors(
        self,
        *,
        suppressions: api.PathName | Iterable[api.PathName] = (),
        process: Selectors = None,
    ) -> None:
        """As --fail-on-error, so a process that could not be checked fails too."""
        rules = gate.load_rules(several(suppressions)).given
        if not check_errors(self.recording, rules, process).passed:
            check, page = check_errors(self._shown, rules, process), Page()
            page.add(
                "The command had errors" if check.rows else "Not all could be checked for errors"
            )
            add_errors(page, self._shown, check, process, _ROWS)
            raise self._failure(page)

    def _fullest(self, process: Selectors, rss: bool) -> dict[str, int]:
        """The peaks of the processes that were alive when their peaks added up to most."""
        changes = []
        for usage in self.recording.usage(process):
            it = self.recording.process(usage.process)
            peak = (usage.peak_rss_bytes if rss else None) or usage.peak_bytes
            # At an exec, the old image goes before the new one comes.
            end = max(it.end_ns or self.recording.end_ns, it.start_ns + 1)
            changes += [(it.start_ns, peak, it.id), (end, -peak, it.id)]
        changes.sort()
        sums = list(itertools.accumulate(change for _, change, _ in changes))
        alive: dict[str, int] = {}
        for _, change, id in changes[: sums.index(max(sums)) + 1] if sums else ():
            alive[id] = alive.get(id, 0) + change
        return {id: peak for id, peak in alive.items() if peak}

    def peak_bytes(self, process: Selectors = None, *, rss: bool = False) -> int:
        """The largest sum of the peaks of processes that were alive at once.

        That is never less than the tree's true peak, and does not depend on how they were scheduled
        within their lives.
        """
        return sum(self._fullest(process, rss).values())

    def assert_peak_below(
        self, limit: int | str, *, process: Selectors = None, rss: bool = False
    ) -> None:
        """Of the heap, or of resident memory. A process whose heap was not recorded fails too."""
        recording, peaks, page = self.recording, self._fullest(process, rss), Page()
        gaps = [g for g in recording.gaps(process) if g.may_hide_leaks and g.what != "leak-scan"]
        what, total = "resident memory" if rss else "heap", sum(peaks.values())
        mark = "" if rss else about(recording)
        if total >= parse_size(limit):
            over = f"{mark}{size(total)}, which is not below {size(parse_size(limit))}"
            page.add(f"The peak {what} was {over}")
        elif gaps or not recording.usage(process):
            page.add(f"The peak {what} is not known, since not every heap was recorded")
        else:
            return
        recording = self._shown
        for id in sorted(peaks, key=lambda id: -peaks[id])[:_ROWS]:
            page.add(
                f"{mark + size(peaks[id]):>12}  in ", commands(recording, [id], page.width - 17)
            )
            for site in recording.heap(id, top=2):
                if site.peak_bytes:
                    page.add(f"{heap_size(recording, site.peak_bytes):>16}  ", one_line(site.stack))
        add_notes(page, recording)
        add_gaps(page, recording, masked_gaps(gaps, self._mask))
        raise self._failure(page)


class Runner:
    """Keeps its recordings in `folder`."""

    def __init__(self, folder: api.PathName) -> None:
        self._folder = Path(folder)
        self._numbers = itertools.count(1)

    def __call__(
        self,
        command: api.PathName | Sequence[api.PathName],
        *,
        check: bool = True,
        input: str | bytes | None = None,
        keep_secrets: bool = False,
        **options: Any,
    ) -> Run:
        """With `check`, a command that fails, fails the test. `options` go to `forktail.record`."""
        stem = self._folder / f"run-{next(self._numbers)}"
        paths = {name: stem.with_suffix(f".{name}") for name in ("stdin", "stdout", "stderr")}
        paths["stdin"].write_bytes(input.encode() if isinstance(input, str) else input or b"")
        with (
            paths["stdin"].open("rb") as stdin,
            paths["stdout"].open("wb") as stdout,
            paths["stderr"].open("wb") as stderr,
        ):
            source = subprocess.DEVNULL if input is None else stdin
            defaults: dict[str, Any] = {"heap": True, "output": stem, "stdin": source}
            defaults |= {"stdout": stdout, "stderr": stderr}
            recording = api.record(command, **defaults | options)
        texts = (paths[name].read_text(errors="replace") for name in ("stdout", "stderr"))
        stdout_text, stderr_text = texts
        mask = Mask(keep_secrets)
        mask.learn_arguments(["env", *(f"{k}={v}" for k, v in (options.get("env") or {}).items())])
        run = Run(recording, stdout_text, stderr_text, mask)
        if check and run.returncode:
            page = Page()
            page.add(f"The command exited with {run.returncode}; give check=False if it may")
            for line in run._shown.mask.text(run.stderr).splitlines()[-_STDERR_LINES:]:
                page.add("  ", line, cut=False)
            for error in [each for each in run._shown.errors() if each.signal][:_ROWS]:
                page.space()
                add_error(page, run._shown, error, recording.guarding() is not None)
            raise run._failure(page)
        return run
