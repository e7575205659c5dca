"""A page's data as text that is safe inside HTML. `assets/payload.js` reads it back.

It is base64 of zlib of: the length of some JSON, the JSON, and the bytes of its columns.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.int64]
Data = dict[str, Any]
"""JSON values and columns."""

# Higher levels take several times as long on columns, for a few percent.
_LEVEL = 4


def column(values: Iterable[int]) -> Column:
    return np.fromiter(values, np.int64)


def encode(data: Data) -> str:
    planes = bytearray()

    def pack(values: Column) -> Data:
        """All the lowest bytes, then all the next: the high ones are alike, and compress well."""
        is_small = bool(np.abs(values).max(initial=0) < 1 << 31)
        first, rising = 0, len(values) > 0 and bool((values[1:] >= values[:-1]).all())
        if rising:
            first = int(values[0])
            values = np.diff(values, prepend=first)
        least = int(values.min()) if len(values) else 0
        offsets = (values.astype(np.int64) - least).astype("<u8")
        width = (int(offsets.max(initial=0)).bit_length() + 7) // 8
        place = len(planes)
        planes.extend(offsets.view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes())
        return {"$column": [place, len(values), width, least, first if rising else None, is_small]}

    text = json.dumps(data, separators=(",", ":"), default=pack).encode()
    whole = len(text).to_bytes(4, "little") + text + planes
    return base64.b64encode(zlib.compress(whole, _LEVEL)).decode()
