"""The pane of a hot function has its instructions."""

import pytest
from support.browsers import in_one_browser


@pytest.mark.slow
@in_one_browser
def test_instructions_are_beside_the_graph_unless_source_is_left_out(studio, build, publish, visit):
    program, path = build("cpu/instructions.cpp", "-O2", "-Wl,--build-id"), studio.new_path()
    studio.forktail("record", "--cpu", "-o", path, "--", program)
    code = visit(publish(path), "focus=divide").locator(".instructions").inner_text()
    assert "<divisor>" in code and "scramble inlined at line 15" in code and "%" in code
    assert not visit(publish(path, "--no-source"), "focus=divide").locator(".instructions").count()
