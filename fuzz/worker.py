"""worker.py TARGET DECODER FOLDER [LIBFUZZER OPTION...]: fuzzes one target. run.py starts it."""

import importlib.util
import sys
from pathlib import Path

import atheris
import mutate


def main():
    target, decoder, folder, *options = sys.argv[1:]
    folder = Path(folder)
    # The build with the sanitizers stands in for the installed one.
    spec = importlib.util.spec_from_file_location("forktail.ctf._decoder", decoder)
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
    import targets

    from forktail.ctf import check, columns, ctf2, repair  # noqa: F401

    assert targets._decoder.__file__ == decoder
    _instrument(target)
    (folder / "seeds").mkdir()
    for number, seed in enumerate(targets.seeds(target)):
        (folder / "seeds" / str(number)).write_bytes(seed)
    own = {} if target == "decoder" else {"custom_mutator": mutate.mutator(target, atheris.Mutate)}
    function = targets.TARGETS[target]
    atheris.Setup([sys.argv[0], *options], lambda data: function(data, folder), **own)
    atheris.Fuzz()


def _instrument(target):
    """The Python that the target is about. The decoder's metadata is always sound."""
    parsing = ("tsdl", "ctf2", "source", "model", "nodes", "ranges", "rows", "plan", "shortcut")
    for name, module in list(sys.modules.items()):
        part = name.removeprefix("forktail.ctf.").split(".")[0]
        if name.startswith("forktail.ctf.") and (part in parsing) != (target == "decoder"):
            owners = [module, *(v for v in vars(module).values() if isinstance(v, type))]
            for value in (value for owner in owners for value in vars(owner).values()):
                if hasattr(value, "__code__") and value.__module__ == name:
                    atheris.instrument_func(value)


if __name__ == "__main__":
    main()
