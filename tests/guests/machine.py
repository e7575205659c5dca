"""A whole emulated machine, with Debian's kernel, C library and shell, and forktail's kit."""

import base64
import io
import os
import shlex
import shutil
import stat
import struct
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.kits import build_kit, zig_cc
from support.lab import PROGRAMS, need

import forktail
from forktail.kit.targets import THUMB_FLAGS

DOWNLOADS = Path(__file__).parents[2] / "build/guests"
_COMMON = Path(__file__).parents[2] / "native/common"
_EXIDX = struct.pack("<I", 0x70000001)
_VIRT = "-M virt -append 'quiet console=ttyAMA0 panic=-1'"
_TWO_CPUS = ["-smp", "2"]
# With two CPUs, Debian's kernel does not finish booting this way.
_OWN_TIME = ["-smp", "1", "-icount", "shift=2,sleep=off"]
# The heap follows the program, at random. In the lowest 32 MiB, one of the loader's numbers falls
# within a lost block in a few runs of a hundred. No size, time or text is as high as this.
_HIGH_HEAP = "-Wl,--image-base=0x90000000"
_ARM = f"qemu-system-arm {_VIRT} -cpu cortex-a15"


@dataclass(frozen=True)
class Model:
    debian: str
    kernel: str
    emulator: str


MODELS = {
    "armv5": Model("armel", "armhf", _ARM),
    "armv7": Model("armhf", "armhf", _ARM),
    "aarch64": Model(
        "arm64",
        "arm64",
        f"qemu-system-aarch64 {_VIRT} -cpu max,pauth-impdef=on",
    ),
    "x86_64": Model(
        "amd64",
        "amd64",
        "qemu-system-x86_64 -cpu max -append 'quiet console=ttyS0 panic=-1'",
    ),
}


def downloaded(debian):
    if not (DOWNLOADS / debian / "done").exists():
        pytest.skip("missing tool: the guests' files; run tests/guests/fetch.sh build/guests")
    return DOWNLOADS / debian


def _cpio(root):
    """The kernel's "newc" archive."""
    entries = [(str(path.relative_to(root)), path) for path in sorted(root.rglob("*"))]
    parts = []
    for number, (name, path) in enumerate([*entries, ("TRAILER!!!", root)]):
        mode = path.lstat().st_mode
        content = os.readlink(path).encode() if stat.S_ISLNK(mode) else b""
        content = path.read_bytes() if stat.S_ISREG(mode) else content
        fields = [number, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0]
        for part in (b"070701%s%s\0" % (b"%08x" * 13 % tuple(fields), name.encode()), content):
            parts += [part, bytes(-len(part) % 4)]
    return b"".join(parts)


class Guest:
    """Is given its programs, boots, and then has the recordings that its scripts made."""

    def __init__(self, arch, lab, build):
        self.arch, self._model, self._lab, self._build = arch, MODELS[arch], lab, build
        need(self._model.emulator.split()[0])
        for libc in ("gnu", "musl"):
            # The instruction set is left to each program.
            command = shlex.join(x for x in zig_cc(f"{arch}-{libc}") if x not in THUMB_FLAGS)
            (lab.folder / f"{libc}-cc").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (lab.folder / f"{libc}-cc").chmod(0o755)
        self.root = lab.folder / "root"
        for folder in ("bin", "lib", "lib64"):
            if (source := downloaded(self._model.debian) / "root" / folder).exists():
                shutil.copytree(source, self.root / folder, symlinks=True)
        for script in (PROGRAMS / "guest").glob("*.sh"):
            shutil.copy(script, self.root)
        (self.root / "init").symlink_to("init.sh")

    def add_kit(self, libc):
        shutil.copytree(build_kit(f"{self.arch}-{libc}"), self.root / f"kit-{libc}")

    def compile(self, source, *flags, libc="gnu"):
        if self.arch == "armv5":  # zig has nothing in place of libgcc's
            flags += (f"-I{_COMMON}", f"{_COMMON}/arch/arm/atomics.c")
        if self.arch in ("armv5", "armv7") and "-shared" not in flags:
            flags += (_HIGH_HEAP,)
        if "-marm" not in flags and self.arch == "armv7":
            flags += THUMB_FLAGS
        return self._build(
            source, "-dynamic", "-Wl,--build-id", *flags, compiler=f"{self._lab.folder}/{libc}-cc"
        )

    def add(self, path, source, *flags, libc="gnu"):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.compile(source, *flags, libc=libc), self.root / path)

    def drop_unwind_index(self, path):
        """As if GCC had built it from C without -funwind-tables."""
        data = bytearray((self.root / path).read_bytes())
        table, size, count = struct.unpack_from("<28xI10xHH", data)
        (at,) = (
            at for at in range(table, table + size * count, size) if data[at : at + 4] == _EXIDX
        )
        data[at : at + 4] = bytes(4)
        (self.root / path).write_bytes(data)

    def boot(self, *scripts, own_time=False):
        """With `own_time`, its clock goes by its instructions. By the host's clock, a guest that is
        kept from the CPU counts that as its programs' CPU time, and loses the ticks that sample it.
        """
        (self.root / "scripts").write_text(" ".join(scripts))
        (self._lab.folder / "initrd").write_bytes(_cpio(self.root))
        files = ["-kernel", downloaded(self._model.kernel) / "vmlinuz", "-initrd", "initrd"]
        alone = ["-m", "512", "-nic", "none", "-nographic", "-no-reboot"]
        emulator = [*shlex.split(self._model.emulator), *(_OWN_TIME if own_time else _TWO_CPUS)]
        done = self._lab.run(*emulator, *files, *alone, timeout=500)
        (self._lab.folder / "console").write_text(done.stdout)
        said, _, packed = done.stdout.partition("RESULTS")
        assert packed, said + done.stderr
        archive = io.BytesIO(base64.b64decode(packed.partition("END.")[0]))
        with tarfile.open(fileobj=archive) as results:
            results.extractall(self._lab.folder)

    def said(self, name):
        return (self._lab.folder / "out" / f"{name}.txt").read_text()

    def report(self, command, name):
        path = self._lab.folder / "out" / name
        return self._lab.forktail(command, path, "--sysroot", self.root).stdout

    def open(self, name):
        path = self._lab.folder / "out" / name
        assert (path / "trace").exists(), self.said(name)
        return forktail.open(path, sysroot=self.root)
