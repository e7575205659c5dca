"""Turns a program's choices into source text."""

from __future__ import annotations

from .invent import Program

ALLOCATION, MISTAKE = "/* allocation */", "/* mistake */"

_FRAME = """\
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct record {{ long long value, others[2]; }};
typedef {element} element;
#define AT(block, index) (block)[index]{field}
#define APART __attribute__((noinline))

/* Not constants, so that the compiler sees no mistake. */
long count = {count}, blocks = {blocks}, victim = {victim}, beyond = {beyond}, place = {place};
long long sum;
int zeros;
element other[{count} + 64], *all[{blocks}];

static APART void churn(int turns) {{
    static void *held[64];
    for (int i = 0; i < turns; i++) {{
        free(held[i * 7 % 64]);
        held[i * 7 % 64] = memset(malloc(i * 37 % 500 + 8), i, 8);
    }}
}}

static APART element *make(void) {{
    element *block;
    {allocate} {allocation}
    memset(block, 'a', count * sizeof *block);
    ((char *)(block + count))[-1] = 0;
    return block;
}}

static APART void release(element *block) {{
    {release}
}}

static APART void use(element *block) {{
    sum += AT(block, count - 1);
    release(block);
}}

static APART void misuse(element *block) {{
    {misuse}
}}

static void make_all(void) {{
    for (long i = 0; i < blocks; i++)
        all[i] = make();
}}

static void *work(void *unused) {{
    {before_work}
    for (long i = 0; i < blocks; i++)
        (victim < 0 || i == victim ? misuse : use)({next_block});
    return unused;
}}

int main(void) {{
    zeros = open("/dev/zero", O_RDWR);
    if (!freopen("/dev/null", "w", stdout) || !freopen("/dev/null", "w", stderr))
        return 1;
    churn({noise});
    {start}
    printf("%lld\\n", sum);
    return 0;
}}
"""
_ALLOCATORS = {
    "malloc": "block = (element *)malloc(count * sizeof *block);",
    "calloc": "block = (element *)calloc(count, sizeof *block);",
    "realloc": "block = (element *)realloc(malloc(1), count * sizeof *block);",
    "aligned": "if (posix_memalign((void **)&block, 64, count * sizeof *block)) abort();",
    "new": "block = new element;",
    "new[]": "block = new element[count];",
}
_RELEASES = {"new": "delete {};", "new[]": "delete[] {};"}
_STARTS = {
    "main": "work(NULL);",
    "thread": "pthread_t it; pthread_create(&it, NULL, work, NULL); pthread_join(it, NULL);",
    "child": "if (fork()) wait(NULL); else work(NULL);",
    "heir": "make_all(); if (fork()) wait(NULL); else work(NULL);",
}


def _release(it: Program, pointer: str = "block") -> str:
    return _RELEASES.get(it.allocator, "free({});").format(pointer)


def _touch(it: Program, index: str) -> str:
    return f"AT(block, {index}) = 7;" if it.writes else f"sum += AT(block, {index});"


def _copy(it: Program, start: str, elements: str) -> str:
    size = f"({elements}) * sizeof *block"
    if not it.writes:
        return f"memcpy(other, {start}, {size});"
    return f"memset({start}, 0, {size});" if it.seed % 2 else f"memmove({start}, other, {size});"


def _overflow(it: Program) -> list[str]:
    """With `beyond` at 0, these stay in bounds. So do those of an underflow."""
    text = "memset(other, 'b', count + beyond); other[count + beyond - 1] = 0;"
    match it.way:
        case "index":
            return [_touch(it, "count - 1 + beyond")]
        case "loop":
            return ["for (long i = 0; i < count + beyond; i++) " + _touch(it, "i")]
        case "memory":
            return [_copy(it, "block", "count + beyond")]
        case "string" if it.writes:
            return [text, "strcpy(block, other);"]
        case "string":
            return ["block[count - 1] = beyond;", "sum += strlen(block);"]
        case "format":
            return [text, 'sum += sprintf(block, "%c%s", 99, other + 1);']
    return [f"sum += {'read' if it.writes else 'write'}(zeros, block, count + beyond);"]


def _underflow(it: Program) -> list[str]:
    match it.way:
        case "index":
            return [_touch(it, "-beyond")]
        case "loop":
            return ["for (long i = count - 1; i >= -beyond; i--) " + _touch(it, "i")]
    return [_copy(it, "block - beyond", "count")]


def _use(it: Program) -> list[str]:
    match it.way:
        case "loop":
            return ["for (long i = 0; i < count; i++) " + _touch(it, "i")]
        case "memory":
            return [_copy(it, "block", "count")]
        case "string":
            return ['strcpy(block, "b");' if it.writes else "sum += strlen(block);"]
    return [_touch(it, "place")]


def _marked(lines: list[str]) -> list[str]:
    return [*lines[:-1], f"{lines[-1]} {MISTAKE}"]


def _misuse(it: Program, mended: bool) -> list[str]:
    release, pause = "release(block);", f"churn({it.delay});"
    resize = "element *larger = (element *)realloc(block, 2 * count * sizeof *block);"
    match it.kind, it.way:
        case "overflow", _:
            return [*_marked(_overflow(it)), release]
        case "underflow", _:
            return [*_marked(_underflow(it)), release]
        case "use-after-free", "moved":
            update = "block = larger;" if mended else ""
            return [resize, update, pause, *_marked(_use(it)), "free(larger);"]
        case "use-after-free", _:
            use = _marked(_use(it))
            return [*use, release, pause] if mended else [release, pause, *use]
        case "double-free", _:
            again = f"{resize} free(larger);" if it.way == "realloc" else _release(it)
            return ["" if mended else release, pause, *_marked([again])]
        case "invalid-free", _:
            wrong = {"interior": "block + count / 2", "stack": "local", "static": "other"}[it.way]
            choice = f"element local[4], *volatile chosen = {'block' if mended else wrong};"
            return [choice, *_marked([_release(it, "chosen")])]
    wrong = "free(block);" if it.way == "free" else f"{it.way} block;"
    return _marked([_release(it) if mended else wrong])


def write(it: Program, mended: bool) -> str:
    is_made = it.keeps or it.where == "heir"
    return _FRAME.format(
        element=it.element,
        field=".value" if it.element.startswith("struct") else "",
        count=it.count,
        blocks=it.blocks,
        victim=-1 if it.victim is None else it.victim,
        beyond=0 if mended else it.distance,
        place=it.place,
        allocate=_ALLOCATORS[it.allocator],
        allocation=ALLOCATION,
        release=_release(it),
        misuse="\n    ".join(filter(None, _misuse(it, mended))),
        before_work="make_all();" if it.keeps and it.where != "heir" else "",
        next_block="all[i]" if is_made else "make()",
        noise=it.noise,
        start=_STARTS[it.where],
    )
