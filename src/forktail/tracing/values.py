"""What a field's value is recorded as. No value that a program gives makes it raise."""

from __future__ import annotations

from array import array

# As a description spells them. native/emitter has the same numbers.
TYPES = ("u8", "i64", "u64", "f64", "str", "[x8", "[i64", "[f64")
BOOLEAN, SIGNED, UNSIGNED, REAL, TEXT, BYTES, INTEGERS, REALS = range(len(TYPES))


def _text(value: object) -> bytes:
    try:
        text = str(value)
    except Exception:
        text = f"<{type(value).__name__} with no str>"
    try:
        return text.encode(errors="surrogateescape").replace(b"\0", b"\\x00")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace").replace(b"\0", b"\\x00")


def encode(value: object) -> tuple[int, float | bytes]:
    """Its type, and a number, or from TEXT on the bytes of a run."""
    if isinstance(value, int) and -(1 << 63) <= value < 1 << 64:
        if isinstance(value, bool):
            return BOOLEAN, value
        return SIGNED if value < 1 << 63 else UNSIGNED, value
    if isinstance(value, float):
        return REAL, value
    if isinstance(value, (bytes, bytearray)):
        return BYTES, bytes(value)
    if isinstance(value, (list, tuple)):
        is_real = any(isinstance(item, float) for item in value)
        try:
            return REALS if is_real else INTEGERS, array("d" if is_real else "q", value).tobytes()
        except (TypeError, OverflowError):
            pass
    return TEXT, _text(value)
