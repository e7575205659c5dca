"""The shapes of growth in words."""

from __future__ import annotations

from forktail.model.growth import Change, Growth, Shape
from forktail.recording import Recording
from forktail.wording.recordings import about
from forktail.wording.text import Style

SHAPES: dict[Shape, tuple[str, Style]] = {
    "growing": ("growing", "bad"),
    "stepwise": ("growing in steps", "warning"),
    "slowing": ("slowing down", "warning"),
    "paused": ("grew until idle", "warning"),
    "levelled": ("levelled off", "plain"),
    "step": ("one step", "plain"),
    "fluctuating": ("up and down", "plain"),
    "fell": ("fell", "plain"),
    "flat": ("flat", "plain"),
}


def mark_of(recording: Recording, site: Growth | Change) -> str:
    """Mappings are not sampled."""
    return "" if site.mapping else about(recording)
