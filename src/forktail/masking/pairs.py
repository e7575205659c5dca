"""Secrets that follow their name in a text: in settings, headers, queries, JSON, YAML and prose."""

from __future__ import annotations

import re
import string

from forktail.masking.found import Found
from forktail.masking.names import Kind, is_made_up, is_placeholder, is_random, is_secret, kind_of

_LONGEST_NAME = 64
_IN_A_NAME = string.ascii_letters + string.digits + "_.-"
_AFTER = re.compile(
    r"(?P<closed>\\{0,7}+[\"']\]?|\]|%5[dD])?"
    # The name may itself be a value, with the secret in the next member.
    r"(?:(?P<equals>[,\n]\s{0,40}+\\{0,7}+[\"']?(?:Parameter)?[Vv]alue\\{0,7}+[\"']? ?[:=] ?"
    r"|=>[ \t]*+|=(?!=)|%3[dD]|[ \t]++(?:=>|:?=)[ \t]*+)"
    r"|(?P<colon>[ \t]*+:(?!:)[ \t]*+)|(?P<tag>>)|[ \t]++(?:is[ \t]++)?)",
    re.ASCII,
)
_QUOTE = re.compile(r"\[?b?(\\{0,7}+)([\"'])|\{(?=[^\s{}\"'\0]{1,256}\};)")
_ESCAPED = re.compile(r"\\{1,7}([\"'/])|\\(\\)")
_OBJECT = re.compile(r"""\{[\s"'\\]|\[[{\s]""")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|bot|negotiate|apikey)[ \t]+")
# Punctuation inside a password does not end it, unless another setting follows.
_WORD_END = re.compile(r"[\s\0]|[;&,][\w.%-]{1,64}+=|,\\{0,7}+[\"']|\\{0,7}+[\"'](?!\w)|\\[nr]|\Z")
_SETTING_END = re.compile(r"[;\n\0]|\\{0,7}+[\"'](?!\w)|\Z")
_LINE_END = re.compile(r"[\r\n\0]|(?<!=)\\{0,7}+\"(?![\w;])|'(?!\w)|\\[nr]|\Z")
_TAG_END = re.compile(r"[<\n\0]|\Z")
_BLOCK = re.compile(r"[|>][+-]?\n([ \t]+)([^\n\0]*+(?:\n\1[^\n\0]*+)*+)")
_TYPE = re.compile(r"(?:Optional\[|Final\[)?(?:str|bytes|[Ss]tring)\]?(?: \| None)? ?= ?")
_EXPRESSION = re.compile(r"[a-z_]{2,32}\([a-z_', ]*|[a-z_]\w{0,32}\.(?P<column>[a-z_]+)")
_SIGNATURE = re.compile(r"(?i)[?&](?:sig|(?:x-\w+-)?signature)=[^\s&\0]{6}")
_FILE_NAME = re.compile(r"[\w/.-]+\.[a-z]{1,4}[:\d]*")


def name_at(text: str, at: int) -> tuple[int, int, re.Match[str] | None]:
    """Where the name that goes through `at` starts and ends, and what joins it to a value."""
    least, rest = max(at - _LONGEST_NAME, 0), text[at : at + _LONGEST_NAME]
    start = least + len(text[least:at].rstrip(_IN_A_NAME))
    start += start < at and text[start - 1 : start] == "\\"  # the n of \n
    end = at + len(rest) - len(rest.lstrip(_IN_A_NAME))
    return start, end, _AFTER.match(text, end)


def _quoted(text: str, quote: re.Match[str]) -> Found:
    """Inside another string, the quotes have backslashes before them."""
    start, escapes = quote.end(), quote[1] or ""
    closing = re.compile(rf"(?<!\\)(?:\\\\)*?{re.escape(escapes + (quote[2] or '}'))}|[\n\0]|\Z")
    match = closing.search(text, start)
    assert match
    end = match.end() - len(escapes) - 1 if match[0].strip("\n\0") else match.start()
    return Found(start, end, _ESCAPED.sub(r"\1\2", text[start:end]))


def _until(text: str, start: int, ending: re.Pattern[str]) -> Found:
    match = ending.search(text, start)
    assert match
    value = text[start : match.start()].rstrip(" \t;&,)]}|")
    return Found(start, start + len(value), value)


def _value(text: str, start: int, name: str, after: re.Match[str]) -> Found:
    at, lower = after.end(), name.lower()
    if after["colon"] and (annotation := _TYPE.match(text, at)):
        at = annotation.end()
    quote = _QUOTE.match(text, at)
    if scheme := _SCHEME.match(text, quote.end() if quote else at):
        return _until(text, scheme.end(), _WORD_END)
    if quote:
        return _quoted(text, quote)
    if _OBJECT.match(text, at):  # its members have names of their own
        return Found(at, at, "")
    if after["tag"]:
        return _until(text, at, _TAG_END)
    before = text[max(start - _LONGEST_NAME, 0) : start]
    if after["colon"] and (block := _BLOCK.match(text, at)):
        return Found(*block.span(2), block[2])
    is_first = not before.rpartition("\n")[2].rpartition("\0")[2].strip(" \t-")
    is_header = after["colon"] and lower.endswith(("authorization", "cookie"))
    if is_header or (is_first and after[0][-1] == " " and (after["colon"] or after["equals"])):
        return _until(text, at, _LINE_END)
    return _until(text, at, _SETTING_END if before.endswith(";") else _WORD_END)


def _is_expression(text: str, found: Found, after: re.Match[str]) -> bool:
    """As in SQL: `token = t.token`, or `password = crypt(x, y)`."""
    is_bare = after[0] == " = " and found.start == after.end()
    match = _EXPRESSION.fullmatch(text, found.start, found.end) if is_bare else None
    if match and match["column"]:
        return text.endswith(match["column"], 0, after.start())
    return bool(match) and text.startswith((",", ")"), found.end)


def secret_after(text: str, start: int, after: re.Match[str]) -> tuple[Found | None, int]:
    """For a name that is not ordinary. Also how far the text has been read."""
    name, before = text[start : after.start()], text[start - 1 : start]
    if after["tag"] and before != "<":
        return None, after.end()
    if not after["equals"] and (before == "/" or text[max(start - 2, 0) : start] == "::"):
        return None, after.end()  # /etc/passwd: No such file
    found = _value(text, start, name, after)
    value = found.value
    if _is_expression(text, found, after):
        is_one = False
    elif start and _SIGNATURE.match(text, start - 1):
        is_one = bool(value) and not is_placeholder(value)
    elif after["equals"] or after["tag"] or (after["colon"] and after["closed"]):
        is_one = is_secret(name, value)
    elif after["colon"]:
        is_one = is_secret(name, value, loosely=not name.lower().endswith("cookie"))
    elif after["closed"] or name[0] == "-" or kind_of(name) < Kind.TOKEN:
        is_one = False
    elif text[found.start - 1] in "\"'" and name.lower() == "password":  # as in SQL
        is_one = is_secret(name, value)
    else:
        is_password = name.lower().endswith(("password", "pass")) and is_made_up(value)
        is_one = is_random(value) or (is_password and any(map(str.isdigit, value)))
        is_one = is_one and not _FILE_NAME.fullmatch(value)
    return found if is_one else None, found.end
