"""Lost bytes in real programs, by forktail and by valgrind.

A program that is not installed is left out, with the name of its Debian package.
"""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
import sys
from typing import NamedTuple

from harness import Bench, main, table

import forktail

# Its clean-up of libc and libstdc++ is off, so that both tools judge the same heap.
VALGRIND = ["valgrind", "--leak-check=full", "--undef-value-errors=no", "--log-file=valgrind.log"]
VALGRIND += ["--run-libc-freeres=no", "--run-cxx-freeres=no", "--child-silent-after-fork=yes"]


class Program(NamedTuple):
    package: str
    language: str
    command: str


PROGRAMS = [
    Program("git", "C", "git diff HEAD"),
    Program("git", "C", "git blame tree/Makefile"),
    Program("git", "C, threads", "git grep --threads=2 -c 7"),
    Program("xz-utils", "C, threads", "xz -T2 -1 --block-size=64K -kf numbers"),
    Program("zstd", "C, threads", "zstd -T2 -qf numbers"),
    Program("coreutils", "C, threads", "sort --parallel=2 -o sorted numbers"),
    Program("coreutils", "C", "tr a b"),
    Program("coreutils", "C", "date"),
    Program("tar", "C", "tar -cf tree.tar tree"),
    Program("sqlite3", "C", "sqlite3 :memory: 'create table t(a); select count(*) from t'"),
    Program("jq", "C", "jq -n '[range(1000)] | add'"),
    Program("make", "C", "make -n -f tree/Makefile"),
    Program("binutils", "C", "as tree/main.s -o main.o"),
    Program("binutils", "C", "ld -r main.o -o linked.o"),
    Program("perl", "C", "perl -e 'print 1'"),
    Program("ruby", "C", "ruby -e 1"),
    Program("libglib2.0-bin", "C, GLib", "gio info numbers"),
    Program("libglib2.0-bin", "C, GLib", "gio tree tree"),
    Program("libglib2.0-bin", "C, GLib", "glib-compile-schemas tree"),
    Program("desktop-file-utils", "C, GLib", "desktop-file-validate tree/app.desktop"),
    Program("cmake", "C++", "cmake -P tree/script.cmake"),
    Program("ninja-build", "C++", "ninja -n -f tree/build.ninja"),
    Program("binutils", "C++", "ld.gold -r main.o -o linked.o"),
    Program("apt", "C++", "apt-config dump"),
    Program("llvm", "C++", "llvm-nm main.o"),
    Program("ripgrep", "Rust, threads", "rg -j2 -c 7 tree"),
    Program("fd-find", "Rust, threads", "fdfind -j2 . tree"),
    Program("hyperfine", "Rust", "hyperfine -N --runs 2 true"),
    Program("bat", "Rust", "batcat --color=always --paging=never tree/Makefile"),
]

FILES = {
    "numbers": "".join(f"{number * 7919 % 200003}\n" for number in range(200000)),
    "tree/Makefile": "all: a b\na b:\n\techo $@\n",
    "tree/build.ninja": "rule say\n  command = echo $out\nbuild a: say\n",
    "tree/main.s": ".data\n.globl seven\nseven: .long 7\n",
    "tree/script.cmake": 'foreach(n RANGE 9)\n  message("${n}")\nendforeach()\n',
    "tree/app.desktop": "[Desktop Entry]\nType=Application\nName=App\nExec=app\n",
    "tree/app.gschema.xml": '<schemalist><schema id="a.b" path="/a/b/"><key name="k" type="i">'
    "<default>7</default></key></schema></schemalist>\n",
}


def prepare(bench: Bench) -> None:
    (bench.folder / "tree").mkdir()
    for name, text in FILES.items():
        (bench.folder / name).write_text(text)
    script = "git init && git add tree && git -c user.name=A -c user.email=a@b commit -m first"
    subprocess.run(
        f"{script}; as tree/main.s -o main.o", shell=True, cwd=bench.folder, capture_output=True
    )


def by_valgrind(bench: Bench, command: list[str]) -> tuple[int, int]:
    bench.run([*VALGRIND, *command])
    log = (bench.folder / "valgrind.log").read_text().replace(",", "")
    if "HEAP SUMMARY" not in log:
        sys.exit(f"valgrind did not finish {shlex.join(command)}:\n{log}")
    found = dict(re.findall(r"(definitely|indirectly) lost: (\d+) bytes", log))
    return int(found.get("definitely", 0)), int(found.get("indirectly", 0))


def by_forktail(bench: Bench, command: list[str]) -> tuple[int, int]:
    """Of the first process, as valgrind's are, and before any suppression."""
    bench.forktail(command, "-q")
    recording = forktail.open(bench.recording)
    if gaps := [gap.reason for gap in recording.gaps("p1") if gap.may_hide_leaks]:
        sys.exit(f"forktail could not check {shlex.join(command)}: {gaps[0]}")
    return recording.held("lost", "p1")[0], recording.held("indirect", "p1")[0]


def spread(results: list[tuple[int, int]]) -> str:
    ends = dict.fromkeys([min(results, key=sum), max(results, key=sum)])
    return " to ".join(f"{lost:,} + {indirect:,}" for lost, indirect in ends)


def lost_bytes(bench: Bench) -> None:
    if not shutil.which("valgrind"):
        sys.exit("this needs valgrind: install the package valgrind")
    prepare(bench)
    rows = []
    for package, language, line in PROGRAMS:
        command = shlex.split(line)
        if not shutil.which(command[0]):
            print(f"{command[0]} is left out: install the package {package}")
            continue
        ours = [by_forktail(bench, command) for _ in range(bench.rounds)]
        theirs = [by_valgrind(bench, command) for _ in range(bench.rounds)]
        is_equal = len({sum(each) for each in ours + theirs}) == 1
        name = " ".join(command[: 2 if command[0] in ("git", "gio") else 1])
        rows.append([f"`{name}`", language, spread(ours), spread(theirs), "yes" * is_equal or "no"])
    heading = ["Program", "Kind", "forktail", "valgrind", "Same total"]
    table("Bytes lost directly + indirectly", heading, rows)


if __name__ == "__main__":
    sys.exit(main(__doc__, [lost_bytes]))
