"""forktail completion"""

from __future__ import annotations

import re
import sys

import click

from forktail.cli.output import write

_PATHS = re.compile(r"\b(REC|TRACE|BINARY|COMMAND|DIR|FILE|PATH)\b")


def offer_paths(command: click.Command) -> None:
    """While a shell asks: whatever the help calls a file or a folder is completed as one."""
    for parameter in command.params:
        is_text = parameter.type in (click.STRING, click.UNPROCESSED)
        if is_text and _PATHS.search(parameter.metavar or ""):
            parameter.type = click.Path(readable=False)


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> int:
    """Print the script that lets a shell complete commands and options.

    \b
    forktail completion bash > ~/.local/share/bash-completion/completions/forktail
    forktail completion zsh > "${fpath[1]}/_forktail"
    forktail completion fish > ~/.config/fish/completions/forktail.fish
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    script = completer(context.find_root().command, {}, "forktail", "_FORKTAIL_COMPLETE").source()
    write(sys.stdout, [script.rstrip(), "\n"])
    return 0
