import platform
import shlex

import pytest
from ports.checks import FLAGS
from ports.tools import KITS, OldKernel, other_libc, sysroot_flags
from support.kits import install_kit, zig_cc


@pytest.fixture
def old_kernel(build, lab):
    if platform.machine() != "x86_64":
        pytest.skip("the filter knows the system calls of x86")
    return OldKernel(build("ports/old_kernel.c"), lab)


@pytest.fixture(scope="module")
def build_for(build, workshop):
    def compile_for(target, source, *flags):
        compiler = "musl-gcc" if target == "x86_64-musl" else None
        if target == "i386-gnu":
            build.need("-m32")
            flags += ("-m32",)
        elif target == "i386-musl":
            loader = other_libc("ld-musl-i386.so.1")
            flags += ("-dynamic", f"-Wl,--dynamic-linker={loader}", "-fno-sanitize=all")
            if not (compiler := workshop / "zig-i386-musl").exists():
                compiler.write_text(f'#!/bin/sh\nexec {shlex.join(zig_cc(target))} "$@"\n')
                compiler.chmod(0o755)
        elif target == "glibc-2.17":
            root = other_libc(target)
            flags += sysroot_flags(root)
            flags += (f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2",)
            flags += (f"-Wl,--disable-new-dtags,-rpath={root}/lib64",)
        return build(source, *FLAGS, *flags, compiler=compiler)

    return compile_for


@pytest.fixture
def bare_lab(lab):
    """With a cache of its own, and so no kit."""
    lab.env["XDG_CACHE_HOME"] = str(lab.folder / "cache")
    return lab


@pytest.fixture
def kit_lab(bare_lab):
    for target in KITS:
        install_kit(target, bare_lab.env["XDG_CACHE_HOME"], agent_only=True)
    return bare_lab
