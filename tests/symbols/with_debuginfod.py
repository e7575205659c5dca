"""Runs a command while debuginfod serves a folder: with_debuginfod.py FOLDER COMMAND...

The server cannot be told to bind to loopback, so this runs in a network namespace that has no more.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import time
import urllib.request

SIOCSIFFLAGS, IFF_UP, URL = 0x8914, 1, "http://127.0.0.1:8002"


def has_scanned(count):
    try:
        with urllib.request.urlopen(f"{URL}/metrics") as answer:
            return f'found_debuginfo_total{{source="files"}} {count}' in answer.read().decode()
    except OSError:
        return False


_, folder, *command = sys.argv
assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))] == []
with socket.socket() as any_socket:
    fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
serving = ["debuginfod", "--database=:memory:", "--scan-file-dir", folder]
with subprocess.Popen(serving, env=os.environ | {"DEBUGINFOD_URLS": ""}, stdout=2) as server:
    try:
        deadline = time.monotonic() + 60
        while not has_scanned(len(os.listdir(folder))):
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        status = subprocess.call(command, env=os.environ | {"DEBUGINFOD_URLS": URL})
    finally:
        server.kill()
sys.exit(status)
