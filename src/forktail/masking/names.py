"""Which names announce a secret, and which values could be one."""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache


class Kind(IntEnum):
    """The surer a name is, the less its value has to look like a secret."""

    ORDINARY, KEY, DOUBTFUL, TOKEN, PASSWORD = range(5)


STEMS = (
    *("pass", "pw", "secret", "token", "key", "auth", "cookie", "cred", "sig", "sess", "jwt"),
    "bearer",
)
"""Every name that is not ordinary has one of these in it."""


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()))


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(
    r"(password|passwd|pass_?phrase|passcode|secret|authorization"
    r"|(db|pg|sql|user|admin|root|smtp|mail|ftp|ssh|key|store|require|redis|auth|default)_?(pass|pwd?)"
    r"|master_?auth|(api|access|auth|bearer|refresh|session|private|oauth|bot|security)_?token"
    r"|(api|access|secret|private|auth|encryption|signing|master|licen[cs]e|account|app|client"
    r"|shared|subscription|application|hmac|aes)_?key)$"
)
_TOKEN = re.compile(
    r"(token|cookie|(^|_)(pwd|jwt|bearer|credentials?|creds|passwords|secrets))$"
    r"|(^|_)(password|passwd|secret)_"
)
_DOUBTFUL = re.compile(r"(^|_)(pass|pw|auth|oauth)$")
_KEY_SETTING = re.compile(r"--key|([A-Z0-9_]+_)?KEY")
_KEY = re.compile(r"(^|_)(key|sig|signature|session|session_id)$|sess(ion)?id$|(^|_)(token|key)_")
_PUBLIC = re.compile(
    r"(cache|sort|primary|public|pub|foreign|stack|hash|partition|idempotency|object|map|row)_key$"
    r"|(^|_)(eos|bos|eot|pad|unk|sep|cls|mask|stop)_token$"
)
# As last words: what the value is written as, and what is only about a secret.
_FORMS = _any_of("value val b base hex str string data plain raw text header buf buffer bytes")
_ABOUT = _any_of(
    "file path dir url uri endpoint name id type kind len length size count limit env var fd stdin "
    "command cmd prompt policy mode method format algorithm field arn ref ttl expiry c h cc cpp o"
)
_SWITCHES = _any_of("no ask use have has is with without enable disable show skip need max min num")

_PLACEHOLDER = re.compile(
    r"(?i:true|false|yes|no|on|off|null|none|nil|\(null\)|[01])|[\W_]{0,3}|\*+|%\w|%\(\w+\)s"
    r"|\$?\{[a-zA-Z_]*\}|\$\{[A-Z_]\w*\}|\$[A-Z_][A-Z_]*\d?|\$\d|\$\([a-z]+( .*)?|<[a-z -]+>"
)
_PATH = re.compile(r"(~|\.{0,2})(/[A-Z]?[a-z0-9_.-]{1,32}+)+/?|[\w/-]+\.(pem|key|json|txt|ya?ml)")
_WORDS = re.compile(
    r"(?:[-_ .:/,]|[A-Z]?[a-z]{2,15}+(?![a-z])|(?:[A-Z]{1,15}+|[a-z])(?![A-Za-z]))*+|[\d.:-]+"
)
_HEADERS_NAME = re.compile(r"[Xx](-[A-Za-z]{1,16})+|Authorization")
_MOUNT = re.compile(r"(id|type|src|source)=[\w./~-]+(,(id|type|src|source|env|target)=[^,]+)*")
_RANDOM = re.compile(r"(?=\D*+\d)(?=[^A-Za-z]*+[A-Za-z])[\w+/=%.~-]{16,}")


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind:
    """By its last word: `db_password` holds one, and `password_file` does not."""
    words = [word.lower() for word in _WORD.findall(name.removeprefix("-D"))]
    while words[1:] and _FORMS.fullmatch(words[-1]):
        words.pop()
    joined = "_".join(words)
    if not words or _PUBLIC.search(joined):
        return Kind.ORDINARY
    if _ABOUT.fullmatch(words[-1]) and not joined.endswith("session_id"):
        return Kind.ORDINARY
    if _PASSWORD.search(joined) or name.endswith("_PASS"):
        kind = Kind.PASSWORD
    elif _TOKEN.search(joined) or name in ("--pass", "PASS"):
        kind = Kind.TOKEN
    else:
        is_doubtful = _DOUBTFUL.search(joined) or _KEY_SETTING.fullmatch(name)
        return Kind.DOUBTFUL if is_doubtful else Kind.KEY if _KEY.search(joined) else Kind.ORDINARY
    return Kind.DOUBTFUL if _SWITCHES.fullmatch(words[0]) else kind


def is_path(value: str) -> bool:
    return bool(_PATH.fullmatch(value))


def is_made_up(value: str) -> bool:
    """It is not words, a number or a path, so it hardly turns up anywhere by chance."""
    return len(value) >= 6 and not _WORDS.fullmatch(value) and not is_path(value)


def is_random(value: str) -> bool:
    return bool(_RANDOM.fullmatch(value)) and not is_path(value)


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def is_secret(name: str, value: str, *, loosely: bool = False) -> bool:
    """`loosely` is for prose and source code, where a token is as often a parser's."""
    kind = kind_of(name)
    if not kind or is_placeholder(value) or (name in ("PWD", "OLDPWD") and value[0] == "/"):
        return False
    if name.lower().endswith("header") and _HEADERS_NAME.fullmatch(value):
        return False
    if name == "--secret" and _MOUNT.fullmatch(value):  # it says where a build finds one
        return False
    if kind == Kind.PASSWORD:
        return "pass" in name.lower() or not is_path(value)
    if kind == Kind.TOKEN and loosely:
        return " " not in value and (is_made_up(value) or len(value) >= 12) and not is_path(value)
    if kind == Kind.TOKEN:
        return not (value.isdigit() and len(value) < 6) and not is_path(value)
    if kind == Kind.DOUBTFUL:
        value = value.removeprefix("Basic ").removeprefix("Bearer ")
        return is_made_up(value) and " " not in value and "," not in value
    return is_random(value)
