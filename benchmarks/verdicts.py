"""Scores the leak verdicts of forktail, valgrind and LeakSanitizer on generated programs."""

from __future__ import annotations

import argparse
import dataclasses
import hashlib
import importlib
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness import HERE, table

TESTS = HERE.resolve().parent / "tests"
sys.path += [str(TESTS), str(TESTS / "verdicts")]

from generator import peers  # noqa: E402
from generator.building import Built, build_program  # noqa: E402
from generator.invent import invent  # noqa: E402
from generator.recording import under_forktail  # noqa: E402
from generator.scoring import Finding, Report, Score  # noqa: E402

BATCH = 100
Tool = Callable[[Sequence[Built], Path], list[Report]]


class Store:
    """Compiles into a folder, unless what is there was made from the same sources and flags."""

    def __init__(self, folder: Path, linking: Sequence[str]) -> None:
        self.folder = folder
        self.linking = linking
        parts = sorted((TESTS / "verdicts" / "generator").glob("*.[ch]"))
        self.common = b"".join(part.read_bytes() for part in parts) + " ".join(linking).encode()

    def compile(self, source: str, *flags: str, name: str) -> Path:
        output, stamp = self.folder / name, self.folder / f"{name}.stamp"
        options = " ".join(flag for flag in flags if not flag.startswith("-I"))
        digest = hashlib.sha256(self.common + Path(source).read_bytes() + options.encode())
        if not (output.exists() and stamp.exists() and stamp.read_text() == digest.hexdigest()):
            linking = () if {"-c", "-shared"} & set(flags) else self.linking
            command = ["cc", "-pthread", "-D_GNU_SOURCE", *linking, source, "-o", str(output)]
            subprocess.run([*command, *flags], check=True)
            stamp.write_text(digest.hexdigest())
        return output

    def batches(self, seeds: Sequence[int]) -> Iterator[list[Built]]:
        for first in range(0, len(seeds), BATCH):
            programs = map(invent, seeds[first : first + BATCH])
            yield [build_program(program, self.folder, self.compile) for program in programs]


def one_by_one(run: Callable[[Built, Path], Report]) -> Tool:
    def tool(batch: Sequence[Built], folder: Path) -> list[Report]:
        return [run(built, Path(tempfile.mkdtemp(dir=folder))) for built in batch]

    return tool


def library(name: str) -> str | None:
    path = subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
    return path if Path(path).is_absolute() else None


def strip_libc(scratch: Path) -> dict[str, str] | None:
    """Most of valgrind's start goes on libc's debug information, so it gets a copy with none."""
    libc = library("libc.so.6")
    if not (libc and shutil.which("objcopy")):
        return None
    links = ["--remove-section=.gnu_debuglink", "--remove-section=.note.gnu.build-id"]
    subprocess.run(["objcopy", *links, libc, str(scratch / "libc.so.6")], check=True)
    return {"LD_LIBRARY_PATH": str(scratch)}


def valgrind(scratch: Path) -> Tool | None:
    if not (shutil.which("valgrind") and (env := strip_libc(scratch))):
        return None
    return one_by_one(lambda built, folder: peers.under_valgrind(built, folder, env))


def lsan(scratch: Path) -> Tool | None:
    if not (path := library("liblsan.so")):
        return None
    return one_by_one(lambda built, folder: peers.under_lsan(built, folder, path))


TOOLS: dict[str, Callable[[Path], Tool | None]] = {
    "forktail": lambda scratch: under_forktail,
    "valgrind": valgrind,
    "lsan": lsan,
}


