"""Which module writes which format, and what each can be asked for."""

from __future__ import annotations

import importlib
from typing import BinaryIO

from forktail.analysis.blame import is_own_source
from forktail.analysis.views.leaks import VIEW as LEAKS
from forktail.errors import InputError
from forktail.exports import FORMATS
from forktail.exports.job import Job
from forktail.masking import Mask
from forktail.output.exported import Exported
from forktail.recording import Recording
from forktail.recording.masked import MaskedRecording, for_sharing

_ENDINGS = {
    "pprof": (".pprof", ".pb.gz"),
    "perfetto": (".pftrace", ".perfetto-trace", ".perfetto"),
    "folded": (".folded", ".collapsed"),
    "speedscope": (".speedscope.json", ".speedscope"),
    "parquet": (".parquet",),
    "sarif": (".sarif", ".sarif.json"),
    "junit": (".xml",),
    "ctf": (".ctf",),
}
LEAKS_ONLY = ("sarif", "junit")


def choose_format(format: str | None, path: str) -> str:
    """The one that is named, or else the one that the path's ending stands for."""
    implied = (name for name, ends in _ENDINGS.items() if path.lower().rstrip("/").endswith(ends))
    chosen = next(implied, None) if format is None else format
    if chosen not in FORMATS:
        cause = f"{format!r} is no format" if format else f"{path} does not tell its format"
        raise InputError(f"{cause}; give --format, one of {', '.join(FORMATS)}")
    return chosen


def source(format: str, recording: Recording, keep_secrets: bool) -> MaskedRecording:
    """What a job reads. Only JUnit quotes source lines."""
    return for_sharing(recording, Mask(keep_secrets), is_own_source if format == "junit" else None)


def write(format: str, job: Job, file: BinaryIO) -> Exported:
    """Any format but Parquet and CTF, which are folders."""
    if format in LEAKS_ONLY and job.view_name not in (None, LEAKS.name):
        raise InputError(
            f"{format} holds only leaks and errors; leave out --view, or choose another format"
        )
    exported: Exported = importlib.import_module(f"forktail.exports.{format}").write(job, file)
    return exported
