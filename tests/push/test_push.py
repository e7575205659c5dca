"""forktail push, against a stand-in for Pyroscope."""

import json
import os
import shutil
import signal
import ssl
import subprocess
import threading
import time

import pytest
from exports.readers import go_pprof
from push.pyroscope import HANG_UP, Pyroscope
from support.lab import FORKTAIL, need, wait_until

import forktail
from forktail import InputError, Pushed, push_chunks
from forktail.push import profiles
from forktail.push.credentials import PASSWORD, TENANT, TOKEN, USER
from forktail.recording.chunks import finished_chunks

SECRET = "made-up-Pa55word"
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
ALLOCATED, IN_USE = (f"memory:{it}_space:bytes:space:bytes" for it in ("alloc", "inuse"))
PER_CHUNK = 3
"""Requests: CPU time, allocations, and the heap in use."""


def record_until_ready(program, path, *flags, depth=0, then=lambda: None):
    command = [FORKTAIL, "record", "-q", "--heap", "--cpu", *flags, "-o", path, "--", program]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = os.environ | {"DEPTH": str(depth)}
    with subprocess.Popen([*command, f"--password={SECRET}"], env=env, **pipes) as run:
        assert run.stdout.readline() == b"ready\n"
        then()
        forktail.control(path, "stop")
        wait_until(lambda: not (path / "control").exists())


@pytest.fixture(scope="module")
def program(build):
    return build("exports/pushed.c", name=f"shop-{SECRET}")


@pytest.fixture(scope="module")
def recording(workshop, program):
    record_until_ready(program, path := workshop / "pushed")
    return forktail.open(path)


@pytest.fixture
def folder(lab):
    return lab.folder / "profile"


@pytest.fixture
def add(folder, recording):
    def add(*numbers, source=recording.path, finished="first run"):
        for number in numbers:
            shutil.copytree(source, chunk := folder / f"chunk-{number:08}")
            if finished:
                (chunk / "finished").write_text(finished)

    return add


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    for name in (USER, PASSWORD, TOKEN, TENANT):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def away():
    with Pyroscope() as server:
        yield server


@pytest.fixture
def server(away):
    return away.start()


@pytest.fixture
def notes():
    return []


@pytest.fixture
def push(folder, away, notes):
    return lambda **more: push_chunks(folder, away.url, once=True, on_note=notes.append, **more)


