"""TSDL, the metadata language of CTF 1.8."""

from forktail.ctf.model import Flaws, TraceClass
from forktail.ctf.tsdl.lowering import lower
from forktail.ctf.tsdl.parser import Parser
from forktail.ctf.tsdl.tokens import Tokens


def parse(text: str, flaws: Flaws) -> TraceClass:
    """Raises MetadataError, or adds it to `flaws` where the rest still makes a trace."""
    return lower(Parser(Tokens(text)).blocks(flaws), flaws)
