import pytest
from tracing.recorder import ALL, values


@pytest.mark.slow
def test_each_attach_has_its_own_filters(lab, start, attach, program):
    service = start(lab, program)
    for texts, passed in ((["i & 1"], [1, 3]), (["i == 6"], [6]), ([], [8, 9, 10, 11])):
        recorder = attach(lab, service.pid, "-q", *ALL, *(f"--filter={text}" for text in texts))
        service.tell(*["tick"] * 4)

        assert values(recorder.stop(), "app:tick") == passed
