"""The metadata of CTF 2: a sequence of JSON fragments."""

from forktail.ctf.ctf2.fragments import parse

__all__ = ["parse"]