class Journal:
    """A tool's reports, kept so that a long run can be resumed or scored again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self.saved = {entry.pop("stamp"): entry for entry in map(json.loads, lines)}

    @staticmethod
    def stamp(built: Built) -> str:
        return Path(f"{built.command[0]}.stamp").read_text()

    def get(self, built: Built) -> Report | None:
        if not (entry := self.saved.get(self.stamp(built))):
            return None
        pids = {int(image): pid for image, pid in entry["pids"].items()}
        findings = [Finding(**finding) for finding in entry["findings"]]
        return Report(pids, findings, entry["passed"], entry["trouble"])

    def add(self, built: Built, report: Report) -> None:
        entry = self.saved[self.stamp(built)] = dataclasses.asdict(report)
        with open(self.path, "a") as file:
            print(json.dumps({"stamp": self.stamp(built), **entry}), file=file)


def measure(store: Store, seeds: Sequence[int], name: str, resume: bool) -> Score | None:
    with tempfile.TemporaryDirectory(prefix="forktail-bench-") as scratch:
        if not (tool := TOOLS[name](Path(scratch))):
            print(f"{name} is left out: it is not installed")
            return None
        journal, score = Journal(store.folder / f"{name}.jsonl"), Score()
        for batch in store.batches(seeds):
            if wanted := [built for built in batch if not (resume and journal.get(built))]:
                with tempfile.TemporaryDirectory(dir=scratch) as folder:
                    for built, report in zip(wanted, tool(wanted, Path(folder)), strict=True):
                        journal.add(built, report)
            for built in batch:
                saved = journal.get(built)
                assert saved
                score.add(built.program, saved)
        return score


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.2%})" if whole else "none to find"


def column(counts: Counter[str]) -> dict[str, str]:
    def found(scope: str) -> str:
        return share(counts[f"found{scope}"], counts[f"leaked{scope}"])

    programs = counts["sound programs"] + counts["leaking programs"]
    wrong = counts["sound program failed"] + counts["leaking program passed"]
    return {
        "Live blocks called lost": f"{counts['false lost']:,} of {counts['live']:,}",
        "Leaked blocks found": found(""),
        "Found at `exit` or a return from `main`": found(" at exit"),
        "Found at a return, with no other thread": found(" with no frames"),
        "Right gate": share(programs - wrong, programs),
        "Sound programs failed": f"{counts['sound program failed']:,} of "
        f"{counts['sound programs']:,}",
        "Leaking programs passed": f"{counts['leaking program passed']:,} of "
        f"{counts['leaking programs']:,}",
        "Blocks held by their start called possible": f"{counts['false possible']:,}",
        "Other blocks called lost": f"{counts['foreign lost']:,}",
        "Other blocks called possible": f"{counts['foreign possible']:,}",
        "Runs that failed": f"{counts['trouble']:,}",
    }


def show(scores: dict[str, Score], each_mistake: bool) -> None:
    for name, score in scores.items() if each_mistake else ():
        for mistake in score.mistakes:
            if mistake.what != "foreign possible":
                print(f"{name}: {mistake}")

    causes = {
        name: Counter((each.what, each.why) for each in score.of("missed", "false lost", "trouble"))
        for name, score in scores.items()
    }
    rows = [
        [*cause, *(f"{counts[cause]:,}" for counts in causes.values())]
        for cause in sorted(set().union(*causes.values()))
    ]
    table("Mistakes", ["", "How it was lost, or what holds it", *scores], rows)

    columns = [column(score.counts) for score in scores.values()]
    rows = [[label, *(each[label] for each in columns)] for label in column(Counter())]
    table("Scores", ["", *scores], rows)


def seed_list(text: str) -> list[int]:
    ranges = [part.partition("-") for part in text.split(",")]
    return [seed for low, _, high in ranges for seed in range(int(low), int(high or low) + 1)]


def newest_linking() -> list[str]:
    import pytest

    newest = importlib.import_module("support.newest")
    try:
        (libraries,) = newest.root().resolve().glob("usr/lib/*-linux-gnu")
    except pytest.skip.Exception as missing:
        sys.exit(str(missing))
    return list(newest.linking(libraries))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", nargs="*", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--seeds", type=seed_list, default="0-4999", help="such as 7,100-199")
    parser.add_argument("--newest-libc", action="store_true", help="that in DEBIAN_TESTING")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for programs and reports")
    parser.add_argument("--resume", action="store_true", help="use the reports that were kept")
    parser.add_argument("--mistakes", action="store_true", help="print each with its seed")
    arguments = parser.parse_args()
    if arguments.resume and not arguments.keep:
        parser.error("--resume needs --keep")

    with tempfile.TemporaryDirectory(prefix="forktail-bench-") as temporary:
        folder = (arguments.keep or Path(temporary)).resolve()
        folder /= "newest" if arguments.newest_libc else ""
        folder.mkdir(parents=True, exist_ok=True)
        store = Store(folder, newest_linking() if arguments.newest_libc else [])
        if not arguments.tools:
            print(f"Built {sum(map(len, store.batches(arguments.seeds))):,} programs")
            return 0
        scores = {
            name: score
            for name in arguments.tools
            if (score := measure(store, arguments.seeds, name, arguments.resume))
        }
    show(scores, arguments.mistakes)
    return 0


if __name__ == "__main__":
    sys.exit(main())
