"""Reads traces in the Common Trace Format, whatever wrote them, and reads on past damage."""

from forktail.ctf._decoder import EnumValue, Event
from forktail.ctf.damage import Damage, Discard
from forktail.ctf.trace import Trace, open_trace

__all__ = ["Damage", "Discard", "EnumValue", "Event", "Trace", "open_trace"]
