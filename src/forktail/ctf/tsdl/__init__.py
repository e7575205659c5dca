"""TSDL, the metadata language of CTF 1.8."""

from forktail.ctf.model import TraceClass
from forktail.ctf.tsdl.lowering import lower
from forktail.ctf.tsdl.parser import Parser
from forktail.ctf.tsdl.source import metadata_text
from forktail.ctf.tsdl.tokens import Tokens


def parse(metadata: bytes) -> TraceClass:
    """Reads the content of a `metadata` file. Raises MetadataError."""
    return lower(Parser(Tokens(metadata_text(metadata))).blocks())
