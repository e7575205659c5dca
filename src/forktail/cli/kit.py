"""forktail kit"""

from __future__ import annotations

import os
import shlex
import shutil
import sys

import click

from forktail import kit
from forktail.cli.output import complain, write
from forktail.errors import InputError
from forktail.installation import AGENT, COLLECTOR
from forktail.kit.compilers import Compiler
from forktail.kit.targets import parse_target


def _words(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str]:
    try:
        return shlex.split(text or "")
    except ValueError as error:
        raise click.BadParameter(f"{text!r}: {str(error).lower()}") from None


def _copy(source: str, folder: str) -> None:
    """By a rename, as a program may be running from the file that it replaces."""
    path = os.path.join(folder, os.path.basename(source))
    shutil.copy(source, draft := f"{path}.{os.getpid()}")
    os.replace(draft, path)


@click.command("kit")
@click.option("--target", metavar="TARGET", help="The device; --cc implies it.")
@click.option("-o", "--output", metavar="DIR", help="By default forktail-kit-TARGET.")
@click.option("--cc", metavar="COMMAND", callback=_words, help="A cross compiler, in place of zig.")
@click.option("--cflags", metavar="FLAGS", callback=_words, help="More flags for the compiler.")
@click.option(
    "--agent-only", is_flag=True, help="Only cache the agent, for such programs on this machine."
)
@click.option("--list", "listing", is_flag=True, help="List the targets that are built.")
def command(
    target: str | None,
    output: str | None,
    cc: list[str],
    cflags: list[str],
    agent_only: bool,
    listing: bool,
) -> int:
    """Build the two files that a device needs: a static forktail-collect, and the agent.

    TARGET is ARCH-LIBC, or a compiler's triple. ARCH is x86_64, aarch64, i386, armv5 (soft float)
    or armv7 (hard float). LIBC is gnu (glibc 2.17 or later) or musl. Without --cc it takes zig:
    pip install ziglang.

    \b
    forktail kit --target armv7-gnu -o kit
    forktail kit --cc arm-linux-gnueabi-gcc -o kit
    forktail kit --target i386-gnu --agent-only
    """
    if listing:
        write(sys.stdout, [f"{name}\t{path}\n" for name, path in sorted(kit.built().items())])
        return 0
    if target is None and not cc:
        raise click.UsageError("give --target, or --cc")
    name = str(Compiler(cc, cflags).target if target is None else parse_target(target))
    if output is not None and os.path.exists(output) and not os.path.isdir(output):
        raise InputError(f"{output} is not a folder; give another -o")
    folder = kit.build(name, cc=cc, cflags=cflags, agent_only=agent_only, on_compile=complain)
    if output is not None or not agent_only:
        output = output or f"forktail-kit-{name}"
        try:
            os.makedirs(output, exist_ok=True)
            for file in (AGENT,) if agent_only else (AGENT, COLLECTOR):
                _copy(os.path.join(folder, file), output)
        except OSError as error:
            raise InputError(
                f"cannot write to {output}: {error.strerror}; give another -o"
            ) from None
    write(sys.stdout, [output or folder, "\n"])
    return 0