@pytest.fixture
def start(lab, folder, away):
    started = []

    def start():
        command = [FORKTAIL, "push", folder, "--to", away.url, "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, **lab.options(**pipes)))
        return started[-1]

    yield start
    for each in started:
        each.kill()
        each.communicate()


def test_the_command_sends_cpu_and_heap_with_labels_and_no_secret(
    lab, folder, add, server, recording
):
    add(1)
    add(2, finished=False)
    server.prefix = "/profiles"
    labels = ["--label", "env=eu=1", "--label", "api_token=made-up-T0ken"]
    env = {USER: "me", PASSWORD: "sesame\n", TENANT: "team"}
    done = lab.forktail(
        "push", folder, "--to", f"{server.url}/profiles/", "--once", *labels, env=env
    )
    assert (done.returncode, done.stderr.splitlines()[-1]) == (0, "forktail: 1 chunk sent")

    totals, parent = server.totals(), recording.usage("p1")[0]
    assert totals[CPU] == lab.json("hotspots", recording.path)["cpu_ns"] > 0
    assert totals[ALLOCATED] == sum(each.allocated_bytes for each in recording.usage())
    assert totals[IN_USE] == parent.live_bytes  # the child has leaked, but is gone
    assert [(name, values) for name, _, values in server.stored[2].samples()] == [
        ("keep", [1, 7001])
    ]
    for profile, (_, headers, _) in zip(server.stored, server.requests, strict=True):
        assert (headers["Authorization"], headers["X-Scope-OrgID"]) == (
            "Basic bWU6c2VzYW1l",
            "team",
        )
        assert profile.time_ns == recording.start_ns
        assert profile.labels | {"__name__": ""} == {
            "__name__": "",
            "__delta__": "false",
            "service_name": "shop-***",
            "hostname": os.uname().nodename,
            "env": "eu=1",
            "api_token": "***",
        }
        assert {key for _, labels, _ in profile.samples() for key in labels} == {"process_name"}
        assert b"made-up" not in profile.raw + profile.body


def test_processes_can_be_chosen_and_secrets_kept(add, server, push):
    add(1)
    assert push(process=["p2", "nobody"], keep_secrets=True) == Pushed(sent=1)
    assert (server.totals()[ALLOCATED], server.totals()[IN_USE]) == (9001, 0)
    assert server.stored[0].labels["service_name"] == f"shop-{SECRET}"


def test_a_profile_that_is_too_large_goes_in_parts(add, server, push, recording, monkeypatch):
    monkeypatch.setattr(profiles, "_MOST_BYTES", 1)
    add(1)
    assert push() == Pushed(sent=1)
    assert {len(list(each.samples())) for each in server.stored} == {1}
    assert len({(*it.labels.items(), *it.types) for it in server.stored}) == len(server.stored)
    assert server.totals()[ALLOCATED] == sum(each.allocated_bytes for each in recording.usage())


def test_429_and_500_are_waited_out(add, server, push, notes):
    add(1)
    times = []

    def limit():
        times.append(time.monotonic())
        return (429, {"Retry-After": 1}, "too fast") if len(times) == 1 else None

    server.script = [(500, {"Retry-After": "soon"}, ""), None, limit, limit]
    assert push() == Pushed(sent=1)
    assert times[1] - times[0] >= 1 and len(server.stored) == PER_CHUNK
    assert f"{server.url} answers 429 (too fast); the chunks wait" in notes


def test_it_goes_on_where_it_gave_up_even_inside_a_chunk(add, away, push, notes):
    add(1, 2)
    assert push(timeout=0) == Pushed(waiting=2) and "Connection refused" in notes[-1]
    server = away.start()
    server.script = [None] * (PER_CHUNK + 1) + [(503, {}, "")]
    assert push(timeout=0) == Pushed(sent=1, waiting=1)
    assert (push(), push()) == (Pushed(sent=1), Pushed())
    bodies = [each.body for each in server.stored]
    assert bodies == bodies[:PER_CHUNK] * 2 and len(set(bodies)) == PER_CHUNK


def test_what_is_dropped_is_counted_once(folder, add, server, push, notes):
    add(3, 4, 6, 7, 9, 10)
    add(5, finished=False)
    shutil.rmtree(folder / "chunk-00000006/trace")

    def delete():
        shutil.rmtree(folder / "chunk-00000007")
        shutil.rmtree(folder / "chunk-00000009")
        return 500, {}, ""

    too_old = 400, {}, "outside of ingestion window"
    server.script = [*[None] * PER_CHUNK, too_old, None, None, delete]
    assert push() == Pushed(sent=2, deleted=5, refused=1, unreadable=2)
    assert any("chunk-00000004 is refused" in it and "window" in it for it in notes)
    assert push() == Pushed()
    (state,) = folder.glob(".push-*")
    assert json.loads(state.read_text())["total"]["deleted"] == 5


def test_a_new_recording_in_the_folder_is_sent_from_its_start(folder, add, server, push):
    add(1, 2)
    assert push().sent == 2
    for run in ("with fewer chunks", "with as many"):
        for chunk in finished_chunks(folder):
            shutil.rmtree(chunk)
        add(1, finished=run)
        assert (push(), push()) == (Pushed(sent=1), Pushed())


@pytest.mark.parametrize(
    ("status", "headers", "words"),
    [
        (307, {}, "no redirect is followed"),
        (401, {}, "(no such token: ***); check PYROSCOPE"),
        (404, {}, "without /ingest"),
        (200, {"Content-Type": "text/html"}, "with a web page"),
    ],
)
def test_a_wrong_server_costs_no_chunk_and_no_other_is_asked(
    add, server, push, monkeypatch, status, headers, words
):
    add(1)
    with Pyroscope().start() as other:
        for name, value in {TOKEN: "sesame", "http_proxy": other.url, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
        server.script = [(status, {"Location": other.url, **headers}, "no such token: sesame")]
        with pytest.raises(InputError) as raised:
            push()
        assert words in str(raised.value) and "sesame" not in str(raised.value)
        assert push() == Pushed(sent=1) and not other.requests
    assert server.requests[0][1]["Authorization"] == "Bearer sesame"


@pytest.mark.parametrize(
    ("change", "env", "words"),
    [
        ({"to": "http://me:sesame@127.0.0.1:1"}, {}, "must hold no credentials"),
        ({"to": "127.0.0.1:1"}, {}, "not of the form"),
        ({"to": "http://127.0.0.1:1/?key=sesame"}, {}, "not of the form"),
        ({"to": "http://127.0.0.1:sesame"}, {}, "not of the form"),
        ({"labels": {"a-b": "c"}}, {}, "cannot name a label"),
        ({"labels": {"__name__": "c"}}, {}, "reserved"),
        ({"labels": {"a": ""}}, {}, "needs a text"),
        ({"folder": "/no/such/folder"}, {}, "No such file"),
        ({}, {PASSWORD: "sesame"}, "set both"),
        ({}, {TOKEN: "sesame\nX: y"}, "an HTTP header cannot"),
    ],
)
def test_bad_input(lab, away, monkeypatch, change, env, words):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=words) as raised:
        push_chunks(**{"folder": lab.folder, "to": away.url, "once": True} | change)
    assert "sesame" not in str(raised.value)


def test_what_is_not_its_own_is_left_alone(lab, add, server, push, recording):
    add(1)
    (notes := lab.folder / "notes").write_text("mine")
    with pytest.raises(InputError, match="is not forktail push's"):
        push(state=notes)
    with pytest.raises(InputError, match="record with --rotate"):
        push_chunks(recording.path, server.url)
    assert notes.read_text() == "mine" and not server.requests


def test_a_full_disk_does_not_stop_it(add, server, push, notes, monkeypatch):
    def full(*_):
        raise OSError(28, os.strerror(28))

    add(1, 2)
    monkeypatch.setattr(os, "pwrite", full)
    assert push() == Pushed(sent=2)
    assert sum("No space left" in each for each in notes) == 1


@pytest.mark.slow
def test_it_follows_through_restarts_of_both_sides(add, away, start, push):
    first = start()
    assert "is not there yet" in first.stderr.readline()
    add(1)
    assert any("does not answer" in line for line in first.stderr)
    with pytest.raises(InputError, match="another forktail push"):
        push()

    def terminate():
        first.send_signal(signal.SIGTERM)

    away.script = [terminate]  # in the middle of a request, whose answer it must wait for
    server = away.start()
    assert first.wait() == 0
    killed = threading.Event()
    second = start()
    wait_until(lambda: len(server.stored) == PER_CHUNK)
    server.script = [HANG_UP, None, lambda: second.kill() or killed.set()]
    add(2)
    assert killed.wait(20) and second.wait() == -signal.SIGKILL
    third = start()
    wait_until(lambda: len(server.stored) == 2 * PER_CHUNK + 2)
    add(3)
    third.terminate()
    assert (json.loads(third.communicate()[0])["sent"], third.returncode) == (2, 0)
    # Only a request whose answer was lost comes again, and as an exact copy.
    cpu, allocated, in_use = whole = [each.body for each in server.stored[:PER_CHUNK]]
    twice = [cpu, cpu, allocated, allocated, in_use]
    assert [each.body for each in server.stored] == [*whole, *twice, *whole]


@pytest.mark.slow
def test_very_many_stacks_stay_within_the_limits_and_pprof_reads_them(
    lab, program, add, server, push
):
    record_until_ready(program, path := lab.folder / "large", "--off-cpu", depth=14)
    add(1, source=path)
    assert push() == Pushed(sent=1)
    totals = server.totals()
    assert totals[ALLOCATED] == 24 * 2**14 + 7001 + 9001
    assert "2" in {each.labels.get("part") for each in server.stored}
    (in_use,) = (each for each in server.stored if IN_USE in each.types)
    (file := lab.folder / "sent.pb.gz").write_bytes(in_use.packed)
    assert "7001B   100%   100%      7001B   100%  keep" in go_pprof(file, "-top", "-unit=B")


@pytest.mark.slow
def test_the_chunks_of_a_running_recorder_add_up(folder, program, server, start):
    def wait_for_two_chunks_after_the_work():
        wait_until(lambda: sum(IN_USE in each.types for each in server.stored) >= 2, 60)

    sender = start()
    record_until_ready(program, folder, "--rotate", "1s", then=wait_for_two_chunks_after_the_work)
    chunks = finished_chunks(folder)
    wait_until(lambda: server.stored[-1].time_ns == forktail.open(chunks[-1]).start_ns, 60)
    sender.terminate()
    assert json.loads(sender.communicate()[0])["sent"] == len(chunks) > 2
    totals = server.totals()
    assert totals[ALLOCATED] == 24 + 7001 + 9001
    assert totals[CPU] >= 0.09e9
    in_use = [list(each.samples()) for each in server.stored if IN_USE in each.types]
    assert [[(name, values) for name, _, values in it] for it in in_use[-2:]] == [
        [("keep", [1, 7001])]
    ] * 2


@pytest.mark.slow
def test_a_certificate_is_checked(lab, folder, add, away):
    need("openssl")
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key"]
    assert not lab.run("openssl", "req", "-x509", *key, *subject, "-out", "cert").returncode
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(lab.folder / "cert", lab.folder / "key")
    away.socket = context.wrap_socket(away.socket, server_side=True)
    add(1)
    command = "push", folder, "--to", away.start().url.replace("http", "https"), "--once"
    done = lab.forktail(*command, "--timeout", "0")
    assert done.returncode == 1 and "certificate" in done.stderr and not away.requests
    assert lab.forktail(*command, env={"SSL_CERT_FILE": "cert"}).returncode == 0
    assert len(away.stored) == PER_CHUNK
