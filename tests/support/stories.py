"""The mistakes of errors/stories.c and errors/misuse.cpp."""

import functools
import os

from support.lab import PROGRAMS, Lab

SECRET = "Zq8vLm3Tx9Kd"
TOLD = ("null:3", "twice:2", "check", "crowd", "recurse", "leak")


def stories(build, *flags):
    return build("errors/stories.c", f'-DSECRET="{SECRET}"', *flags)


def misuse(build, *flags):
    return build("errors/misuse.cpp", *flags)


def line(comment, source="stories.c"):
    lines = (PROGRAMS / "errors" / source).read_text().splitlines()
    (number,) = (n for n, text in enumerate(lines, 1) if f"/* {comment} */" in text)
    return number


def own(stack):
    """The function and the line of its innermost frame in one of these programs."""
    frame = next(each for each in stack if "/programs/errors/" in (each.file or ""))
    return frame.function, frame.line


@functools.cache
def told(workshop, build):
    """One recording of TOLD, which tests share and must not change."""
    (folder := workshop / "stories").mkdir()
    run = Lab(folder, [], os.environ["XDG_CACHE_HOME"]).record(stories(build), *TOLD)
    assert run.status == 0, run.stderr
    return run
