"""A stand-in for Pyroscope on loopback, with the default limits of the real one's distributor."""

import gzip
import json
import re
import threading
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG_UP = "hang up"
"""As an answer: it stores the profile, and its answer is lost."""


def _varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _packed(data):
    at = 0
    while at < len(data):
        value, at = _varint(data, at)
        yield value


def _fields(data):
    found, at = defaultdict(list), 0
    while at < len(data):
        key, at = _varint(data, at)
        value, at = _varint(data, at)
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        found[key >> 3].append(value)
    return found


class Profile:
    def __init__(self, body):
        (series,) = map(_fields, _fields(body)[1])
        pairs = [(it[1][0].decode(), it[2][0].decode()) for it in map(_fields, series[1])]
        self.labels, self.body = dict(pairs), body
        (self.packed,) = (_fields(each)[1][0] for each in series[2])
        self.raw = gzip.decompress(self.packed)
        self._fields = _fields(self.raw)
        self._strings = [each.decode() for each in self._fields[6]]
        (self.time_ns,) = self._fields[9]
        period = self._type(*self._fields[11])
        self.types = [
            f"{self.labels['__name__']}:{self._type(each)}:{period}" for each in self._fields[1]
        ]
        self.is_valid = (
            len(self.labels) == len(pairs) < 30
            and all(re.fullmatch(r"[a-zA-Z_]\w*", key) and value for key, value in pairs)
            and len(self._fields[2]) <= 16_000
            and len(self.raw) <= 2 << 20
            and "service_name" in self.labels
        )

    def _type(self, data):
        return ":".join(self._strings[_fields(data)[field][0]] for field in (1, 2))

    def samples(self):
        """The innermost function, the labels and the values of each."""
        names = {it[1][0]: self._strings[it[2][0]] for it in map(_fields, self._fields[5])}
        places = {it[1][0]: names[_fields(it[4][0])[1][0]] for it in map(_fields, self._fields[4])}
        for it in map(_fields, self._fields[2]):
            labels = {self._strings[f[1][0]]: self._strings[f[2][0]] for f in map(_fields, it[3])}
            yield places[next(_packed(it[1][0]))], labels, list(_packed(it[2][0]))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        body, it = self.rfile.read(int(self.headers["Content-Length"])), self.server
        it.requests.append((self.path, self.headers, body))
        answer = it.script.pop(0) if it.script else it.otherwise
        answer = answer() if callable(answer) else answer
        if answer in (None, HANG_UP):
            answer = self._store(Profile(body)) or answer
        if answer == HANG_UP:
            self.close_connection = True
            return
        status, headers, message = answer or (200, {"Content-Type": "application/proto"}, "")
        said = json.dumps({"code": "unknown", "message": message}).encode() if message else b""
        self.send_response(status)
        for name, value in {"Content-Length": len(said), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(said)

    def _store(self, profile):
        if self.path != f"{self.server.prefix}/push.v1.PusherService/Push":
            return 404, {}, ""
        if self.headers["Content-Type"] != "application/proto":
            return 415, {}, ""
        if not profile.is_valid:
            return 400, {}, "over a limit"
        return self.server.stored.append(profile)


class Pyroscope(ThreadingHTTPServer):
    """It refuses connections until `start`. An answer in `script` is None for the usual one, a
    status with headers and a message, HANG_UP, or a function that gives one of those."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.stored, self.script = [], [], []
        self.otherwise, self.prefix, self._thread = None, "", None

    def start(self):
        self.server_activate()
        self._thread = threading.Thread(target=self.serve_forever, args=[0.01])
        self._thread.start()
        return self

    def handle_error(self, *_):
        pass  # a sender that was killed

    def __exit__(self, *_):
        if self._thread:
            self.shutdown()
        self.server_close()

    def totals(self):
        """By the type's name in Pyroscope."""
        found = Counter()
        for profile in self.stored:
            for _, _, values in profile.samples():
                found.update(dict(zip(profile.types, values, strict=True)))
        return found
