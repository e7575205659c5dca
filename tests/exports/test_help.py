import os
import re
import sys

import click
import pytest
from support.lab import FORKTAIL, need

from forktail.cli import forktail as group

CONTEXT = click.Context(group)


@pytest.mark.parametrize("name", group.list_commands(CONTEXT))
def test_each_command_has_an_example_with_options_that_exist(name):
    command = group.get_command(CONTEXT, name)
    examples = re.findall(rf"(?m)(?:^ *|\$\()forktail {name}\b(.*?)(?: -- |[|)]|$)", command.help)
    assert examples
    known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    assert set(re.findall(r" (--?[a-zA-Z][\w-]*)", " ".join(examples))) <= known


def test_help_loads_no_heavy_library(lab):
    done = lab.run(sys.executable, "-X", "importtime", FORKTAIL, "--help")
    loaded = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert "click" in loaded
    assert not loaded & {"duckdb", "numpy", "zstandard", "textual", "rich", "forktail.recording"}
    assert not [name for name in loaded if name.startswith("forktail.analysis.views")]


def test_numpy_starts_no_threads_to_spin(lab):
    lab.forktail("record", "-q", "--heap", "-o", "run", "true")
    script = (
        "import os, sys, forktail.cli\n"
        "threads = lambda: len(os.listdir('/proc/self/task'))\n"
        "os._exit = lambda status: print(status, 'numpy' in sys.modules, threads())\n"
        "forktail.cli.main()"
    )
    done = lab.run(sys.executable, "-c", script, "html", "-o", "page.html", "run")
    assert done.stdout == "0 True 1\n", done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("ex", "export"),
        ("export --format sp", "speedscope"),
        ("diff --fail-ov", "--fail-over"),
        ("leaks ''", "compopt -o default"),
    ],
)
def test_bash_completes(lab, words, offered):
    need("bash")
    script = f"""
        eval "$(forktail completion bash)"
        compopt() {{ echo compopt "$@"; }}
        COMP_WORDS=(forktail {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        $(complete -p forktail | sed 's/.*-F //'); echo "${{COMPREPLY[@]}}" """
    path = f"{os.path.dirname(FORKTAIL)}:{os.environ['PATH']}"
    assert lab.run("bash", "-c", script, env={"PATH": path}).stdout.strip() == offered
