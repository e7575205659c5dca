"""DWARF that is partly in other files: .dwo, .dwp, and the file that dwz shares."""

import shutil

import pytest
from symbols.samples import LEAKY, MAIN_C, WITH_LINES, binary_at, build, run

SPLIT = [f"{compiler} -gdwarf-{version}" for compiler in ("gcc", "clang") for version in (4, 5)]


def build_split(folder, command="gcc", source=MAIN_C):
    compiler, *flags = command.split()
    (folder / "out").mkdir(parents=True)
    (folder / "part.c").write_text(source)
    run(compiler, *flags, "-gsplit-dwarf", "-g", "-O2", "-c", "part.c", "-oout/part.o", cwd=folder)
    # It is not the first unit, so its tables do not start where their sections do.
    first = MAIN_C.replace("outer", "other").replace("main", "unused").replace("sink", "drain")
    (folder / "first.c").write_text(first)
    run(
        compiler, *flags, "-gsplit-dwarf", "-g", "-O2", "-c", "first.c", "-oout/first.o", cwd=folder
    )
    return build(folder, "out/first.o", "out/part.o", compiler=compiler, source="")


@pytest.mark.parametrize("command", SPLIT)
def test_dwo_files(tmp_path, command):
    sample = build_split(tmp_path, command)
    assert (sample.calls(), sample.resolve().problem) == (WITH_LINES, None)
    assert {frame.file for frame in sample.frames()} == {str(tmp_path / "part.c")}


@pytest.mark.parametrize(
    ("command", "tool"), [(SPLIT[0], "dwp"), (SPLIT[2], "llvm-dwp"), (SPLIT[3], "llvm-dwp")]
)
def test_a_package(tmp_path, command, tool):
    sample = build_split(tmp_path, command)
    run(tool, "out/first.dwo", "out/part.dwo", "-o", "app.dwp", cwd=tmp_path)
    shutil.rmtree(tmp_path / "out")
    assert (sample.calls(), sample.resolve().problem) == (WITH_LINES, None)


def test_a_dwo_that_is_gone_is_asked_for_and_then_used(tmp_path):
    sample = build_split(tmp_path / "build")
    (tmp_path / "kept").mkdir()
    (tmp_path / "build/out").rename(tmp_path / "kept/deep")

    assert (sample.resolve().problem, sample.calls()) == ("no-split-dwarf", [("outer", 4)])
    assert sample.calls(debug_dirs=[tmp_path / "kept"]) == WITH_LINES


def test_a_dwo_of_another_build_is_never_used(tmp_path):
    sample = build_split(tmp_path / "old")
    build_split(tmp_path / "new", source=MAIN_C.replace("inner", "wrong"))
    shutil.copy(tmp_path / "new/out/part.dwo", tmp_path / "old/out")
    assert (sample.resolve().problem, sample.calls()) == ("no-split-dwarf", [("outer", 4)])


def test_a_recording_learns_the_inlined_frames_later(lab, tmp_path):
    sample = build_split(tmp_path / "build", "gcc -fno-builtin", LEAKY)
    (tmp_path / "build/out").rename(tmp_path / "kept")
    run = lab.record(sample.path)
    before, after = (
        lab.forktail("leaks", run.path, *flags).stdout
        for flags in ([], ["--debug-dir", tmp_path / "kept"])
    )

    assert ".dwo or .dwp" in before and "inner" not in before
    assert ".dwo or .dwp" not in after and "inner" in after


def test_a_debug_file_that_lacks_its_dwo_is_still_of_use(lab, tmp_path):
    sample = build_split(tmp_path / "build", "gcc -fno-builtin", LEAKY)
    shutil.rmtree(tmp_path / "build/out")
    sample.split_debug(tmp_path / "kept/app.debug")
    text = lab.forktail(
        "leaks", lab.record(sample.path).path, "--debug-dir", tmp_path / "kept"
    ).stdout

    assert "outer" in text and "part.c:4" in text and ".dwo or .dwp" in text


def test_dwz_within_one_file(tmp_path):
    sample = build(tmp_path)
    run("dwz", sample.path)
    assert sample.calls() == WITH_LINES


def build_shared(folder, *flags, source=MAIN_C, version=5):
    sample = build(folder, f"-gdwarf-{version}", source=source)
    shutil.copy(sample.path, folder / "twin")
    run("dwz", *flags, "-m", folder / "shared.debug", sample.path, folder / "twin")
    return sample


@pytest.mark.parametrize("flags", [[], ["--relative"], ["--dwarf-5"]])
def test_dwz_with_a_shared_file(tmp_path, flags):
    sample = build_shared(tmp_path, *flags)
    assert (sample.calls(), sample.resolve().problem) == (WITH_LINES, None)


@pytest.mark.parametrize(("pattern", "version"), [("deep/any", 4), (".build-id/{0}/{1}.debug", 5)])
def test_a_shared_file_that_is_gone_is_asked_for_and_then_used(tmp_path, pattern, version):
    sample = build_shared(tmp_path / "build", version=version)
    id = binary_at(tmp_path / "build/shared.debug").build_id
    target = tmp_path / "kept" / pattern.format(id[:2], id[2:])
    target.parent.mkdir(parents=True)
    (tmp_path / "build/shared.debug").rename(target)

    assert (sample.resolve().problem, sample.calls()) == ("no-shared-dwarf", [("outer", 12)])
    assert sample.calls(debug_dirs=[tmp_path / "kept"]) == WITH_LINES


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]])
def test_a_shared_file_of_another_build_is_never_used(tmp_path, flags):
    sample = build_shared(tmp_path / "old", *flags)
    build_shared(tmp_path / "new", *flags, source=MAIN_C.replace("inner", "wrong"))
    shutil.copy(tmp_path / "new/shared.debug", tmp_path / "old")
    assert (sample.resolve().problem, sample.calls()) == ("no-shared-dwarf", [("outer", 12)])
