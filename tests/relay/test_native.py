"""The sender's C, apart from a running collector."""

import ctypes
import os
import random
import subprocess
import zlib
from pathlib import Path

import pytest

NATIVE = Path(__file__).parents[2] / "native"
COLLECTOR = NATIVE / "collector"
FLAGS = ["-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", f"-I{NATIVE / 'common'}"]


@pytest.mark.parametrize("folder", [os.uname().machine, "none"])
def test_the_checksum_is_zlibs_with_and_without_the_processors_help(tmp_path, folder):
    library = tmp_path / "crc32.so"
    flags = [*FLAGS, f"-I{COLLECTOR / 'arch' / folder}", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, COLLECTOR / "base/crc32.c", "-o", library], check=True)
    update = ctypes.CDLL(library).crc32_update
    update.argtypes = ctypes.c_uint32, ctypes.c_char_p, ctypes.c_size_t
    update.restype = ctypes.c_uint32
    chance = random.Random(1)
    for size in (*range(400), 65_536, 100_003):
        before, data = chance.getrandbits(32), chance.randbytes(size)
        assert update(before, data, size) == zlib.crc32(data, before), size
