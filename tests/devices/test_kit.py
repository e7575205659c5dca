"""forktail kit. What the kits record on each target is in the tests of that target."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.kits import install_kit
from support.lab import need

import forktail
from forktail.errors import InputError
from forktail.kit.targets import NAMES, parse_target

MACHINE = os.uname().machine
ALIASES = {
    "x86_64-gnu": ["x86_64", "x86-64", "amd64", "x86_64-linux-gnu", "x86_64-poky-linux"],
    "x86_64-musl": ["x86_64-unknown-linux-musl", "x86_64-alpine-linux-musl"],
    "i386-gnu": ["i686-linux-gnu", "i586-pc-linux-gnu", " X86-glibc\n"],
    "aarch64-musl": ["arm64-musl", "aarch64-openwrt-linux-musl"],
    "armv5-gnu": ["arm-linux-gnueabi", "armel", "armv5tel", "armv7-unknown-linux-gnueabi"],
    "armv7-gnu": ["arm-none-linux-gnueabihf", "armhf", "armv7l"],
    "armv7-musl": ["armv7-unknown-linux-musleabihf"],
}


def test_the_usual_triples_name_targets():
    assert [str(parse_target(name)) for name in NAMES] == NAMES
    for name, aliases in ALIASES.items():
        assert {str(parse_target(alias)) for alias in aliases} == {name}


@pytest.mark.parametrize(
    "text",
    ["", "arm", "mips-gnu", "armeb-linux-gnueabi", "x86_64-linux-gnux32", "aarch64-linux-android"],
)
def test_other_machines_are_refused(text):
    with pytest.raises(InputError, match="give one of x86_64-gnu"):
        parse_target(text)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give --target, or --cc"),
        (["--cc", "no-such-cc"], "there is no such compiler"),
        (["--cc", "cc 'x"], "no closing quotation"),
        (["--cc", "cc", "--target", "armv5"], "not armv5-gnu"),
        (["--cc", "cc", "--cflags=-fno-such-flag"], "-fno-such-flag"),
        (["--target", "armv5", "-o", "/etc/passwd"], "is not a folder"),
    ],
)
def test_bad_input(lab, arguments, words):
    done = lab.forktail("kit", *arguments)
    assert done.returncode == 2 and words in done.stderr and not list(lab.folder.iterdir())


def test_a_cache_that_others_can_write_to_is_not_used(lab):
    (kits := lab.folder / "forktail" / "kits").mkdir(parents=True)
    kits.chmod(0o777)
    done = lab.forktail("kit", "--cc", "cc", env={"XDG_CACHE_HOME": lab.folder})
    assert done.returncode == 2 and "is not private" in done.stderr


def assert_records(lab, folder, program):
    path = lab.new_path()
    lab.run(Path(folder, "forktail-collect"), "--heap", "-o", path, program, input="leak\n")
    (leak,) = forktail.open(path).leaks(kinds=["lost"])
    assert (leak.bytes, leak.stack[0].function) == (1234, "lose_block")


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_zigs_kit_is_static_small_and_fits_an_old_glibc(lab, device):
    need("readelf")
    install_kit(f"{MACHINE}-gnu", cache := lab.folder / "cache")
    done = lab.forktail("kit", "--target", f"{MACHINE}-linux-gnu", env={"XDG_CACHE_HOME": cache})
    assert (done.stdout, done.stderr) == (f"forktail-kit-{MACHINE}-gnu\n", "")
    agent, collector = sorted((lab.folder / done.stdout.strip()).iterdir())
    assert agent.stat().st_size + collector.stat().st_size < 1_000_000
    assert "INTERP" not in subprocess.check_output(["readelf", "-l", collector], text=True)
    facts = subprocess.check_output(["readelf", "-dV", agent], text=True)
    versions = [word[6:].split(".") for word in facts.split() if word.startswith("GLIBC_2")]
    assert "INITFIRST" in facts and max(int(version[1]) for version in versions) <= 17
    assert_records(lab, collector.parent, device())


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_users_compiler_builds_each_file_once_for_all_who_ask(lab, device):
    env = {"XDG_CACHE_HOME": lab.folder / "cache"}

    def build(output):
        return lab.forktail("kit", "--cc=cc", "--cflags=-O0", "-o", output, env=env, timeout=500)

    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(build, "abc"))
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert sum(run.stderr.count("building") for run in runs) == 2
    assert lab.forktail("kit", "--list", env=env).stdout.split()[::2] == [f"{MACHINE}-gnu"]
    assert_records(lab, lab.folder / "b", device())
