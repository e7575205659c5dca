"""Instructions begin where objdump says, and lead where it says."""

import re
from contextlib import closing

import pytest
from symbols.samples import binary_at, run

from forktail.symbols.code.decoding import UNKNOWN, decode
from forktail.symbols.code.text import Text
from forktail.symbols.search import Sources

SOURCE = """\
void outside(int);
static int count;
__attribute__((noinline)) static int inside(int n) { return n * count++; }
int work(int n) {
    for (int i = 0; i < n; i++)
        if (i & 8) outside(inside(i) ^ 0x12345678);
    return n ? count : -1;
}
"""
TARGETS = ["x86_64-linux-gnu", "i686-linux-gnu", "aarch64-linux-gnu"]
TARGETS += ["armv7-linux-gnueabihf", "thumbv7-linux-gnueabihf"]
LINE = re.compile(r"^ *([0-9a-f]+):\s+(\S.*)$", re.MULTILINE)


def library(folder, target, *flags):
    (folder / "work.c").write_text(SOURCE)
    flags = [*flags, "-O2", "-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id"]
    flags += ["-mthumb"] * target.startswith("thumb")
    run("clang", f"--target={target}", *flags, "work.c", "-o", "work.so", cwd=folder)
    return folder / "work.so"


def dumped(tool, path, *flags):
    text = run(tool, "-d", "--no-show-raw-insn", *flags, path)
    return {int(at, 16): words for at, words in LINE.findall(text)}


def decoded(path, addresses):
    binary = binary_at(path)
    with closing(Sources(binary, [], None, False)) as sources:
        text = Text(binary, sources)
        extents = sorted(set(text.extents_at(sorted(addresses)).values()))
        found = [each for extent in extents for each in text.decode(extent)]
        return found, text.reference_names(found)


@pytest.mark.parametrize("target", TARGETS)
def test_agrees_with_llvm_objdump(tmp_path, target):
    path = library(tmp_path, target)
    start, size = re.search(r"(\w+) (\w+) T work", run("llvm-nm", "-S", path)).groups()
    start = int(start, 16) & ~1
    span = f"--start-address={start}", f"--stop-address={start + int(size, 16)}"
    expected = dumped("llvm-objdump", path, *span)
    found, names = decoded(path, [start])
    assert [it.address for it in found] == list(expected)
    for it in found:
        mnemonic, *_ = expected[it.address].split()
        assert it.mnemonic.removesuffix(".w")[:3] == mnemonic.removesuffix(".w")[:3] or (
            it.mnemonic == ".word" and "word" in expected[it.address]
        )
        if jump := re.search(r"0x(\w+) <[^>]*>(?: +@ imm.*)?$", expected[it.address]):
            assert int(jump[1], 16) in (it.target, it.datum) or mnemonic == "adrp"
    assert {"inside", "outside@plt"} <= {names.get(it.target) for it in found}

    run("llvm-strip", path)
    assert decoded(path, [min(expected)])[0] == found


def test_calls_through_the_got_and_variables_are_named(tmp_path):
    path = library(tmp_path, TARGETS[0], "-fno-plt")
    found, names = decoded(path, dumped("llvm-objdump", path, "--disassemble-symbols=work"))
    assert {names.get(it.datum) for it in found} == {None, "outside@got", "count"}


def test_a_stripped_function_has_the_bounds_of_its_symbol(tmp_path):
    path = library(tmp_path, TARGETS[0])
    inside = list(dumped("llvm-objdump", path, "--disassemble-symbols=inside"))[1:2]
    before = decoded(path, inside)[0]
    run("strip", path)
    assert decoded(path, inside)[0] == before and before[-1].mnemonic == "retq"


def test_an_instruction_that_capstone_lacks_does_not_garble_the_next():
    # vaddph 0x40(%rax,%rbx,2),%zmm1,%zmm2; vcmpph $1,%zmm1,%zmm2,%k1; tilerelease; ret
    codes = ["62f5744858545801", "62f36c48c2c901", "c4e27849c0", "c3"]
    found = list(decode(bytes.fromhex("".join(codes)), 0, "x86-64"))
    assert [it.code.hex() for it in found] == codes
    assert [it.mnemonic for it in found] == [UNKNOWN] * 3 + ["retq"]


@pytest.mark.slow
def test_all_of_libc_agrees_with_objdump():
    path = run("cc", "-print-file-name=libc.so.6").strip()
    if "X86-64" not in run("readelf", "-h", path):
        pytest.skip("objdump's output is read as that for x86-64")
    expected = dumped("objdump", path, "--section=.text")
    found, _ = decoded(path, list(expected)[::8])
    assert len(found) > 0.8 * len(expected)
    # objdump joins fwait to what follows, and the signal trampoline's entry starts a byte early.
    assert len([it for it in found if it.address not in expected]) < 50
    for it in found:
        jump = re.match(r"(?:call|j\w+) +([0-9a-f]+) ", expected.get(it.address, ""))
        assert not jump or it.target == int(jump[1], 16)
