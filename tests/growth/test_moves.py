"""A large move of memory is on the disk at once, at any age, in case the collector is killed."""

import contextlib
import os
import shutil
import signal
import subprocess
import time

import pytest
from attach.tools import Attach
from processes.tools import children
from relay.tools import HOST, Relay
from support.lab import FORKTAIL, wait_until

import forktail
from forktail.capture.control import refresh

MIB = 1 << 20
DAYS = 3 * 86400
# Under the 30 s after which even an old process is sampled anyway.
PATIENCE = 15


class Mover:
    """growth/mover.c under a collector whose clock the test can put forward."""

    def __init__(self, lab, build):
        self.lab, self.program = lab, build("growth/mover.c")
        self._later = lab.new_path()
        self._later.touch()
        shim = build("growth/later.c", "-shared", "-fPIC")
        self._env = {"LD_PRELOAD": shim, "LATER": self._later}
        self._started = []

    def _start(self, *command, env=None):
        options = self.lab.options(env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.process = subprocess.Popen(self.lab.argv(*command), **options)
        self._started.append(self.process)
        self.tell("")

    def launch(self, *flags):
        self.path = self.lab.new_path()
        command = [FORKTAIL, "record", "-q", "--heap", "-o", self.path, *flags, "--", self.program]
        self._start(*command, env=self._env)
        return self

    def attach(self):
        self._start(self.program)
        attach = Attach(self.lab, "-q", "--heap", "-p", self.process.pid, env=self._env)
        self._started.append(attach.process)
        self.path = attach.path
        return self

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "ok\n"

    def pass_time(self, seconds):
        os.truncate(self._later, self._later.stat().st_size + seconds)

    def await_look(self):
        """Returns once the collector has looked at the program, without asking it for totals."""
        wait_until(lambda: refresh(self.path, with_totals=False))

    def grow_old(self):
        """Returns once the readings that were due are written, and the next are far off."""
        self.on_disk(lambda recording: all(each.timeline for each in recording.usage()))
        self.pass_time(DAYS)
        self.on_disk(
            lambda recording: (
                recording.usage()[-1].timeline[-1].time_ns > recording.start_ns + DAYS * 10**9
            )
        )

    def on_disk(self, condition):
        """Waits until what a kill would leave fits. Opening the folder would ask for more."""

        def look():
            copy = self.lab.new_path()
            if not (self.path / "trace/heap").exists():
                return None
            shutil.copytree(self.path, copy, ignore=shutil.ignore_patterns("control", "incomplete"))
            recording = forktail.open(copy)
            return recording.usage() and condition(recording) and recording

        return wait_until(look, PATIENCE)

    def kill(self):
        """As in a container: the collector first, so that it does not see the program end."""
        pids = [process.pid for process in self._started if process.poll() is None]
        for pid in pids:
            with contextlib.suppress(FileNotFoundError):
                pids += children(pid)
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        for process in self._started:
            process.communicate()
        self._started = []


@pytest.fixture
def mover(lab, build):
    yield (made := Mover(lab, build))
    made.kill()


def mib(recording, function, field="live_bytes"):
    sites = recording.heap() + recording.mappings()
    return (
        sum(getattr(x, field) for x in sites if x.stack and x.stack[0].function == function) / MIB
    )


def test_every_output_shows_the_spike_of_an_old_process_that_was_killed(lab, mover):
    mover.launch().tell("other 20")
    mover.grow_old()
    mover.tell("take 1024")
    mover.on_disk(lambda recording: mib(recording, "take") == 1024)
    mover.kill()

    report = lab.forktail("report", mover.path).stdout
    assert "Peak heap: 1.0 GiB" in report and "98%    1.0 GiB  take at mover.c" in report
    assert "Cut short: heap sizes hold up to +72.0 h" in report
    answer = lab.json("heap", mover.path)
    first, (usage,) = answer["sites"][0], answer["usage"]
    assert first["stack"][0]["function"] == "take"
    assert first["peak_bytes"] == first["live_bytes"] == 1024 * MIB
    assert usage["as_of_ns"] >= usage["timeline"][-1]["time_ns"]
    assert usage["timeline"][-1]["heap_bytes"] // MIB == usage["peak_bytes"] // MIB == 1044
    lab.forktail("export", mover.path, "--format", "folded", "--view", "peak", "-o", "peak")
    assert f"take {1024 * MIB}\n" in (lab.folder / "peak").read_text()
    change = forktail.open(mover.path).changes(begin_ns=usage["timeline"][0]["time_ns"])[0]
    assert (change.stack[0].function, change.end_bytes) == ("take", 1024 * MIB)


def test_falls_shifts_mappings_and_rss_are_written_too(mover):
    mover.launch().grow_old()

    def rss(recording):
        return recording.usage()[0].timeline[-1].rss_bytes / MIB

    for line, condition in [
        ("take 300 give", lambda r: (mib(r, "take", "peak_bytes"), mib(r, "take")) == (300, 0)),
        ("take 100", lambda r: mib(r, "take") == 100),
        ("give other 100", lambda r: (mib(r, "take"), mib(r, "other")) == (0, 100)),
        ("give", lambda r: r.usage()[0].live_bytes < MIB),
        ("spread 64", lambda r: mib(r, "spread") == 64),
        ("map 500", lambda r: mib(r, "map") == r.usage()[0].mapped_bytes / MIB == 500),
        ("unmap", lambda r: mib(r, "map") == r.usage()[0].mapped_bytes == 0),
        ("touch 64", lambda r: rss(r) > 64),
    ]:
        mover.tell(line)
        mover.pass_time(1)
        mover.on_disk(condition)


@pytest.mark.slow
def test_a_slow_climb_adds_up_and_costs_few_readings(mover):
    mover.launch().tell("take 1024")
    mover.grow_old()
    for _ in range(20):
        mover.tell("other 1")
        mover.pass_time(1)
        mover.await_look()
    recording = mover.on_disk(lambda recording: mib(recording, "other") >= 16)

    assert len(list(forktail.open_trace(recording.path).events("forktail:moved_totals"))) <= 3


@pytest.mark.slow
@pytest.mark.parametrize("way", ["sampled", "fork", "attached", "relay", "deleted"])
def test_a_spike_is_written_however_the_heap_is_recorded(request, lab, mover, way):
    if way == "relay":
        relay = Relay(lab)
        request.addfinalizer(relay.stop)
        mover.launch("--to", relay.address)
        mover.path = relay.folder / HOST / mover.path.name
    elif way == "attached":
        mover.attach()
    elif way == "deleted":
        mover.program = shutil.copy(mover.program, lab.folder)
        mover.launch()
        os.unlink(mover.program)
    else:
        mover.launch(*["--heap-sample", "64K"] * (way == "sampled"))
    mover.tell("fork other 1" if way == "fork" else "other 1")
    mover.on_disk(lambda recording: len(recording.usage()) == 1 + (way == "fork"))
    mover.grow_old()
    mover.tell("take 1024")

    mover.on_disk(lambda recording: mib(recording, "take", "peak_bytes") == 1024)


def test_an_idle_process_costs_nothing_between_its_readings(mover):
    mover.launch().tell("take 100 map 100 touch 10")
    mover.grow_old()
    size = (mover.path / "trace/heap").stat().st_size
    for _ in range(10):
        mover.pass_time(1)
        time.sleep(0.05)

    assert (mover.path / "trace/heap").stat().st_size == size


@pytest.mark.slow
def test_endless_swings_are_rationed_and_say_so_but_a_larger_move_is_not(mover):
    mover.launch().tell("take 2000 give spread 16")
    mover.grow_old()
    size = (mover.path / "trace/heap").stat().st_size
    for line in ["give", "spread 16"] * 30:
        mover.tell(line)
        mover.pass_time(1)
        mover.await_look()
    stale = mover.on_disk(lambda r: r.usage()[0].as_of_ns < r.end_ns - 20 * 10**9)

    one_swing = 1024 * 52
    assert os.path.getsize(f"{stale.path}/trace/heap") - size < 5 * one_swing
    mover.tell("other 500")
    fresh = mover.on_disk(lambda recording: mib(recording, "other") == 500)
    assert fresh.usage()[0].as_of_ns == fresh.end_ns


@pytest.mark.slow
def test_swings_that_are_large_in_any_heap_are_never_rationed(mover):
    mover.launch().tell("take 2000 give")
    mover.grow_old()
    for line, left in [("spread 128", 128), ("give", 0)] * 4:
        mover.tell(line)
        mover.on_disk(lambda r, left=left: r.usage()[0].live_bytes // MIB == left)


@pytest.mark.slow
def test_on_the_real_clock_a_second_is_enough_even_in_the_middle_of_a_spike(mover):
    """After 8 s, the next totals on the schedule are those at 32 s."""
    mover.launch()
    time.sleep(10)
    mover.tell("take 512")
    for _ in range(10):
        time.sleep(0.1)
        mover.tell("take 50")
    mover.kill()

    assert 512 <= mib(forktail.open(mover.path), "take", "peak_bytes") <= 1012
