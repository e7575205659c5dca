"""Secrets that are known by how they look: issuers' tokens, private keys and URLs' passwords."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial

from forktail.masking.found import Found
from forktail.masking.names import is_made_up, is_placeholder, is_random

Finder = Callable[[str, int], Iterator[Found]]
"""Takes a text, and where one of the words that it is listed under starts."""

_TOKENS = {
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}",
    "glpat- glrt- gldt-": r"gl[a-z]+-[\w.-]{20,}",
    "akia asia": r"A[KS]IA[A-Z0-9]{16}\b",
    "xox xapp-": r"(?:xox[a-z]|xapp)-[\w-]{10,}",
    "eyj": r"eyJ[\w-]{8,}+(?:\.[\w-]*+){0,4}",  # a JWT, even one that was cut short
    "sk-": r"sk-(?=[a-z-]{0,40}+[\dA-Z_]|[a-z-]{0,40}[a-z]{20})[\w-]{20,}",
    "k_live_ k_test_": r"(?<=[sr])k_[a-z]{4}_\w{10,}",
    "whsec_ npm_ hf_ dop_v1_ shpat_": r"(?:whsec|npm|hf|dop_v1|shpat)_[A-Za-z0-9]{30,}",
    "aiza": r"AIza[\w-]{30,}",
    "ya29. hvs. pypi-ag dckr_pat_": r"(?:ya29\.|hvs\.|pypi-Ag|dckr_pat_)[\w.-]{20,}",
    "sg.": r"SG\.[\w-]{20,24}\.[\w-]{30,}",
    "age-secret-key-": r"AGE-SECRET-KEY-1\w{20,}",
    "slack.com/services/": r"slack\.com/services/([\w/]{20,})",
    "/api/webhooks/": r"/api/webhooks/\d+/([\w-]{20,})",
    "identified": r"(?i:identified(?: with \w{1,40})? by) \\*['\"]([^'\"\\\0]+)",
    "password for": r"(?i:password for) [^\s\0]{1,128} ?= ?(?i:password\()?\\*['\"]([^'\"\\\0]+)",
    "/bot": r"/bot\d{5,16}:([\w-]+)",  # Telegram's
    "oracle:thin:": r"oracle:thin:\w{1,64}/([^\s@\0]{1,256})@",
}
# Not in the middle of a word, but an escape such as \n or %20 is no part of one.
_APART = re.compile(r"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?=/|k_)")
_USER = re.compile(
    r"://([^\s\0/:@\"']*+(?:@[^\s\0/:@\"']*+(?=:\D))?)"
    r"(?::(?!\d*[/?#](?!/))((?:[^\s\0/@\"]*+/){0,3}?[^\s\0/\"]*))?@"
)
_DATA_SOURCE = re.compile(r"[\w.-]:([^\s\0\"']+)$")
_PROXY = re.compile(r"(?i)proxy[= ]['\"]?[\w.%-]{1,64}:(?!//)([^\s\0\"']{1,256})@")
_ENCODED = re.compile(r"(?i)(?!%2F%2F|\d+%2F)[\w.~%!*+-]+")
_KEY_HEAD = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_BODY = re.compile(r"(?:[^\0;)]{0,120}?[A-Za-z0-9+/=]{20,}+)++")
_LONGEST_KEY = 1 << 14
_LONGEST_PASSWORD = 256


def _token(pattern: str, text: str, at: int) -> Iterator[Found]:
    if _APART.match(text, at) and (match := re.compile(pattern, re.ASCII).match(text, at)):
        start, end = match.span(match.lastindex or 0)
        start -= text.startswith("k_", at)
        yield Found(start, end, text[start:end])


def _url(text: str, at: int) -> Iterator[Found]:
    """A token may stand in for the user's name."""
    if (match := _USER.match(text, at)) and not text.startswith("sha256:", match.end()):
        if is_random(match[1]) and is_made_up(match[1]) and "." not in match[1]:
            yield Found(*match.span(1), match[1])
        if match[2] and not is_placeholder(match[2]):
            yield Found(*match.span(2), match[2])


def _data_source(text: str, at: int) -> Iterator[Found]:
    """Go's user:password@tcp(host)."""
    match = _DATA_SOURCE.search(text, max(at - _LONGEST_PASSWORD, 0), at)
    if match and not match[1].startswith("//") and not is_placeholder(match[1]):
        yield Found(*match.span(1), match[1])


def _proxy(text: str, at: int) -> Iterator[Found]:
    """Its address needs no scheme."""
    if (match := _PROXY.match(text, at)) and not is_placeholder(match[1]):
        yield Found(*match.span(1), match[1])


def _encoded(text: str, at: int) -> Iterator[Found]:
    """user%3Apassword%40host. Without a scheme, a plain word is as likely a mail address."""
    least = max(at - _LONGEST_PASSWORD, text.rfind("%40", max(at - _LONGEST_PASSWORD, 0), at), 0)
    colon = max(text.rfind("%3A", least, at), text.rfind("%3a", least, at))
    if colon > 0 and _ENCODED.fullmatch(value := text[colon + 3 : at]):
        has_scheme = "%2f%2f" in text[least:colon].lower()
        if has_scheme or is_made_up(value):
            yield Found(colon + 3, at, value)


def _private_key(text: str, at: int) -> Iterator[Found]:
    """Code that only looks for the first line has no body after it."""
    if not (head := _KEY_HEAD.match(text, at)):
        return
    start, limit = head.end(), head.end() + _LONGEST_KEY
    end = text.find("-----END", start, limit)
    if body := _KEY_BODY.match(text, start, limit if end < 0 else end):
        end = body.end() if end < 0 or "\0" in text[start:end] else end
        value = text[start:end].strip()
        start = text.index(value, start)
        yield Found(start, start + len(value), value)


FINDERS: dict[str, Finder] = {
    "://": _url,
    "proxy=": _proxy,
    "proxy ": _proxy,
    "%40": _encoded,
    "@tcp(": _data_source,
    "@unix(": _data_source,
    "-----begin ": _private_key,
} | {word: partial(_token, pattern) for words, pattern in _TOKENS.items() for word in words.split()}
"""By a word in lower case."""
