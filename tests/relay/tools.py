"""A relay to start and kill, senders to drive, and a proxy that does harm. All on the loopback."""

import contextlib
import os
import random
import re
import signal
import socket
import struct
import subprocess
import threading
import time
import zlib

import numpy
import pytest
from processes.tools import Live
from support.lab import FORKTAIL, need, wait_until

import forktail

HOST = os.uname().nodename
HELLO, WELCOME, REFUSAL, ACK, PING = range(1, 6)
PACKETS, METADATA, BINARY, ANSWER, END = range(16, 21)
PASSING, SERIOUS, FINAL = range(3)


def privately(lab, *kinds):
    """A prefix for a command that is to have namespaces of its own."""
    need("unshare")
    prefix = ["unshare", "--map-root-user", *kinds]
    if lab.run(*prefix, "true").returncode:
        pytest.skip("this machine refuses namespaces")
    return prefix


def named(lab, host):
    """A prefix for a command that is to run on a machine of that name."""
    script = 'printf %s "$0" >/proc/sys/kernel/hostname && exec "$@"'
    prefix = [*privately(lab, "--uts"), "sh", "-c", script, host]
    if lab.run(*prefix, "true").returncode:
        pytest.skip("this machine refuses a host name in a namespace")
    return prefix


class Relay:
    def __init__(self, lab, *flags, prefix=(), folder=None, env=None):
        self.folder = folder or lab.new_path()
        self._log = lab.new_path()
        self._lab, self._env = lab, env
        self._command = [*prefix, FORKTAIL, "relay", "-o", self.folder, *flags]
        self.port = 0
        self.start()

    def start(self):
        argv = self._lab.argv(*self._command, "--listen", self.address)
        with open(self._log, "w") as log:
            self.process = subprocess.Popen(argv, stderr=log, **self._lab.options(self._env))
        wait_until(lambda: "\n" in self.log)
        self.port = int(re.search(r"listening on 127.0.0.1:(\d+)", self.log)[1])

    def stop(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        status = self.process.wait()
        assert "Traceback" not in self.log, self.log
        return status

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @property
    def log(self):
        return self._log.read_text()

    def path(self, sender, host=HOST):
        return self.folder / host / sender.path.name


class Sender(Live):
    """device.c under `record --to`. `path` is its local folder."""

    @classmethod
    def start(cls, lab, program, address, *flags, prefix=(), env=None, parent=None):
        path = (parent or lab.folder) / lab.new_path().name
        record = [FORKTAIL, "record", "--to", address, "-o", path, *flags]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        argv = lab.argv(*prefix, *record, "--", program)
        return cls(subprocess.Popen(argv, process_group=0, **lab.options(env, **pipes)), path)

    def tell(self, *lines):
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            assert self.line() == "ok"
        return self

    def hear(self, text):
        while text not in (line := self.process.stderr.readline()):
            assert line, f"it ended without saying {text!r}"
        return line


def await_acknowledgement(proxy):
    """Until then a sender has all of its recording, and would keep it as an ordinary one."""
    wait_until(lambda: proxy.has_passed_an_acknowledgement)


def need_a_disk(lab):
    if lab.run("stat", "-fc%T", ".").stdout.strip() == "tmpfs":
        pytest.skip("the temporary folder is in memory, where a spool does not spill")


def paste(lab, said):
    """Runs the command that was offered, in a shell and in another folder."""
    (command,) = re.findall(r", run: (.*)", said)
    path = f"{os.path.dirname(FORKTAIL)}:{os.environ['PATH']}"
    return lab.run("sh", "-c", f"cd / && {command}", env={"PATH": path})


def ticks(path):
    """The numbers of those that have arrived."""
    if not (path / "events" / "metadata").exists():
        return numpy.empty(0)
    return forktail.open_trace(path / "events").columns("app:tick").get("i", numpy.empty(0))


def assert_whole(path, count):
    assert numpy.array_equal(ticks(path), numpy.arange(count))
    assert gap_codes(path) == []
    trace = forktail.open_trace(path)
    assert trace.count() > count and not trace.damage and not trace.discarded


def gap_codes(path, **options):
    return sorted({gap.code for gap in forktail.open(path, **options).gaps()} - {"no-perf"})


def frame(kind, number=0, payload=b"", *, version=1, size=None):
    """From the manual, not from the relay's code."""
    size = len(payload) if size is None else size
    head = struct.pack("<4sHHIQI", b"FTRL", version, kind, size, number, zlib.crc32(payload))
    return head + struct.pack("<I", zlib.crc32(head)) + payload


def texts(*words):
    return b"".join(bytes([len(word)]) + word for word in map(os.fsencode, words))


def hello(name="r", *, host="board", token="", id=None, acknowledged=0, **options):
    payload = (id or os.urandom(16)) + texts(token, host, name)
    return frame(HELLO, acknowledged, payload, **options)


def packets(number, offset, data, file="events/threads_0"):
    return frame(PACKETS, number, struct.pack("<Q", offset) + texts(file) + data)


class Peer:
    """A connection on which the test says what it likes."""

    def __init__(self, relay, *frames):
        self.socket = socket.create_connection(("127.0.0.1", relay.port), timeout=20)
        self._input = self.socket.makefile("rb")
        self.socket.sendall(b"".join(frames))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._input.close()
        self.socket.close()

    def reply(self):
        magic, _, kind, size, number, _, _ = struct.unpack("<4sHHIQII", self._input.read(28))
        assert magic == b"FTRL"
        return kind, number, self._input.read(size)

    def until_acknowledged(self, wanted):
        while (reply := self.reply())[:2] != (ACK, wanted):
            assert reply[0] != REFUSAL, reply

    def refusal(self):
        while (reply := self.reply())[0] != REFUSAL:
            pass
        return reply[2][0], reply[2][1:].decode()


class Proxy:
    """Passes bytes both ways, and every so often cuts, delays, flips, drops or repeats some."""

    HARMS = ("cut", "delay", "flip", "drop", "repeat")

    def __init__(self, relay, seed=0, *, every=150_000, harms=HARMS):
        self.done = []
        self.is_mute = False
        """Connections that are open when this is set stay open, and pass nothing any more."""
        self._relay, self._every, self._harms = relay, every, harms
        self._replies = b""
        self._random = random.Random(seed)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets = [self._listener]
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def has_passed_an_acknowledgement(self):
        found = re.findall(b"FTRL..%c.{5}(.{8})" % ACK, self._replies, re.DOTALL)
        return any(any(number) for number in found)

    def close(self):
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                self._sockets += [near, far := socket.socket()]
                if far.connect_ex(("127.0.0.1", self._relay.port)):
                    near.close()
                    continue
                # Little comes back, so there the harm is closer together.
                for ends in ((near, far, self._every, False), (far, near, 400, True)):
                    arguments = (*ends, not self.is_mute)
                    threading.Thread(target=self._pass, args=arguments, daemon=True).start()

    def _pass(self, source, target, every, is_reply, can_be_muted):
        with contextlib.suppress(OSError):
            while data := source.recv(16384):
                if self.is_mute and can_be_muted:
                    return
                is_due = self._harms and self._random.random() < len(data) / every
                harm = self._random.choice(self._harms) if is_due else None
                self.done += [harm] if harm else []
                at = self._random.randrange(len(data))
                if harm == "cut":
                    target.sendall(data[:at])
                    break
                if harm == "delay":
                    time.sleep(0.03)
                elif harm == "flip":
                    flipped = data[at] ^ 1 << self._random.randrange(8)
                    data = data[:at] + bytes([flipped]) + data[at + 1 :]
                elif harm == "drop":
                    data = data[:at] + data[at + 1 :]
                elif harm == "repeat":
                    data += data[at:]
                target.sendall(data)
                if is_reply:
                    self._replies += data
        for each in (source, target):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
