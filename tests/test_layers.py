"""The check by which `make lint` keeps the C folders in layers."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


@pytest.fixture
def native(tmp_path):
    return shutil.copytree(ROOT / "native", tmp_path / "native")


def check(native):
    command = [sys.executable, ROOT / ".ci/check_layers.py", native]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, done.stderr.replace(f"{native}/", "")


def add(native, source, text):
    (native / source).parent.mkdir(exist_ok=True)
    (native / source).write_text(f"#pragma once\n{text}\n")


def test_the_sources_pass_and_so_does_an_include_that_points_down(native):
    add(native, "collector/heap/new.h", '#include "output/trace.h"')

    assert check(native) == (0, "")


@pytest.mark.parametrize(
    ("source", "name", "fault"),
    [
        ("collector/output/new.h", '"heap/totals.h"', "output includes totals.h of heap"),
        ("collector/output/new.h", '"../heap/totals.h"', "output includes totals.h of heap"),
        ("collector/output/new.h", "<heap/totals.h>", "output includes totals.h of heap"),
        ("collector/base/new.h", '"machine.h"', "base includes machine.h of arch"),
        ("agent/heap/new.h", '"scan/scan.h"', "heap includes scan.h of scan"),
        ("agent/arch/arm/new.S", '"base/sys.h"', "arch includes sys.h of base"),
        ("agent/arch/arm/unwind/new.c", '"heap/heap.h"', "unwind includes heap.h of heap"),
        ("common/new.h", '"base/support.h"', "common includes collector/base/support.h"),
    ],
)
def test_an_include_that_points_up_fails(native, source, name, fault):
    add(native, source, f"#include {name}")

    assert check(native) == (1, f"{source}:2: {fault}, above it\n")


def test_one_program_may_not_include_the_other(native):
    add(native, "agent/attach/new.h", '#include "../../collector/base/support.h"')

    fault = "includes collector/base/support.h, which is outside agent"
    assert check(native) == (1, f"agent/attach/new.h:2: {fault}\n")


def test_a_new_folder_must_be_given_a_place(native):
    add(native, "agent/locks/new.h", "")

    assert check(native) == (1, "agent: layers.toml and the folders differ in locks\n")
