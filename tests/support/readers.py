import forktail
from support.lab import need


def events_read_by(lab, run, reader):
    """The names of the recording's events, which that reader must find as forktail does."""
    need(reader)
    done = lab.run(reader, run.path)
    assert (done.returncode, done.stderr) == (0, "")
    ours = sorted(event.name for event in forktail.open_trace(run.path / "trace").events())
    assert sorted(line.split(": {")[0].split()[-1] for line in done.stdout.splitlines()) == ours
    return ours
