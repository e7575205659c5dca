"""Builds the wheel for other machines. auditwheel refuses one that needs a newer glibc than 2.17.

Usage: build.py OUTPUT_FOLDER
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CHECKOUT = Path(__file__).resolve().parents[2]


def main(output: str) -> int:
    # auditwheel wants patchelf on PATH, though it has nothing to patch.
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ.get('PATH', '')}"}
    with tempfile.TemporaryDirectory() as drafts:
        build = ["pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", drafts, str(_CHECKOUT)]
        if status := subprocess.call([sys.executable, "-m", *build]):
            return status
        (wheel,) = Path(drafts).glob("*.whl")
        platform = f"manylinux_2_17_{os.uname().machine}"
        tag = ["auditwheel", "repair", "--plat", platform, "--only-plat", "-w", output, str(wheel)]
        return subprocess.call([sys.executable, "-m", *tag], env=env)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
