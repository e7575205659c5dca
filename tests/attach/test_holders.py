"""What holds the memory of a service that was running before the attach."""

import socket
import subprocess
import time

import pytest
from support.lab import need, wait_until
from support.servers import free_port, is_listening, redis_command

import forktail

SINGLETON = "Sessions::instance()::only"


@pytest.mark.parametrize("flags", [(), pytest.param(("-ljemalloc",), marks=pytest.mark.slow)])
def test_a_singletons_map_is_named_and_two_scans_show_its_growth(lab, build, start, attach, flags):
    build.need(*flags)
    service = start(lab, build("holders/service.cpp", "-O2", *flags))
    service.tell(3000)
    recorder = attach(lab, service.pid)
    service.tell(1000)
    assert lab.forktail("control", recorder.path, "scan").returncode == 0
    service.tell(2000)
    run = recorder.stop()

    holder = run.recording.holders()[0]
    assert (holder.root.kind, holder.root.name, holder.blocks) == ("global", SINGLETON, 6000)
    text, nodes = holder.sites
    assert text.bytes == 3000 * 201 and text.path == (nodes.stack,) and nodes.path == ()
    assert "recent" in [each.root.name for each in run.recording.holders()]

    first = run.recording.scans()[0].time_ns
    grown = run.recording.holders(begin_ns=first)[0]
    assert (grown.root, grown.begin_ns) == (holder.root, first)
    assert (grown.begin_bytes * 3, grown.sites[0].begin_bytes) == (grown.bytes, 1000 * 201)
    assert run.recording.holders(end_ns=first)[0].blocks == 2000
    lines = lab.forktail("holders", run.path, "--begin", "+0").stdout.splitlines()
    assert any(each.startswith("+") and f"held by {SINGLETON}" in each for each in lines)


@pytest.mark.slow
def test_growth_names_the_holder_beside_the_site(lab, build, start, attach):
    service = start(lab, build("holders/service.cpp", "-O2"))
    recorder = attach(lab, service.pid, "--heap")

    def is_seen_to_grow():
        for _ in range(50):
            service.tell(50)
            time.sleep(0.02)
        return [each for each in forktail.open(recorder.path).growth() if each.shape == "growing"]

    wait_until(is_seen_to_grow, seconds=90)
    run = recorder.stop()
    assert f"Its blocks are held by {SINGLETON}" in run.stderr
    assert f"  held by {SINGLETON}" in lab.forktail("heap", run.path, "--growth").stdout
    assert run.recording.growth(focus="main")[0].holder.name == SINGLETON


@pytest.mark.slow
def test_the_keys_that_redis_gains_are_held_by_its_server_variable(lab, attach):
    need("redis-server")
    port = free_port()
    command = lab.argv(*redis_command(lab.folder, port))
    with subprocess.Popen(command, **lab.options(stdout=subprocess.DEVNULL)) as server:
        try:
            wait_until(lambda: is_listening(port))
            with socket.create_connection(("127.0.0.1", port), 10) as client:
                replies = client.makefile()

                def add(numbers):
                    for number in numbers:
                        client.sendall(f"set key:{number} {'v' * 200}\r\n".encode())
                        assert replies.readline() == "+OK\n"

                add(range(2500))
                recorder = attach(lab, server.pid)
                add(range(2500, 4000))  # too few for a new table
                recording = recorder.stop().recording
        finally:
            server.kill()

    holder = recording.holders()[0]
    assert holder.root.name == "server" and holder.bytes > 1500 * 200
    assert holder.blocks >= 1500 * 4


@pytest.mark.slow
def test_the_links_in_an_older_array_do_not_each_lead_through_all_of_it(lab, build, start, attach):
    service = start(lab, build("holders/pool.c", "-O0"))
    recorder = attach(lab, service.pid, "--heap")
    service.tell(1000)
    holder = recorder.stop().recording.holders()[0]
    assert holder.blocks == 1000 and "pool" in [it.name for it in (holder.root, *holder.shared_by)]


def test_a_pointer_into_an_older_block_leads_to_all_of_it_and_no_further(lab, build, start, attach):
    service = start(lab, build("holders/table.c", "-O0"))
    recorder = attach(lab, service.pid, "--heap")
    service.tell(50)
    found = {it.root.name: it.bytes for it in recorder.stop().recording.holders()}
    assert found == {"table_end": 50 * 1000, "main": 50 * 700}
