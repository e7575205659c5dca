"""Secrets that are known by their place among a command's arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from forktail.masking.names import Kind, is_placeholder, is_random, is_secret, kind_of


class _Rule(NamedTuple):
    programs: str
    """How their names start."""
    pattern: str
    """For an argument, with a NUL and the next one after it. The last group is the secret."""


def _option(names: str, before: str = "") -> str:
    """With its value attached, or as the next argument."""
    return rf"(?:{names})(?:=|\0|(?<=-\w)|(?<=\0))(?!\0){before}([^\0]+)"


_RULES = (
    _Rule("mysql mariadb mycli 7z rar unrar", r"-p(?![\d.]+:\d)([^\0]+)"),
    _Rule("sshpass mongo cqlsh useradd usermod login", _option("-p")),
    _Rule("curl", _option(r"-[sSLkfvi]*[uUE]|--user|--proxy-user|--cert", r"[^:\0]*:")),
    _Rule("curl", r"(?:-[sSLkfvi]*[uU]|--user)\0?([^:\0]{16,}):(?:\0|$)"),
    _Rule("curl", r"(?:-[sSLkfvi]*x|--proxy|--preproxy)[=\0]?[^:/\0]+:(?!//)([^\0]+)@"),
    _Rule("mysql mariadb", r"password\0([^\0]+)"),  # a command of mysqladmin
    _Rule("curl", _option("-b", r"[^=\0]*=")),
    _Rule("redis-cli redis-benchmark valkey-cli keydb-cli", _option("-a|(?i:auth)(?=\0)")),
    _Rule("openssl", _option("-k|-K|-hmac")),
    _Rule("ldap", _option("-w") + "|" + _option("-s", "(?!base|one|sub|children)")),
    _Rule("smbclient rpcclient", _option("-U|--user", r"[^%\0]*%")),
    _Rule("lftp", _option("-u", r"[^,\0]*,")),
    _Rule("zip unzip sqlcmd ipmitool mosquitto_ ssh-keygen", _option("-P")),
    _Rule("ssh-keygen", _option("-N")),
    _Rule("snmpget snmpset snmpwalk snmpbulk", _option("-c|-A|-X")),
    _Rule("sqlplus", r"\w+/([^@/\0]+)"),
    _Rule("htpasswd", r"[^-\0][^\0]*\0([^\0]+)\0"),
)
_PATTERNS: dict[str, list[str]] = {}
"""Each is compiled only if its program turns up."""
for _rule in _RULES:
    for _start in _rule.programs.split():
        _PATTERNS.setdefault(_start, []).append(_rule.pattern)

SIGNS = (*_PATTERNS, "chpasswd", "sudo")
"""A text with none of these, and no secret's name, has no secret among its arguments."""

_PROGRAM = re.compile(rf"(?:.*[/(`;&|])?({'|'.join(_PATTERNS)})(?![a-z]*\.[a-z])[\w.-]*")
_HAVE_LOGIN = frozenset({"docker", "podman", "buildah", "skopeo", "nerdctl", "helm", "az", "oc"})
_RUN_SCRIPTS = frozenset({"ssh", "watch", "eval", "tmux"})
_SCRIPT_FOLLOWS = re.compile(r"-[a-z]*c|--command")
_SETTING = re.compile(r"(?:--?[\w-]{1,32}=)??(-{0,2}[\w.-]{1,128})=(.+)", re.DOTALL)
_NAME = re.compile(r"-{0,2}[A-Za-z][\w.-]{0,127}")
_COMPILERS_OPTION = re.compile(r"-[DUILW]|-[lf]\w*(-[\d.]+)?$")
_ANOTHER_OPTION = re.compile(r"--[a-z][a-z0-9-]*(=.*)?|-[A-Za-z]?|--", re.DOTALL)
_FROM_INPUT = frozenset({"--password-stdin", "--with-token", "--passphrase-fd", "chpasswd"})
SETTERS = ("set", "setenv", "config", "--global", "--local", "--system", "--add")
"""After one of these come a name and its value."""
INTERPRETER = re.compile(r"(?:python|pypy|perl|node|ruby|php|lua|bun|deno)(?:js)?[\d.]{0,8}")
_PROSE = re.compile(r"(?i)for|to|of|in|at|as|by|from|with|and|or|is|was|failed")
_CODE_FOLLOWS = re.compile(r"-[A-Za-z]{0,4}[ceErp]|--eval|--print|eval")
_LONGEST_PROGRAM = 256

Place = tuple[int, int, int]
"""An argument's index, and where in it the secret starts and ends."""


def _first(argv: Sequence[str], programs: frozenset[str]) -> int:
    found = (index for index, word in enumerate(argv) if word.rpartition("/")[2] in programs)
    return next(found, len(argv))


