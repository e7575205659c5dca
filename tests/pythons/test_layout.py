"""Where forktail reads each field is where the interpreter's own headers have it."""

import json


def test_every_offset_is_that_of_the_headers(lab, any_python):
    env = any_python.extension("layout", lab.folder)
    script = "import json, layout; print(json.dumps(layout.compare()))"
    rows = json.loads(lab.run(any_python, "-c", script, env=env).stdout)
    assert len(rows) > 15
    assert [(field, ours, true) for field, ours, true in rows if ours != true] == []
