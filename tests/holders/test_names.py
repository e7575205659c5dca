"""Roots are named as their source has them."""

from types import SimpleNamespace

import pytest

from forktail.model.frames import Frame
from forktail.model.holders import Root
from forktail.model.variables import Variable
from forktail.recording.heap.holdings import Holdings, RecordedRoot
from forktail.recording.holders.roots import Roots
from forktail.recording.load.heap import HolderBatch
from forktail.wording.holders import nature


def named(kind, **names):
    return Roots([RecordedRoot(kind, 0, 1, 1)], SimpleNamespace(**names), None).named(0).name


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("app::scratch[abi:cxx11]", "app::scratch"),
        ("app::LOCAL::{{constant}}::{{closure}}::__RUST_STD_INTERNAL_VAL", "app::LOCAL"),
        ("app::LOCAL::{{constant}}::{{closure}}::VAL", "app::LOCAL"),
        ("app::VAL", "app::VAL"),
    ],
)
def test_a_variable_has_none_of_the_compilers_additions(symbol, name):
    assert named("tls", variable=lambda _: Variable("/app", 0, True, symbol, 0, 8)) == name


def test_a_closure_that_is_inlined_into_the_standard_library_names_its_frame():
    functions = "helper", "serve", "std::__invoke<F>(F&&)", "std::thread::_State_impl<F>::_M_run()"
    frames = tuple(Frame(each, None, None, "/app", 1) for each in functions)
    assert named("stack", frames=lambda _: frames) == "serve"


def test_the_module_is_told_unless_the_name_is_an_offset_in_it():
    assert nature(Root("global", "server_state", "/bin/server")) == "global in server"
    assert nature(Root("global", "server+0x40", "/bin/server")) == "global"


@pytest.mark.parametrize(("high", "cause"), [(0, ""), (1, "damaged")])
def test_a_row_whose_root_is_missing_is_damage(high, cause):
    batch = HolderBatch("", 2, ["global"], [0], [1], [1], [1], [8], [1], [0], [0], [high], [0])
    assert Holdings([batch], 0, False).cause == cause
