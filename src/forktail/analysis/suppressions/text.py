"""The lines of a suppression file, whichever editor saved it."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator

from forktail.errors import InputError

# UTF-32 goes first: its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_REMEDY = "give a valgrind or LeakSanitizer suppression file"


def split_lines(content: str) -> Iterator[tuple[int, str]]:
    """Number and trimmed text of each line that is neither blank nor a comment."""
    for number, raw in enumerate(re.split(r"\r*\n|\r", content), 1):
        # Joining files with cat leaves byte order marks in the middle.
        text = raw.strip("\ufeff\x1a").strip()
        if text and not text.startswith("#"):
            yield number, text


def read_text(file: str) -> str:
    try:
        with open(file, "rb") as stream:
            data = stream.read()
    except FileNotFoundError:
        raise InputError(f"{file}: no such suppression file; check the path") from None
    except IsADirectoryError:
        raise InputError(f"{file}: this is a folder; {_REMEDY} in it") from None
    except OSError as error:
        raise InputError(
            f"{file}: cannot read the suppression file ({error.strerror}); "
            "check its path and permissions"
        ) from None
    text = _decode(data)
    if re.search(r"[\x00-\x06]", text):
        raise InputError(f"{file}: this is a binary file; {_REMEDY}")
    return text


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    # Without a mark, UTF-16 shows by the zero half of each ASCII character.
    if re.match(rb"(?:[\t-~]\0){2}", data):
        return data.decode("utf-16-le", "replace")
    if re.match(rb"(?:\0[\t-~]){2}", data):
        return data.decode("utf-16-be", "replace")
    # Stray bytes are kept as Python keeps them in paths, so `obj:` lines still compare equal.
    return data.decode("utf-8", "surrogateescape")
