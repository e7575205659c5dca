"""Crashes and heap errors as results."""

from __future__ import annotations

from forktail.analysis.error_stacks import Call, to_fix
from forktail.exports.job import Job
from forktail.exports.sarif.parts import WIDTH, Json, Rule, location, message, program, stack_frame
from forktail.model.errors import ProgramError
from forktail.wording import errors as words
from forktail.wording.error_stories import parts
from forktail.wording.frames import CHAIN_FRAMES

_ONE_OWNER = "Give the block one owner, and clear other pointers to it when that frees it."
_BOUNDS = "Compare the index or the length with the size that the block was allocated with."
RULES = {
    "crash": Rule(
        "A process crashed",
        "A signal such as SIGSEGV or SIGABRT ended the process.",
        "Start at the marked line. If the cause is not there, record with --memcheck. If the "
        "process is meant to crash, add a rule to a file for --suppressions.",
    ),
    "double-free": Rule(
        "A block was freed twice", "The program freed a block that was already free.", _ONE_OWNER
    ),
    "invalid-free": Rule(
        "Something that is no block was freed",
        "The program gave the allocator an address that the allocator had not returned.",
        "Free the very pointer that was allocated, and never memory on a stack or in a global.",
    ),
    "mismatched-free": Rule(
        "A block was freed by the wrong function",
        "The function that freed the block is not the partner of the one that allocated it.",
        "Pair malloc with free, new with delete, and new[] with delete[].",
    ),
    "overflow": Rule(
        "An access past the end of a block", "The program read or wrote beyond a block.", _BOUNDS
    ),
    "underflow": Rule(
        "An access before the start of a block", "The program read or wrote below a block.", _BOUNDS
    ),
    "use-after-free": Rule(
        "A block was used after it was freed",
        "The program read or wrote a block that it had freed.",
        _ONE_OWNER,
    ),
    "unchecked": Rule(
        "Something could not be checked for errors",
        "Part of the program was not checked, so it may have errors that are not reported.",
        "Follow the remedy in the alert's message.",
    ),
}


def result(job: Job, error: ProgramError) -> Json:
    frames = to_fix(error)[:CHAIN_FRAMES]
    place = location(frames[0]) if frames else {}
    sentences = [f"{words.description(error)}, {words.who(job.recording, error, WIDTH)}"]
    sentences += filter(None, [words.lateness(error), words.sequel(error)])
    found: Json = {
        "ruleId": f"error/{error.kind}",
        "level": "error",
        "message": message(". ".join(sentences)),
        "locations": [place] if "physicalLocation" in place else program(job, error.process),
        "properties": {"count": error.count, "signal": error.signal, "processes": error.processes},
        "stacks": [
            {
                "message": message(part.title or "Where it happened"),
                "frames": [stack_frame(it.frame) for it in part.steps if isinstance(it, Call)],
            }
            for part in parts(error)
        ],
        "partialFingerprints": {"forktailErrorId/v1": error.id},
    }
    if steps := [stack_frame(each) for each in reversed(frames) if each.file and each.line]:
        found["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    return found
