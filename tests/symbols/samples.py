"""Small programs that print the link-time address of a call, and ways to rearrange their files."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from forktail.symbols import Binary, resolve

MARK_C = """\
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
static int first(struct dl_phdr_info *info, size_t size, void *bias) {
    *(size_t *)bias = info->dlpi_addr;
    return 1;
}
__attribute__((noinline)) void mark(void) {
    size_t bias;
    dl_iterate_phdr(first, &bias);
    printf("%zu\\n", (size_t)__builtin_return_address(0) - 1 - bias);
}
"""

MAIN_C = """\
void mark(void);
volatile int sink;
static inline __attribute__((always_inline)) void inner(void) {
    mark();
    sink = 1;
}
static inline __attribute__((always_inline)) void middle(void) {
    inner();
    sink = 2;
}
__attribute__((noinline)) void outer(void) {
    middle();
    sink = 3;
}
int main(void) {
    outer();
    return 0;
}
"""

LEAKY = MAIN_C.replace(
    "    mark();", "    mark(); void *malloc(__SIZE_TYPE__); sink = !malloc(4321);"
)

NAMESAKES = """\
extern "C" void mark();
volatile int sink;
#define MARKS __attribute__((always_inline)) { mark(); sink = __LINE__; }
#define INLINE __attribute__((always_inline)) inline
typedef struct { int x; } Plain;
namespace shop {
template <class T> struct Box { T item; };
enum class Kind { small };
using Size = unsigned long;
namespace {
struct Reader { static INLINE void run() { mark(); sink = 1; } };
struct Writer {
    static INLINE void run() { mark(); sink = 2; }
    INLINE void run(Size) const { mark(); sink = 3; }
    INLINE void run(const Box<long> &, Kind &&, const Plain *const) { mark(); sink = 4; }
    INLINE void run(void (*)(int), short (&)[3], int Box<int>::*) { mark(); sink = 5; }
};
template <class... T> INLINE void run(T...) { mark(); sink = 6; }
}
}
static INLINE void run(unsigned char) { mark(); sink = 7; }
int main() {
    short three[3];
    shop::Reader::run();
    shop::Writer::run();
    shop::Writer().run(1);
    shop::Writer().run(shop::Box<long>(), shop::Kind::small, nullptr);
    shop::Writer().run(nullptr, three, &shop::Box<int>::item);
    shop::run(1ul, 'c');
    run(1);
    [](int) MARKS(1); [](int) MARKS(2);
}
"""

WITH_LINES = [("inner", 4), ("middle", 8), ("outer", 12)]
NAME_ONLY = [("outer", None)]
UNKNOWN = [(None, None)]


def run(tool, *arguments, cwd=None, stdin=None):
    if shutil.which(tool) is None:
        pytest.skip(f"missing tool: {tool}")
    command = [tool, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def binary_at(path):
    found = re.search(r"Build ID: (\w+)", run("readelf", "--notes", path))
    status = Path(path).stat()
    return Binary(str(path), found[1] if found else "", status.st_size, status.st_mtime_ns)


def symbol_ranges(path, *options):
    rows = map(str.split, run("nm", "-S", "--defined-only", *options, path).splitlines())
    return {
        row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
        for row in rows
        if len(row) == 4 and row[2] in "tTwW"
    }


@dataclass
class Sample:
    path: Path
    binary: Binary
    offset: int
    offsets: list[int]

    def resolve(self, **options):
        return resolve(self.binary, [self.offset], **options)

    def frames(self, **options):
        return self.resolve(**options).frames[self.offset]

    def calls(self, **options):
        return [(frame.function, frame.line) for frame in self.frames(**options)]

    def innermost(self):
        """The name of the function that made each call."""
        frames = resolve(self.binary, self.offsets).frames
        return [frames[offset][0].function for offset in self.offsets]

    def split_debug(self, destination, link=False):
        """Strip the program, keeping its debug information in `destination`."""
        destination.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", "--only-keep-debug", self.path, destination)
        self.objcopy("--strip-all", *([f"--add-gnu-debuglink={destination}"] if link else []))
        return destination

    def objcopy(self, *options):
        run("objcopy", *options, self.path)
        self.binary = binary_at(self.path)


def sample_at(path):
    offsets = [int(each) for each in run(str(path)).split()]
    return Sample(path, binary_at(path), offsets[0], offsets)


def build(folder, *flags, compiler="gcc", source=MAIN_C, name="main.c"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "mark.c").write_text(MARK_C)
    (folder / name).write_text(source)
    options = ["-g", "-O2", "-Wl,--build-id", *flags]
    run(compiler, *options, name, "-xc", "mark.c", "-o", "app", cwd=folder)
    return sample_at(folder / "app")
