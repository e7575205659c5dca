"""What libc and known runtimes keep is no finding, and a leak of the code that they call is one."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.lab import PROGRAMS, need

import forktail

KINDS = ("lost", "indirect", "possible")
slow = pytest.mark.slow


def findings(run):
    assert run.status == 0, run.stderr
    check = forktail.check_leaks(run.recording, kinds=KINDS)
    assert not check.unchecked
    return sorted((leak.kind, leak.bytes) for leak in check.failing)


def rules_used(run):
    return {use.name for use in forktail.check_leaks(run.recording).used_rules}


def output(*command):
    need(command[0])
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def compiled(*command):
    need(command[0])
    subprocess.run(command, capture_output=True, check=True)


@pytest.fixture(scope="module")
def jdk():
    need("javac")
    return Path(shutil.which("javac")).resolve().parents[1]


@pytest.fixture(scope="module")
def classes(jdk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    compiled(jdk / "bin/javac", "-d", folder, PROGRAMS / "runtimes/Hello.java")
    return folder


@pytest.fixture(scope="module")
def stripped_jdk(jdk, tmp_path_factory):
    """The launcher and the JVM find the rest from their own true paths, so those are copied."""
    copy = tmp_path_factory.mktemp("stripped") / "jdk"
    shutil.copytree(jdk, copy, copy_function=os.symlink, ignore_dangling_symlinks=True)
    for name in ("bin/java", "lib/libjli.so", "lib/server/libjvm.so"):
        (copy / name).unlink()
        compiled("strip", "-R", ".note.gnu.build-id", jdk / name, "-o", copy / name)
    return copy


@pytest.mark.parametrize(
    "collector",
    [
        "G1",
        *(
            pytest.param(it, marks=slow)
            for it in ("Serial", "Parallel", "Z", "Shenandoah", "Epsilon")
        ),
    ],
)
def test_javas_hello_world_passes(lab, jdk, classes, collector):
    java = jdk / "bin/java", "-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{collector}GC", "-Xmx64m"
    if collector != "G1" and lab.run(*java, "-version").returncode:
        pytest.skip(f"this JVM was built without {collector}")
    run = lab.record(*java, "-cp", classes, "Hello", flags=["-q", "--fail-on-leak"])
    assert findings(run) == []
    assert rules_used(run) >= {"java-launcher", "jvm"}
    assert not forktail.check_leaks(run.recording, default_suppressions=False).passed


@slow
@pytest.mark.parametrize("build_of_it", ["jdk", "stripped_jdk"])
def test_leaks_under_the_jvm_are_found(request, lab, build, jdk, classes, build_of_it):
    java = request.getfixturevalue(build_of_it) / "bin/java", "-cp", classes, "Hello", "busy"
    includes = f"-I{jdk}/include", f"-I{jdk}/include/linux"
    library = build("runtimes/jni_leaks.c", "-shared", "-fPIC", *includes)
    assert findings(lab.record(*java)) == []

    failing = forktail.check_leaks(lab.record(*java, library, "unsafe").recording).failing
    assert {leak.bytes // leak.blocks for leak in failing} == {777, 555, 444, 1000, 3000}
    names = (leak.stack[0].function or "" for leak in failing)
    is_named = any(name.startswith("os::") for name in names)
    assert is_named == (build_of_it == "jdk")


@pytest.mark.parametrize("builder", ["build", pytest.param("build_newest", marks=slow)])
def test_what_libc_keeps(request, lab, builder):
    program = request.getfixturevalue(builder)("runtimes/libc_keeps.c")
    assert findings(lab.record(program, "all")) == []
    assert findings(lab.record(program, "timer", "leak")) == [("lost", 777)]


@slow
@pytest.mark.parametrize("builder", ["build", "build_newest"])
def test_what_the_cxx_library_keeps(request, lab, builder):
    assert findings(lab.record(request.getfixturevalue(builder)("runtimes/streams.cpp"))) == []


def _openmp(compiler):
    def make(build, folder):
        build.need("-fopenmp", compiler=compiler)
        return build("runtimes/parallel.c", "-fopenmp", compiler=compiler)

    return make


def _glib(build, folder):
    build.need("-lgio-2.0", what="libglib2.0-dev")
    return build(
        "runtimes/objects.c", *output("pkg-config", "--cflags", "--libs", "gio-2.0").split()
    )


def _rust(*flags):
    def make(build, folder):
        compiled("rustc", *flags, PROGRAMS / "runtimes/threads.rs", "-o", folder / "threads")
        return folder / "threads"

    return make


def _go(build, folder):
    compiled("go", "build", "-o", folder / "cgo", PROGRAMS / "runtimes/cgo.go")
    return folder / "cgo"


_MAKERS = {
    "libgomp": _openmp("cc"),
    "libomp": _openmp("clang"),
    "glib": _glib,
    "rust": _rust("-g"),
    "optimised rust": _rust("-O"),
    "go": _go,
}


@slow
@pytest.mark.parametrize("runtime", _MAKERS)
def test_a_compiled_runtime(lab, build, runtime):
    program = _MAKERS[runtime](build, lab.folder)
    assert findings(lab.record(program)) == []
    assert findings(lab.record(program, "leak")) == [("lost", 777)]


_NODE = """new (require("worker_threads").Worker)("1", {eval: true});
require("crypto").randomBytes(8, () => console.log("hello"))"""
_SCRIPTS = {
    "perl": ["perl", "-MPOSIX", "-MList::Util", "-e", "print 'hello' =~ /(l+)/"],
    "ruby": ["ruby", "-rjson", "-e", "Thread.new { puts [1].each.next.to_json }.join"],
    "lua": ["lua5.4", "-e", "print('hello')"],
    "node": ["node", "-e", _NODE],
    "python": ["python3", "-c", "import json, threading; threading.Thread(target=print).start()"],
}


@pytest.mark.parametrize(
    "runtime", [it if it == "perl" else pytest.param(it, marks=slow) for it in _SCRIPTS]
)
def test_an_interpreter(lab, runtime):
    command = _SCRIPTS[runtime]
    need(command[0])
    run = lab.record(*command, flags=["-q", "--only", f"{command[0]}*"])
    assert findings(run) == []


@slow
def test_a_perl_modules_leak_is_found(lab, build):
    flags = output(
        "perl", "-MConfig", "-e", 'print "-isystem $Config{archlib}/CORE $Config{ccflags}"'
    )
    module = build("runtimes/perl_module.c", "-shared", "-fPIC", *flags.split())
    script = f"""use DynaLoader; $library = DynaLoader::dl_load_file("{module}");
        DynaLoader::dl_install_xsub("boot", DynaLoader::dl_find_symbol($library, "boot"))->()"""
    assert {size % 777 for _, size in findings(lab.record("perl", "-e", script))} == {0}


@slow
def test_a_ruby_extensions_leak_is_found(lab, build):
    folders = output(
        "ruby", "-e", "puts RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir')"
    )
    if not Path(folders.split()[0], "ruby.h").exists():
        pytest.skip("missing tool: ruby-dev")
    includes = (f"-isystem{folder}" for folder in folders.split())
    extension = build(
        "runtimes/ruby_extension.c", "-shared", "-fPIC", *includes, name="extension.so"
    )
    assert {size % 777 for _, size in findings(lab.record("ruby", "-r", extension, "-e", ""))} == {
        0
    }
