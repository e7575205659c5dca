"""forktail cflags"""

from __future__ import annotations

import os
import sys

import click

from forktail.cli.output import write
from forktail.installation import native_file


@click.command("cflags")
@click.option("--dir", "bare", is_flag=True, help="Print only the folder, for CMake or pkg-config.")
def command(bare: bool) -> int:
    """Print the compiler flag that finds forktail.h.

    \b
    cc $(forktail cflags) app.c
    cmake -Dforktail_DIR="$(forktail cflags --dir)" ..
    PKG_CONFIG_PATH="$(forktail cflags --dir)" pkg-config --cflags forktail
    """
    folder = os.path.dirname(os.path.abspath(native_file("include/forktail.h")))
    write(sys.stdout, [folder if bare else f"-I{folder}", "\n"])
    return 0
