"""The last three chunks of a run of rotation/service.c, which every later release must open."""

from format.test_samples import unpack
from rotation.tools import gaps, sites, ticks

import forktail


def test_they_open_alone_and_as_one(tmp_path):
    folder = unpack("version-1-chunks", tmp_path) / "recording"
    first, whole = forktail.open(folder / "chunk-00000003"), forktail.open(folder)
    assert sites(first) == {"hold": (0, 2002), "keep": (0, 1001), "work": (270, 0)}
    assert (sites(whole)["work"], sites(whole)["hold"]) == ((661, 0), (0, 0))
    assert (ticks(whole), whole.status, gaps(whole)) == (list(range(486, 1147)), 7, set())
