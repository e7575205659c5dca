"""The cache of kits: `kits/SOURCES/TARGET+COMPILER`, where a file is whole if it exists."""

from __future__ import annotations

import os

from forktail.installation import cache_folder, native_file

SOURCES_ID = "sources.id"


def kits_folder(create: bool = False) -> str:
    """Of the kits that were built from this installation's sources."""
    kits = cache_folder("kits", create)
    with open(native_file(SOURCES_ID)) as file:
        folder = os.path.join(kits, file.read().strip())
    if create:
        os.makedirs(folder, exist_ok=True)
    return folder
