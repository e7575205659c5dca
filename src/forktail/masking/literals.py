"""Literals in code, whatever its language, that go with a secret's name."""

from __future__ import annotations

import re
from collections.abc import Iterator

from forktail.masking.found import Found
from forktail.masking.names import is_made_up, is_placeholder, is_secret, kind_of

TOKEN = re.compile(
    r"""(?:u8|[LuUbf])?(?:"{3}(?P<a>.*?)(?:"{3}|\Z)|R"\w{0,16}\((?P<b>.*?)(?:\)\w{0,16}"|\Z)"""
    r"""|r#"(?P<c>.*?)(?:"#|\Z)|r?"(?P<d>(?:[^"\\\n]++|\\.)*+)"?|`(?P<e>[^`]*+)`?"""
    r"|(?<![&<])r?'(?P<f>(?:[^'\\\n]++|\\.)*+)'?)"
    r"|(?P<comment>/\*[^\n]*?\*/|(?://|/\*|#[ \t])[^\n]*+)"
    r"|(?P<name>\w++)|\\\n|(?P<sign>[\n;,()\[\]{}])",
    re.DOTALL,
)
LITERALS = frozenset("abcdef")
_LITERAL = r"""(?=\\?\s{0,200}+(?:u8|[LuUbfRr])?#?["'`])"""
# What comes between a name and the expression that gives its value.
_LEAD = re.compile(
    r"(?:\[[^\]\n]{0,40}\]){0,2}+[\]}]?(?: string)?[ \t]{0,40}+(?:"
    rf"(?P<call>\(|\{{{_LITERAL}|\.(?:equals|assign|compare)\w{{0,12}}\()|(?P<comma>,)"
    rf"|[:+]?=(?![=>])|:(?!:)[\w&'<>\[\]. |]{{1,40}}="
    rf"|(?:[=!]==?|=>|:|\+|<<)?[ \t]{{0,40}}+{_LITERAL}"
    r"|\)[ \t]?(?:or\b|\|\||\?|==|\.unwrap_or))"
)
_COMPARED = re.compile(
    r"[ \t]?(?:[=!]==?|\.equals\(|(,))[ \t]?((?:\w{1,64}(?:\.|->)){0,4}\w{1,64})"
)
_COMPARES = re.compile(r"(?i)(?:cmp|equals?|compare\w*)\($")
_LOOKS_UP = re.compile(r"(?i)(?:\w\[|(?:get|env|look|read|find|load|open|input|code|var)\w*!?\()$")
_NAME = re.compile(r"(-{0,2}[\w.-]{1,64})(?:[:=] ?(?:Bearer |Basic )?)?")
_MESSAGE = re.compile(
    r"(?<!\w)%[-.*\d]{0,6}[sd]\b|\{[a-z_]*\}|(?:[:?>] |[a-z]:| \w+\.?\\n)$"
    r"|^\W*$|^(?:Bearer|Basic) $"
)
_BYTES = re.compile(r"\s{0,200}+[{\[]\s{0,200}+((?:0x[\da-fA-F]{1,2},\s{0,200}+){7,}+\w*+)")
_GOES_ON = re.compile(rf"{_LITERAL}|\s{{0,200}}+[+?:.]")
_BESIDE = re.compile(r'\s{0,200}+"((?:[^"\\\n]++|\\.)*+)"')
_LOGIN = re.compile(
    r"""(?i)auth ?[=:]? ?\w{0,20}[(\[][^,()\n]{1,64}, ?(["'])((?:(?!\1).){1,256})\1[)\]]"""
)
_MOST_TOKENS, _LONGEST_EXPRESSION = 24, 8192


def content(literal: re.Match[str]) -> Found:
    kind = literal.lastgroup or ""
    return Found(*literal.span(kind), re.sub(r"\\([\\\"'])", r"\1", literal[kind]))


def _before(text: str, at: int) -> str:
    return text[max(at - 40, 0) : at]


def _pieces(text: str, literal: re.Match[str]) -> list[Found]:
    """Literals side by side are one."""
    pieces, at = [content(literal)], literal.end()
    while len(pieces) < _MOST_TOKENS and (more := _BESIDE.match(text, at, literal.endpos)):
        pieces += [Found(*more.span(1), more[1])] if more[1] else []
        at = more.end()
    return pieces


def _in_expression(text: str, name: str, lead: re.Match[str]) -> Iterator[Found]:
    """Up to the end of the statement, or of the call whose arguments these are."""
    if table := _BYTES.match(text, lead.end()):
        yield Found(*table.span(1), table[1])
    in_call, depth, left = bool(lead["call"] or lead["comma"]), 0, _MOST_TOKENS
    for token in TOKEN.finditer(text, lead.end(), lead.end() + _LONGEST_EXPRESSION):
        if token.lastgroup in LITERALS:
            found = content(token)
            is_label = _LOOKS_UP.search(_before(text, token.start())) and (
                kind_of(found.value) or len(found.value) < 12 or not is_made_up(found.value)
            )
            is_other = is_label or _MESSAGE.search(found.value)
            pieces = [] if is_other else _pieces(text, token)
            if is_secret(name, "".join(each.value for each in pieces), loosely=True):
                yield from pieces
            if not is_other and is_secret(name, found.value, loosely=True):
                yield found
                continue
        sign, left = token["sign"] or "-", left - 1
        depth += (sign in "([{") - (sign in ")]}")
        if depth < 0 or sign == ";" or left < 0 or (sign == "," and not (depth or in_call)):
            return
        if sign == "\n" and not (depth or in_call):
            is_open = _before(text, token.start()).rstrip().endswith(("=", "+", "?", ":"))
            if not (is_open or _GOES_ON.match(text, token.end())):
                return
            left += 1


def named(text: str, token: re.Match[str], masked_to: int) -> Iterator[Found]:
    """What the name, or the literal that is one, is given or compared with."""
    is_literal = token.lastgroup in LITERALS
    spelled = _NAME.fullmatch(token[token.lastgroup or 0])
    if spelled and kind_of(name := spelled[1]) and (lead := _LEAD.match(text, token.end())):
        is_first = _before(text, token.start()).rstrip().removesuffix("&").endswith(("(", "{"))
        is_given = not lead["comma"] or is_first or (is_literal and name[0] == "-")
        if is_given and token.start() >= masked_to:
            yield from _in_expression(text, name, lead)
    login = _LOGIN.match(text, max(token.end() - len("auth"), token.start()))
    if login and not is_placeholder(login[2]):  # auth=(user, password)
        yield Found(*login.span(2), login[2])
    if is_literal and (other := _COMPARED.match(text, token.end())):
        found = content(token)
        is_compared = not other[1] or _COMPARES.search(_before(text, token.start()))
        if is_compared and is_secret(other[2], found.value, loosely=True):
            yield found


def find_in_code(text: str) -> Iterator[Found]:
    """For a program that is given as an argument."""
    masked_to = 0
    for token in TOKEN.finditer(text):
        if token.lastgroup in LITERALS or token.lastgroup == "name":
            for each in named(text, token, masked_to):
                masked_to = max(masked_to, each.end)
                yield each
