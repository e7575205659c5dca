"""Kits for tests. They stay in the user's own cache, where zig also keeps each target's libc."""

import os
import shutil
from pathlib import Path

import pytest

from forktail import kit
from forktail.kit.compilers import zig_program
from forktail.kit.targets import parse_target

# Read before the `workshop` fixture gives the tests a cache of their own.
CACHE = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")


def need_zig():
    if zig_program() is None:
        pytest.skip("missing tool: ziglang")


def zig_cc(target):
    """The command for a test's own programs. It shares the kit's libc with -O2 -s."""
    need_zig()
    cache = f"ZIG_GLOBAL_CACHE_DIR={CACHE}/zig"
    return ["env", cache, zig_program(), "cc", *parse_target(target).zig_flags]


def build_kit(target, agent_only=False):
    need_zig()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", CACHE)
        return Path(kit.build(target, agent_only=agent_only))


def install_kit(target, cache, agent_only=False):
    """Puts a kit where a command finds it whose XDG_CACHE_HOME is `cache`."""
    folder = build_kit(target, agent_only)
    copy = Path(cache, folder.relative_to(CACHE))
    shutil.copytree(folder, copy, dirs_exist_ok=True)
    return copy
