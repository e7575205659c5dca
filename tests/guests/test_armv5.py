"""The guests have an ARMv7 processor, so this runs the ARMv5 kit on an emulated ARM926."""

import pytest
from guests.machine import Guest
from ports.checks import FLAGS
from support.lab import need

import forktail

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def test_the_kit_needs_nothing_that_an_arm926_lacks(lab, build):
    need("qemu-arm")
    guest = Guest("armv5", lab, build)
    guest.add_kit("gnu")
    guest.add("tree", "ports/tree.c", *FLAGS, "-fasynchronous-unwind-tables")
    emulator = ["qemu-arm", "-cpu", "arm926", "-L", guest.root]
    collector = [*emulator, guest.root / "kit-gnu/forktail-collect", "--heap", "-o", "run"]
    done = lab.run(*collector, "--", *emulator, guest.root / "tree", 1001)

    assert done.returncode == 0, done.stderr
    recording = forktail.open(lab.folder / "run", sysroot=guest.root, debug_dirs=guest.root)
    (site,) = [site for site in recording.heap() if site.allocated_bytes == 1001]
    assert site.complete and [frame.function for frame in site.stack[:2]] == ["lose", "main"]
