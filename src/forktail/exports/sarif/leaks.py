"""Leaks as results."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial

from forktail.analysis.blame import blame_all
from forktail.analysis.leak_groups import by_id
from forktail.exports.job import Job
from forktail.exports.sarif.parts import (
    WIDTH,
    Rule,
    dumps,
    encoded_frame,
    location,
    message,
    program,
)
from forktail.model.heap import LEAK_KINDS
from forktail.model.processes import process_id
from forktail.wording.frames import CHAIN_FRAMES, call_chain
from forktail.wording.leaks import amount_of
from forktail.wording.processes import commands
from forktail.wording.recordings import about

RULES = {
    "lost": Rule(
        "Memory that nothing points to any more",
        "The program allocated this memory and then lost its last pointer to it.",
        "Free it before its last pointer is overwritten or goes out of scope. If it is leaked on "
        "purpose, mark it with FORKTAIL_IGNORE, or add a rule to a file for --suppressions.",
    ),
    "indirect": Rule(
        "Memory that only lost memory points to",
        "The only pointers to this memory are in other memory that is lost.",
        "Fix the leak/lost alerts first. Free this memory together with the block that holds it.",
    ),
    "possible": Rule(
        "Memory that is pointed to only by its middle",
        "The only pointers to this memory lead into its middle, or are tagged or unaligned.",
        "If the program cannot get back to the block's start, free it earlier. If it can, add a "
        "rule to a file for --suppressions.",
    ),
    "reachable": Rule(
        "Memory that was still in use at the end",
        "The program still had a pointer to this memory when it was scanned.",
        "This matters only if the amount keeps growing, which forktail heap --growth shows.",
    ),
    "unfreed": Rule(
        "Memory that was not freed, in a process that could not be scanned",
        "This memory was not freed. Without a scan, it is unknown whether it was still in use.",
        "Run forktail leaks on the recording, to see why there was no scan and how to get one.",
    ),
    "unchecked": Rule(
        "Something could not be checked for leaks",
        "Part of the program was not checked, so it may have leaks that are not reported.",
        "Follow the remedy in the alert's message, or leave the process out with --skip.",
    ),
}


def _description(
    job: Job,
    step: Callable[[int], bytes],
    kind: int,
    size: int,
    blocks: int,
    indexes: tuple[int, ...],
    blamed: tuple[int, ...],
) -> bytes:
    """A result that is left open, for its stack and its id. `blamed` is from that frame out."""
    name, processes = LEAK_KINDS[kind], list(map(process_id, indexes))
    frames = tuple(map(job.recording.stack_table.frame, blamed))
    amount = amount_of({name: size}, blocks, about(job.recording))[0]
    text = f"{amount}, from {call_chain(frames)}, by {commands(job.recording, processes, WIDTH)}"
    place = location(frames[0]) if frames else {}
    result = {
        "ruleId": f"leak/{name}",
        "level": "error" if name in job.check.kinds else "note",
        "message": message(text),
        "locations": [place] if "physicalLocation" in place else program(job, processes[0]),
        "properties": {"bytes": size, "blocks": blocks, "processes": processes},
    }
    steps = b"".join(map(step, reversed(blamed)))[1:]
    flows = b',"codeFlows":[{"threadFlows":[{"locations":[%b]}]}]' % steps if steps else b""
    return dumps(result)[:-1] + flows


def results(job: Job) -> Iterator[bytes]:
    groups, table = by_id(job.check.rows), job.recording.stack_table
    leaks = groups.rows.take(groups.first_rows)
    culprits = blame_all(table, leaks.stack)[0]
    blamed = table.tree.heads(culprits, CHAIN_FRAMES)
    kinds = job.watch(leaks.kind, "Writing leaks")
    facts = kinds, groups.bytes, groups.blocks(), groups.processes(), blamed

    @cache
    def step(number: int) -> bytes:
        return encoded_frame(frame) if (frame := table.frame(number)).file and frame.line else b""

    descriptions = map(lru_cache(1 << 14)(partial(_description, job, step)), *facts)
    stacks = table.spelled(table.shown(leaks.stack), table.by_frame(encoded_frame))
    pattern = b'%b,"stacks":[{"frames":[%b]}],"partialFingerprints":{"forktailLeakId/v1":"%b"}}'
    for description, stack, id in zip(descriptions, stacks, leaks.ids(), strict=True):
        yield pattern % (description, memoryview(stack)[1:], id.encode())
