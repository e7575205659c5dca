"""--debuginfod, against the real server and against servers that misbehave, all on loopback."""

import http.server
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from support.lab import FORKTAIL, need, wait_until
from symbols.samples import LEAKY, MAIN_C, UNKNOWN, WITH_LINES, build, run

from forktail.symbols import debuginfod


@pytest.fixture(autouse=True)
def client_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "fetched"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(debuginfod, "_resting", {})
    return tmp_path / "fetched"


@pytest.fixture
def stripped(tmp_path):
    sample = build(tmp_path / "build", "-fno-builtin", source=LEAKY)
    sample.debug = sample.split_debug(tmp_path / "served" / "app.debug")
    return sample


@pytest.fixture
def serve(monkeypatch):
    """Starts a server that answers by a function, and names it in DEBUGINFOD_URLS."""
    servers = []

    def start(answer):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                server.asked.append(self)
                with suppress(OSError):
                    answer(self)

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.asked, server.ended = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", " ".join(each.url for each in servers))
        return server

    yield start
    for server in servers:
        server.ended.set()
        server.shutdown()
        server.server_close()


def sending(data, length=None, status=200, **headers):
    def answer(request):
        request.send_response(status)
        for name, value in {"Content-Length": length or len(data), **headers}.items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(data)

    return answer


@pytest.mark.slow
def test_the_real_server_with_a_file_that_dwz_shares(lab, tmp_path, client_cache):
    need("debuginfod", "unshare")
    sample = build(tmp_path / "build", "-fno-builtin", source=LEAKY)
    shutil.copy(sample.path, twin := tmp_path / "twin")
    (served := tmp_path / "served").mkdir()
    run("dwz", "-m", served / "shared.debug", "-M", "/no/such/place", sample.path, twin)
    sample.split_debug(served / "app.debug")
    path = lab.record(sample.path).path
    assert "inner" not in lab.forktail("leaks", path).stdout

    script = Path(__file__).with_name("with_debuginfod.py")
    command = "unshare", "-rn", sys.executable, script, served, FORKTAIL, "leaks", "--debuginfod"
    done = lab.run(*command, path, env={"DEBUGINFOD_CACHE_PATH": client_cache, "no_proxy": "*"})

    assert re.search(r"inner +\S+/main.c:4 \(inlined\)", done.stdout), done.stderr
    assert len(list(client_cache.glob("*/debuginfo"))) == 2
    assert sample.calls() == WITH_LINES, "what was fetched serves without the option"


@pytest.mark.parametrize("flags", [[], ["--debuginfod"]])
def test_servers_are_asked_only_with_the_option(lab, stripped, serve, flags):
    server = serve(sending(stripped.debug.read_bytes()))
    run = lab.record(stripped.path, flags=flags, env=variables())

    assert bool(server.asked) == ("inner at " in run.stderr) == bool(flags)
    assert ("--debuginfod" in run.stderr) != bool(flags), "it says how to get the names"


def variables():
    names = "DEBUGINFOD_URLS", "DEBUGINFOD_CACHE_PATH", "no_proxy"
    return {name: os.environ[name] for name in names}


def test_the_option_needs_a_server(lab):
    done = lab.forktail("record", "--debuginfod", "touch", "ran", env={"DEBUGINFOD_URLS": ""})
    assert done.returncode == 125 and "set DEBUGINFOD_URLS" in done.stderr
    assert not (lab.folder / "ran").exists()


def test_a_refusal_is_a_gap_of_that_report_alone(lab, stripped, serve):
    serve(sending(b"", status=404))
    path = lab.record(stripped.path).path
    asked, plain = (
        json.loads(lab.forktail("leaks", path, "--json", *flags, env=variables()).stdout)["gaps"]
        for flags in (["--debuginfod"], [])
    )

    (gap,) = (gap for gap in asked if str(stripped.path) in gap["reason"])
    assert gap["code"] == "not-fetched" and gap["reason"].endswith("does not have it")
    assert plain == []


def test_each_kind_of_bad_answer_is_named_and_the_next_server_is_tried(
    tmp_path, stripped, serve, client_cache
):
    whole = stripped.debug.read_bytes()
    other = build(tmp_path / "other", source=MAIN_C.replace("inner", "wrong") + "int more;").path
    answers = {
        "does not have it": [sending(b"", status=404)],
        "answers 503": [sending(b"", status=503)],
        "sent another file": [sending(other.read_bytes()), sending(b"<html>Sign in</html>")],
        "has no debug information": [sending(stripped.path.read_bytes())],
        "broke off": [sending(whole[:-9], len(whole))],
        "which DEBUGINFOD_MAXSIZE limits": [sending(whole, 1 << 40)],
    }
    expected = [(serve(answer), words) for words, some in answers.items() for answer in some]
    said = stripped.resolve(debuginfod=True).refusal.split("; ")

    assert stripped.calls() == UNKNOWN and list(client_cache.iterdir()) == []
    for (server, words), text in zip(expected, said, strict=True):
        assert text.startswith(server.url.removeprefix("http://")) and text.endswith(words)
    serve(sending(whole))
    assert stripped.calls(debuginfod=True) == WITH_LINES


def trickle(request):
    request.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
    while not request.server.ended.wait(0.05):
        request.wfile.write(b"x")


@pytest.mark.parametrize("answer", [trickle, lambda request: request.server.ended.wait()])
def test_a_slow_server_is_given_up_and_not_asked_again(stripped, serve, monkeypatch, answer):
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
    server = serve(answer)
    for _ in range(3):
        assert stripped.resolve(debuginfod=True).refusal.endswith("is too slow")
    assert len(wait_until(lambda: server.asked)) == 1


def test_a_redirection_is_followed_only_to_a_server_that_was_named(stripped, serve, monkeypatch):
    target = serve(sending(stripped.debug.read_bytes()))
    first = serve(sending(b"", status=302, Location=f"{target.url}/elsewhere"))
    monkeypatch.setenv("DEBUGINFOD_URLS", first.url)

    assert "not in DEBUGINFOD_URLS" in stripped.resolve(debuginfod=True).refusal
    assert target.asked == []
    monkeypatch.setenv("DEBUGINFOD_URLS", f"{first.url} {target.url}")
    assert stripped.calls(debuginfod=True) == WITH_LINES
    assert [request.path for request in target.asked] == ["/elsewhere"]


def test_a_password_goes_to_the_server_and_not_into_the_report(stripped, serve, monkeypatch):
    server = serve(sending(b"", status=404))
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url.replace("//", "//me:hunter2@"))

    assert "hunter2" not in stripped.resolve(debuginfod=True).refusal
    assert server.asked[0].headers["Authorization"] == "Basic bWU6aHVudGVyMg=="


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:9?token=hunter2", "http://me:1/hunter2@127.0.0.1"]
)
def test_a_url_that_could_be_misread_is_refused_and_not_quoted(lab, url):
    done = lab.forktail("leaks", "--debuginfod", env={"DEBUGINFOD_URLS": url})
    assert "server 1 in DEBUGINFOD_URLS" in done.stderr and "hunter2" not in done.stderr


def test_a_download_that_is_killed_leaves_nothing(lab, stripped, serve, client_cache):
    def stall(request):
        sending(bytes(1 << 20), 1 << 30)(request)
        request.server.ended.wait()

    path, server = lab.record(stripped.path).path, serve(stall)
    command = FORKTAIL, "leaks", "--debuginfod", path
    with subprocess.Popen(command, **lab.options(env=variables())) as reader:
        wait_until(lambda: server.asked)
        reader.kill()
    assert list(client_cache.iterdir()) == []
