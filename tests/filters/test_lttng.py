"""Filters on the kinds of field that only LTTng-UST's events have."""

import pytest
from lttng.conftest import _no_other_daemon, shop, shop_with  # noqa: F401
from tracing.recorder import names, trace, values


@pytest.mark.slow
def test_unwritten_swapped_and_labelled_fields(lab, shop):  # noqa: F811
    filters = [
        "shop:numbers if unwritten == 0 && big16 == -1 && single < 0",
        'shop:runs if secret == "unw*" && array_big[1] == -257 && unwritten_array[1] == -2',
        'shop:runs if sequence_big[1] == 0x4030080 && sequence_text == "xy" && full_text == "abcd"',
        "shop:choices if state < 0",
    ]
    flags = ["--trace=shop:[nrc]*", *(f"--filter={each}" for each in filters)]
    run = trace(lab, shop, "fields", flags=flags)
    assert names(run) == ["shop:numbers", "shop:runs", "shop:choices"]
    assert values(run, "shop:runs", "last") == [4]
    assert run.gap_codes() == []
