"""Frames that are read from x86 code, as musl's must be, against glibc's own tables."""

import platform
import subprocess

import pytest
from ports.checks import INCLUDE

COMMON = INCLUDE.parent / "common"


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86 code")
@pytest.mark.parametrize(
    ("arch", "flag", "most_wrong"), [("x86_64", "-m64", 0.001), ("i386", "-m32", 0.025)]
)
def test_every_call_in_glibc(build, arch, flag, most_wrong):
    """Calls that never return are counted too, and are most of those that have no answer."""
    build.need(flag)
    sources = [COMMON / "cfi_find.c", *sorted((COMMON / "arch" / arch).glob("*.c"))]
    program = build("ports/reading.c", flag, f"-I{COMMON}", f"-I{COMMON}/arch/{arch}", *sources)
    right, wrong, unknown = map(int, subprocess.check_output([program]).split())

    calls = right + wrong + unknown
    assert calls > 5000
    assert right > 0.8 * calls
    assert wrong < most_wrong * calls
