"""Allocators to link into a test's executable."""

import subprocess

import pytest
from support.lab import need


def private_ptmalloc(lab, build):
    """The linker's arguments for glibc's malloc, taken out of the static library."""
    need("ar", "objcopy")
    archive = subprocess.check_output(["cc", "-print-file-name=libc.a"], text=True).strip()
    parts = [build("heap/ptmalloc.c", "-c", name="shim.o"), lab.folder / "malloc.o"]
    subprocess.run(["ar", "x", archive, "malloc.o"], cwd=lab.folder, capture_output=True)
    renames = [f"--redefine-sym={name}=private_{name}" for name in ("fprintf", "memset")]
    subprocess.run(["objcopy", *renames, parts[1]], capture_output=True)
    trial = ["cc", *parts, "-xc", "-", "-o", lab.folder / "trial"]
    if subprocess.run(trial, input=b"int main(){}", capture_output=True).returncode:
        pytest.skip("this libc's malloc.o needs more than heap/ptmalloc.c gives it")
    return parts
