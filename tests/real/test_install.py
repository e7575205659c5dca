"""Installed away from the checkout, forktail does the main job."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.lab import need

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


def test_from_a_wheel(lab, build):
    """It has the objects of `make build`. The other test compiles everything anew."""
    options = ["-q", "--no-deps", "-w", lab.folder]
    subprocess.run([sys.executable, "-m", "pip", "wheel", *options, CHECKOUT], check=True)
    (wheel,) = lab.folder.glob("forktail-*-abi3-*.whl")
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
