"""Puts a page's style, scripts and data into one file."""

from __future__ import annotations

import base64
import hashlib
import html
import re
from importlib.resources import files
from string import Template
from typing import NamedTuple
from urllib.parse import quote

from forktail.html.payload import Data, encode
from forktail.masking import Mask
from forktail.wording.text import printable, shorten

_STYLES = ("theme", "layout", "controls", "findings", "timeline", "panels", "instructions")
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?(?:function|class|const) (\w+))", re.MULTILINE)


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _script(entry: str) -> str:
    """A module and those that it imports, each in a scope of its own."""
    scopes: dict[str, str] = {}

    def add(name: str) -> None:
        source = _asset(f"{name}.js")
        for _, needed in _IMPORT.findall(source):
            if needed not in scopes:
                add(needed)
        exported = ", ".join(name for _, name in _EXPORT.findall(source))
        body = _EXPORT.sub(r"\1", _IMPORT.sub(r"const \1 = \2_js;", source))
        scopes[name] = f"const {name}_js = (() => {{\n{body}return {{ {exported} }};\n}})();\n"

    add(entry)
    return "".join(scopes.values())


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


class Written(NamedTuple):
    html: str
    why_empty: str | None
    notes: list[str]
    """Of what was masked."""


def report(data: Data, mask: Mask) -> Written:
    data["notices"] = [*mask.notes(), *data.get("notices", ())]
    why_empty = " ".join(data["absent"].values()) if data["empty"] else None
    return Written(document("report", data), why_empty, mask.notes())


def document(entry: str, data: Data) -> str:
    """The policy allows this script and this style, no network, and no text to become markup."""
    script, style = _script(entry), "".join(_asset(f"{name}.css") for name in _STYLES)
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return Template(_asset("page.html")).substitute(
        policy=policy,
        title=html.escape(shorten(printable(data["title"]), 120)),
        icon=f"data:image/svg+xml,{quote(_asset('icon.svg'))}",
        style=style,
        payload=encode(data),
        script=script,
    )
