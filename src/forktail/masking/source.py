"""Secrets in source code, whatever its language: literals that go with a secret's name."""

from __future__ import annotations

import re
from collections.abc import Iterator

from forktail.masking import arguments
from forktail.masking.found import Found, as_bytes, moved
from forktail.masking.names import STEMS, is_made_up, is_secret, kind_of
from forktail.masking.pairs import name_at
from forktail.masking.shapes import FINDERS
from forktail.masking.text import SIGNS, find

_TOKEN = re.compile(
    r"""(?:u8|[LuUbf])?(?:"{3}(?P<a>.*?)(?:"{3}|\Z)|R"\w{0,16}\((?P<b>.*?)(?:\)\w{0,16}"|\Z)"""
    r"""|r#"(?P<c>.*?)(?:"#|\Z)|r?"(?P<d>(?:[^"\\\n]++|\\.)*+)"?|`(?P<e>[^`]*+)`?"""
    r"|(?<![&<])r?'(?P<f>(?:[^'\\\n]++|\\.)*+)'?)"
    r"|(?P<comment>(?://|/\*|#[ \t])[^\n]*+)|(?P<name>\w++)|\\\n|(?P<sign>[\n;,()\[\]{}])",
    re.DOTALL,
)
_LITERALS = frozenset("abcdef")
_LITERAL = r"""(?=\\?\s{0,200}+(?:u8|[LuUbfRr])?#?["'`])"""
# What comes between a name and the expression that gives its value.
_LEAD = re.compile(
    r"(?:\[[^\]\n]{0,40}\]){0,2}+\]?(?: string)?[ \t]{0,40}+(?:"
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
_CODE = re.compile(r"[(\[,]|->|::|^[*&]|^0x|^\D*$")
_MOST_TOKENS, _LONGEST_EXPRESSION = 24, 8192


def _content(literal: re.Match[str]) -> Found:
    kind = literal.lastgroup or ""
    return Found(*literal.span(kind), re.sub(r"\\([\\\"'])", r"\1", literal[kind]))


def _before(text: str, at: int) -> str:
    return text[max(at - 40, 0) : at]


def _in_expression(text: str, name: str, lead: re.Match[str]) -> Iterator[Found]:
    """Up to the end of the statement, or of the call whose arguments these are."""
    if table := _BYTES.match(text, lead.end()):
        yield Found(*table.span(1), table[1])
    in_call, depth, left = bool(lead["call"] or lead["comma"]), 0, _MOST_TOKENS
    for token in _TOKEN.finditer(text, lead.end(), lead.end() + _LONGEST_EXPRESSION):
        if token.lastgroup in _LITERALS:
            found = _content(token)
            is_label = _LOOKS_UP.search(_before(text, token.start())) and (
                kind_of(found.value) or len(found.value) < 12 or not is_made_up(found.value)
            )
            is_other = is_label or _MESSAGE.search(found.value)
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


def _named(text: str, token: re.Match[str], masked_to: int) -> Iterator[Found]:
    """What the name, or the literal that is one, is given or compared with."""
    is_literal = token.lastgroup in _LITERALS
    spelled = _NAME.fullmatch(token[token.lastgroup or 0])
    if spelled and kind_of(name := spelled[1]) and (lead := _LEAD.match(text, token.end())):
        is_first = _before(text, token.start()).rstrip().endswith(("(", "{"))
        is_given = not lead["comma"] or is_first or (is_literal and name[0] == "-")
        if is_given and token.start() >= masked_to:
            yield from _in_expression(text, name, lead)
    if is_literal and (other := _COMPARED.match(text, token.end())):
        found = _content(token)
        is_compared = not other[1] or _COMPARES.search(_before(text, token.start()))
        if is_compared and is_secret(other[2], found.value, loosely=True):
            yield found


def _in_line(text: str, start: int, end: int) -> Iterator[Found]:
    literals, masked_to = [], 0
    for token in _TOKEN.finditer(text, start, end):
        kind = token.lastgroup or ""
        if kind in _LITERALS or kind == "comment":
            yield from moved(find(token[kind]), token.start(kind))
        if kind in _LITERALS or kind == "name":
            for each in _named(text, token, masked_to):
                masked_to = max(masked_to, each.end)
                yield each
        literals += [_content(token)] if kind in _LITERALS else []
    words = [text[each.start : each.end] for each in literals]
    for index, first, last in arguments.places(words):  # as for execl
        if words[index - 1][:1] == "-" or first:
            at = literals[index].start
            yield Found(at + first, at + last, words[index][first:last])
    # The line may be inside a long comment or string, where a value has no quotes.
    for each in moved(find(text[start:end]), start):
        is_bare = text[each.start - 1] not in "\"'" and text[each.end : each.end + 1] != ";"
        if is_bare and is_made_up(each.value) and not _CODE.search(each.value):
            yield each


def _is_sign(text: str, at: int, word: str) -> bool:
    """The `sig` of `unsigned` is none, nor is the `rar` of `library`."""
    if word not in STEMS:
        return word in FINDERS or not text[at - 1 : at].isalpha()
    start, end, _ = name_at(text, at)
    return any(map(kind_of, [text[start:end], *text[start:end].replace("-", ".").split(".")]))


def find_in_source(text: str) -> list[Found]:
    found: list[Found] = []
    end, shapes = 0, dict.fromkeys(FINDERS, 0)
    for index, at, _ in SIGNS.places(as_bytes(text).lower()):
        if at >= shapes.get(word := SIGNS.words[index], len(text)):
            for each in FINDERS[word](text, at):
                found.append(each)
                shapes[word] = each.end
        if at >= end and _is_sign(text, at, word):
            end = text.find("\n", at)
            end = len(text) if end < 0 else end
            found += _in_line(text, text.rfind("\n", 0, at) + 1, end)
    return found
