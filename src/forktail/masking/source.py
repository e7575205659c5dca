"""Secrets in source code, on the lines that have a sign of one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from forktail.masking import arguments
from forktail.masking.found import Found, as_bytes, moved
from forktail.masking.literals import LITERALS, TOKEN, content, named
from forktail.masking.names import STEMS, is_made_up, kind_of
from forktail.masking.pairs import name_at
from forktail.masking.shapes import FINDERS
from forktail.masking.text import SIGNS, find

_CODE = re.compile(r"[(\[,]|->|::|^[*&]|^0x|^\D*$")


def _in_line(text: str, start: int, end: int) -> Iterator[Found]:
    literals, masked_to = [], 0
    for token in TOKEN.finditer(text, start, end):
        kind = token.lastgroup or ""
        if kind in LITERALS or kind == "comment":
            yield from moved(find(token[kind]), token.start(kind))
        if kind in LITERALS or kind == "name":
            for each in named(text, token, masked_to):
                masked_to = max(masked_to, each.end)
                yield each
        literals += [content(token)] if kind in LITERALS else []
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
