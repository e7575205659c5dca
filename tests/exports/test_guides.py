"""Runs each guide's commands in one shell, and looks for the output that it shows."""

import os
import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
from support.lab import FORKTAIL, need

from forktail.cli import forktail as group

ROOT = Path(__file__).parents[2]
TOOLS = {
    "forking-server": ["cc"],
    "crash": ["cc"],
    "growing-service": ["c++"],
    "slow-build": ["make", "g++"],
    "hung-process": ["cc", "ps"],
    "damaged-trace": ["babeltrace2"],
}
MARK = "@@ status"


def steps(guide):
    found = []
    for block in re.findall(r"```console\n(.*?)```", guide.read_text(), re.DOTALL):
        for line in block.splitlines():
            if line.startswith("$ "):
                found.append([line[2:], []])
            elif line.startswith("> "):
                found[-1][0] += "\n" + line[2:]
            else:
                found[-1][1].append(line)
    return found


def shape(line):
    """Without what differs from run to run: figures, their units, ids and the space between."""
    line = re.sub(r"\bid \w{12}|(?<!status )\b\d[\d,.:]*( (ms|s|B|[KM]iB)\b)?", "#", line)
    return re.sub(r"-{3,}|cpu-clock|cycles", "#", " ".join(line.split()))


def check_guide(lab, name, *first_in_path):
    shutil.copytree(ROOT / "examples", lab.folder / "examples")
    written = steps(ROOT / "docs" / "guides" / f"{name}.md")
    script = "exec 2>&1\n" + "".join(f'{command}\necho "{MARK} $?"\n' for command, _ in written)
    path = ":".join(map(str, [*first_in_path, os.path.dirname(FORKTAIL), os.environ["PATH"]]))
    text = lab.run("bash", "-c", script, env={"PATH": path}).stdout
    results = re.findall(rf"(.*?){MARK} (\d+)\n", text, re.DOTALL)
    for (command, shown), (output, status) in zip(written, results, strict=True):
        assert status == "0" and bool(output) == bool(shown), f"{command}\n{output}"
        lines = list(map(shape, output.splitlines()))
        for line in shown:
            pattern = ".*".join(re.escape(part.strip()) for part in shape(line).split("..."))
            assert any(re.fullmatch(pattern, each) for each in lines), f"{line}\nin\n{output}"


@pytest.mark.slow
@pytest.mark.parametrize("name", TOOLS)
def test_a_guide_runs_as_written(root_lab, name):
    need("bash", *TOOLS[name])
    check_guide(root_lab, name)


def test_the_table_of_equivalents_has_only_commands_that_parse():
    found = re.findall(r"`forktail ([^`]+)`", (ROOT / "docs/guides/equivalents.md").read_text())
    assert len(found) > 30
    for line in found:
        line = re.sub(r"\bT\b", "+1s", line.replace("PID", "1").replace("HOST:PORT", "host:1"))
        name, *arguments = shlex.split(line)
        command = group.get_command(click.Context(group), name)
        assert command, line
        command.make_context(name, arguments)
