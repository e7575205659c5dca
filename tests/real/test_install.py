"""Installed away from the checkout, forktail does the main job."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from ports.tools import other_libc, sysroot_flags
from support.lab import need

from forktail.installation import COLLECTOR

CHECKOUT = Path(__file__).parents[2]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def install_and_record(lab, build, requirement):
    # LD_PRELOAD cannot name a path with a space in it, so this one must not matter.
    environment = lab.folder / "my tools"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "-q", "--no-compile", requirement], check=True)
    forktail = environment / "bin/forktail"

    done = lab.run(forktail, "record", "--heap", "--fail-on-leak", build("../../examples/shop.c"))
    assert done.returncode == 23
    assert "char *receipt = malloc(512);" in done.stderr
    leaks = json.loads(lab.run(forktail, "leaks", "--json").stdout)["leaks"]
    assert [leak["bytes"] for leak in leaks if leak["kind"] == "lost"][:8] == [100 * 512] * 8
    return forktail


@pytest.fixture(scope="module")
def wheel(workshop):
    """It has the objects of `make build`. The test of a git URL compiles everything anew."""
    subprocess.run([sys.executable, CHECKOUT / "native/wheel/build.py", workshop], check=True)
    (wheel,) = workshop.glob("forktail-*-abi3-*.whl")
    return wheel


def test_the_wheel_is_for_old_systems_and_records_with_glibc_2_17(lab, build, wheel):
    need("readelf")
    assert f"manylinux_2_17_{os.uname().machine}" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        names = [it for it in archive.namelist() if archive.read(it).startswith(b"\x7fELF")]
        files = {Path(name).name: Path(archive.extract(name, lab.folder)) for name in names}
    for file in files.values():
        needs = subprocess.check_output(["readelf", "-V", file], text=True)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs)), default=0) <= 17, file
    if os.uname().machine != "x86_64":
        return

    old = other_libc("glibc-2.17") / "lib64"
    (collector := files[COLLECTOR]).chmod(0o755)
    loader, patchelf = old / "ld-linux-x86-64.so.2", Path(sys.executable).with_name("patchelf")
    subprocess.run([patchelf, "--set-interpreter", loader, collector], check=True)
    subprocess.run([patchelf, "--force-rpath", "--set-rpath", old, collector], check=True)
    linking = f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={old}"
    program = build("../../examples/shop.c", *sysroot_flags(old.parent), linking)
    script = f"grep -c libc-2.17 /proc/$PPID/maps; exec {program}"
    done = lab.run(collector, "--heap", "--cpu", "-o", "old", "--", "sh", "-c", script)
    assert done.returncode == 0 and int(done.stdout.split()[0]) > 0, done.stderr
    leaks = lab.json("leaks", "old")["leaks"]
    assert [leak["bytes"] for leak in leaks if leak["kind"] == "lost"][:8] == [100 * 512] * 8


def test_from_a_wheel(lab, build, wheel):
    forktail = install_and_record(lab, build, wheel)

    cache = {"XDG_CACHE_HOME": lab.folder / "cache"}
    done = lab.run(forktail, "kit", "--target", "armv7", env=cache | {"PATH": lab.folder})
    assert done.returncode == 2 and "pip install ziglang" in done.stderr
    done = lab.run(forktail, "kit", "--cc=cc", "--cflags=-O0", "-o", "kit", env=cache, timeout=400)
    assert done.returncode == 0, done.stderr
    lab.run("kit/forktail-collect", "--heap", "-o", "by-kit", build("../../examples/shop.c"))
    assert "char *receipt = malloc(512);" in lab.run(forktail, "leaks", "by-kit").stdout


def test_from_a_git_url(lab, build):
    need("git")
    install_and_record(lab, build, f"git+{CHECKOUT.as_uri()}")