def _is_set(key: str, value: str) -> bool:
    if _PROSE.fullmatch(value):  # cannot set password for bob
        return False
    name = key.rpartition(":")[2].lstrip("_")  # npm puts a registry before it
    is_name = _NAME.fullmatch(name) and name[0] != "-" and kind_of(name) >= Kind.TOKEN
    return bool(is_name) and not _ANOTHER_OPTION.fullmatch(value) and is_secret(name, value)


def _named(argv: Sequence[str], suspects: Sequence[int]) -> Iterator[Place]:
    runner = None
    for index in {*suspects, *(index + 1 for index in suspects)} - {len(argv)}:
        word, before = argv[index], argv[index - 1] if index else ""
        if (setting := _SETTING.fullmatch(word)) and is_secret(setting[1], setting[2]):
            # PGPASSWORD=x psql, as one argument, is a script and not a password with a space.
            runner = _first(argv, _RUN_SCRIPTS) if runner is None else runner
            may_be_script = runner < index or _SCRIPT_FOLLOWS.fullmatch(before)
            if not (may_be_script and " " in word and word[0] != "-"):
                yield index, *setting.span(2)
        elif word.startswith("pass:") and not is_placeholder(word[5:]):  # OpenSSL's
            yield index, 5, len(word)
        elif index > 1 and argv[index - 2].lower() in SETTERS and _is_set(before, word):
            yield index, 0, len(word)
        elif _NAME.fullmatch(before) and kind_of(before) and not _ANOTHER_OPTION.fullmatch(word):
            if before[0] == "-":
                is_one = not _COMPILERS_OPTION.match(before) and is_secret(before, word)
            else:  # config set api_key VALUE
                is_one = kind_of(before) >= Kind.TOKEN and is_random(word) and "." not in word
            if is_one:
                yield index, 0, len(word)


def _program(word: str) -> str | None:
    found = _PROGRAM.fullmatch(word) if len(word) < _LONGEST_PROGRAM and " " not in word else None
    return found[1] if found else None


def _of_programs(argv: Sequence[str], suspects: Sequence[int]) -> Iterator[Place]:
    """A program may be named anywhere, as after sudo, env or docker exec."""
    named = {index: program for index in suspects if (program := _program(argv[index]))}
    with_login = _first(argv, _HAVE_LOGIN) if "login" in named.values() else 0
    programs: set[str] = set()
    for index in range(min(named, default=len(argv)), len(argv)):
        word = argv[index]
        pair = "\0".join(argv[index : index + 2]) + "\0" * (index + 2 == len(argv))
        for pattern in (each for program in programs for each in _PATTERNS[program]):
            match = re.match(pattern, pair)
            if match and not is_placeholder(match[match.lastindex or 0]):
                start, end = match.span(match.lastindex or 0)
                if start < len(word):
                    yield index, start, end
                elif not _ANOTHER_OPTION.fullmatch(argv[index + 1]):
                    yield index + 1, start - len(word) - 1, end - len(word) - 1
        if word.rpartition("/")[2] in ("ssh", "scp", "sftp", "rsync"):  # from here, -p is theirs
            programs.discard("sshpass")
        if index in named and (named[index] != "login" or with_login < index):
            programs.add(named[index])


def _in_code(argv: Sequence[str], suspects: Sequence[int]) -> Iterator[Place]:
    programs = [index for index in suspects if index and _CODE_FOLLOWS.fullmatch(argv[index - 1])]
    names = (word.rpartition("/")[2] for word in argv)
    if programs and any(map(INTERPRETER.fullmatch, names)):
        from forktail.masking.literals import find_in_code  # slow to load, and seldom needed

        for index in programs:
            yield from ((index, start, end) for start, end, _ in find_in_code(argv[index]))


def _reads_secret(argv: Sequence[str]) -> bool:
    return not _FROM_INPUT.isdisjoint(argv) or ("sudo" in argv[:1] and "-S" in argv)


def places(argv: Sequence[str], suspects: Sequence[int] | None = None) -> Iterator[Place]:
    """`suspects` are the arguments with a sign or a name's stem in them, if that is known."""
    suspects = range(len(argv)) if suspects is None else suspects
    yield from _named(argv, suspects)
    yield from _of_programs(argv, suspects)
    yield from _in_code(argv, suspects)
    if "<<<" in argv[:-1] and _reads_secret(argv):
        index = argv.index("<<<") + 1
        if not is_placeholder(argv[index]):
            yield index, 0, len(argv[index])


def is_piped_secret(argv: Sequence[str], reader: Sequence[str]) -> bool:
    """Whether the last of `argv` is echoed to a command that reads a password."""
    reads = _reads_secret(reader)
    return (
        reads and len(argv) > 1 and argv[0] in ("echo", "printf") and not is_placeholder(argv[-1])
    )
