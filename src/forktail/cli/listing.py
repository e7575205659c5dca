"""forktail events --list"""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase

from forktail.cli.output import new_page, show, write
from forktail.probes.catalog import offers
from forktail.report import documents


def list_offers(binary: str, globs: Sequence[str], as_json: bool) -> int:
    path = binary if os.path.exists(binary) else shutil.which(binary) or binary
    found = [x for x in offers(path) if any(fnmatchcase(x.name, glob) for glob in globs or ["*"])]
    if as_json:
        rows = [
            {
                "name": each.name,
                "kind": each.kind,
                "level": each.level,
                "fields": [{"name": name, "type": type} for name, type in each.fields],
            }
            for each in found
        ]
        write(sys.stdout, documents.encode(documents.document(None, [], tracepoints=rows)))
        return 0
    page, width = new_page(sys.stdout), max((len(each.name) for each in found), default=0)
    for each in found:
        kind = each.kind if each.level in ("info", "") else each.level
        fields = ", ".join(f"{name}: {type}" for name, type in each.fields)
        page.add((f"{each.name:<{width}}", "bold"), (f"  {kind:<7}  ", "dim"), fields, cut=False)
    if not found:
        page.add(f"{path} has no such tracepoints; those of a library are listed for the library")
    show(sys.stdout, page)
    return 0
