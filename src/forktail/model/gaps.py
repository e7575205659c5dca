"""What could not be recorded, why, and what to do about it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Subject = Literal["heap", "leak-scan", "cpu", "events", "symbols", "processes", "errors", "holders"]


HARM = frozenset({"call-cut", "timeout-restarted", "privilege-lost"})
"""Codes that tell of what recording did to the program, and not of what it missed."""


@dataclass(frozen=True, slots=True)
class Gap:
    process: str | None
    what: Subject
    code: str
    count: int | None
    reason: str
    remedy: str

    @property
    def may_hide_leaks(self) -> bool:
        """Whether a leak gate must refuse to pass.

        The lack of perf events is the rule in containers, and hides only processes started by
        programs that are gaps themselves, or that get one for it. So does their lack on one CPU.
        """
        is_harmless = self.code in {"no-perf", "new-cpu", *HARM}
        return self.what in ("heap", "leak-scan", "processes") and not is_harmless

    @property
    def may_hide_errors(self) -> bool:
        """A crash that lacks a stack is still known, and a scan is not needed for a bad free."""
        if self.what == "errors":
            return self.code not in ("no-crash-stack", "no-other-threads")
        return self.may_hide_leaks and self.what != "leak-scan"

    @property
    def concerns_cpu(self) -> bool:
        return self.what not in ("heap", "leak-scan", "events", "errors") or self.code in (
            "damaged",
            "unwritten",
            "spool-full",
        )


_SKIP = "or leave the process out with --skip"
_LATER = "use Linux 4.1 or later, built with CONFIG_PERF_EVENTS"
_OTHER_ABI = f"build it for this machine, {_SKIP}"

_EXPLANATIONS: dict[str, tuple[str, str]] = {
    "static": ("it is statically linked", f"link it dynamically, {_SKIP}"),
    "other-abi": ("there is no agent for its architecture", _OTHER_ABI),
    "musl": (
        "it uses musl, whose agent is built apart and cannot be attached",
        "build that with forktail kit, and launch it under forktail",
    ),
    "not-ported": (
        "forktail cannot call into a running process of its architecture",
        "launch it under forktail, and let it end by exit or _exit",
    ),
    "old-kernel": (
        "its threads cannot be stopped safely before Linux 3.4",
        "use a later kernel; for a leak scan, join the threads before exit",
    ),
    "no-shared-file": (
        "this kernel has no memfd, and neither /dev/shm nor /tmp had room for a file",
        "mount a tmpfs with room on either, and let it write there",
    ),
    "setuid": (
        "it is setuid, setgid or has capabilities, which hides it and its descendants",
        f"record a copy without the privilege, {_SKIP}",
    ),
    "no-agent": (
        "the agent did not start in it, or could not reach the collector",
        f"check for a sandbox, a tight ulimit or a launcher that drops LD_PRELOAD, {_SKIP}",
    ),
    "other-recording": (
        "another recording has it",
        f"read that recording, or end it with forktail control REC stop, {_SKIP}",
    ),
    "unconfirmed": (
        "it outlived its parent and ended without a word from the agent",
        f"let it end by exit or _exit, {_SKIP}",
    ),
    "sanitizer": (
        "a sanitizer has replaced its allocator",
        f"record a build without the sanitizer, {_SKIP}",
    ),
    "loader": (
        "it is the dynamic loader, which only listed libraries or ran a program without the agent",
        f"run the program itself, {_SKIP}",
    ),
    "mtrace": (
        "it uses glibc's mtrace, whose log would name the agent as every caller",
        f"record it without libc_malloc_debug and MALLOC_TRACE, {_SKIP}",
    ),
    "crowded-out": (
        "it was refused memory that it might have had without the agent's own",
        "raise ulimit -v and ulimit -d, or use --heap-sample",
    ),
    "immovable-heap": (
        "its blocks cannot be moved: it has a malloc of its own, uses a function of its allocator "
        "that has no hook, or has its libc: calls traced",
        "link it with the C library's malloc, and leave out --trace 'libc:*'",
    ),
    "cannot-hook": (
        "its allocator could not be hooked: a policy forbids it, a function is too short, or it is "
        "inside a 32-bit executable",
        f"allow it to change its code, or link the allocator as a shared library, {_SKIP}",
    ),
    "seccomp": (
        "its seccomp filter forbids, or may forbid, calls that the agent needs",
        f"run it without the filter, {_SKIP}",
    ),
    "unseen-fork": (
        "it was forked without libc, so what it allocated is counted as its parent's",
        "use Linux 4.14 or later, and let the program call madvise",
    ),
    "file-size-limit": ("its file size limit is under 256 KiB", "raise ulimit -f"),
    "descriptor-limit": ("it had no descriptors to spare", "raise ulimit -n"),
    "memory-limit": ("it had no memory to spare for the agent", "raise ulimit -v and ulimit -d"),
    "no-collector": (
        "it could not reach the collector, which was stopped, too busy or out of its sight",
        "record again; in a new network namespace, keep /tmp visible",
    ),
    "collector-full": (
        "the collector had no descriptor or mapping to spare for it",
        "raise ulimit -n, ulimit -v or vm.max_map_count",
    ),
    "unconfirmed:lost": (
        "nothing was heard of its heap, and the collector had fallen behind",
        "record again, and do not stop the collector",
    ),
    "agent-unreadable": (
        "the agent's file was out of its reach, as after chroot",
        f"make /tmp/forktail-agent-* visible to it, {_SKIP}",
    ),
    "table-full": (
        "the agent's tables were full, so some allocations were not recorded",
        "raise ulimit -v and ulimit -f, or record a shorter run",
    ),
    "late-entry": (
        "the agent could enter it only once it was running, so earlier allocations were not "
        "recorded",
        "launch it under forktail",
    ),
    "yama": (
        "Yama lets this user trace only its own descendants, or nobody",
        "run forktail with sudo, or set kernel.yama.ptrace_scope to 0",
    ),
    "debugger": ("a debugger or a tracer has it", "detach that first"),
    "unreadable-filter": (
        "it has a seccomp filter that this user may not read, and that might kill it",
        "run forktail with sudo, outside the sandbox",
    ),
    "shadow-stack": (
        "it runs with a shadow stack, which forbids calls from outside",
        "launch it under forktail, or without the shadow stack",
    ),
    "no-safe-point": (
        "none of its threads came to a point where it could safely load the agent",
        "attach again, or launch it under forktail",
    ),
    "unresponsive": (
        "one of its threads did not stop or answer in time, as when it is frozen or waits for a "
        "disk",
        "try again",
    ),
    "cannot-load": ("its loader could not load the agent", "launch it under forktail"),
    "sampled": (
        "a sampled heap cannot be scanned, so the blocks that were left are unfreed",
        "find what grows with forktail heap --growth, or record without --heap-sample",
    ),
    "scan-killed": (
        "its scan was cut short, by a second signal or for want of memory",
        "scan again",
    ),
    "late-start": (
        "--only matched a name that it took later, so earlier allocations were not recorded",
        "select it by its executable",
    ),
    "deepbind": (
        "a library from RTLD_DEEPBIND or dlmopen has an allocator apart, which was not recorded",
        "load the library with a plain dlopen",
    ),
    "no-proc": ("it could not read /proc, as after chroot", "mount /proc where it runs"),
    "cannot-stop-threads": (
        "its other threads could not be stopped (ptrace is denied, or a debugger has them)",
        "run forktail doctor, or join the threads before exit",
    ),
    "busy-in-allocator": (
        "it ended in the middle of a realloc",
        "do not exit from a signal handler that may interrupt the allocator",
    ),
    "scan-timeout": ("the scan ran out of time", "record again on a less busy machine"),
    "scan-fault": ("its memory changed during the scan", "record again"),
    "killed": (
        "a signal ended it before it could be scanned",
        "end it with SIGTERM, which leaves time for a scan, or scan it first with forktail control",
    ),
    "killed:unseen": (
        "a signal ended it before it could be scanned",
        "leave that signal unblocked and set its handler through libc, or end it by exit or _exit",
    ),
    "killed:old": (
        "a signal ended it before it could be scanned",
        "record again, since forktail now scans at every signal but SIGKILL",
    ),
    "crashed": (
        "it crashed, so what it would have leaked later is unknown",
        "forktail errors shows where; if it is meant to crash, suppress that",
    ),
    "no-crash-stack": (
        "the agent did not get the signal, which was blocked or had a handler set without libc",
        "open a core dump of it in a debugger",
    ),
    "no-crash-stack:no-agent": ("the agent was not loaded into it", "record again with --heap"),
    "no-crash-stack:skipped": (
        "it was left out",
        "record again without leaving it out by --only, --skip or --no-follow-exec",
    ),
    "no-heap": (
        "the heap was not recorded, so heap errors were not looked for",
        "record again with --heap, or with --memcheck",
    ),
    "earlier-release": (
        "the release that made the recording did not look for heap errors",
        "record again",
    ),
    "sampled:errors": (
        "the heap was only sampled, so heap errors may have gone unseen",
        "record again without --heap-sample",
    ),
    "nothing-selected": (
        "no process was selected, so heap errors were not looked for",
        "record with a wider --only, or no --skip",
    ),
    "no-memcheck:later": (
        "only the earlier recording was made with --memcheck",
        "record both with it",
    ),
    "errors-dropped": (
        "it made more different mistakes than there was room for",
        "fix those that are shown, and record again",
    ),
    "still-running": (
        "it was still running when recording ended, and was out of reach",
        "let it exit, with a longer --duration or --wait-timeout",
    ),
    "still-running:chunk": (
        "it runs on into the next chunk",
        "open the whole folder, or have a scan made with forktail control DIR scan",
    ),
    "chunks-missing": (
        "chunks are missing between the first and the last",
        "put them back, or open those on either side one by one",
    ),
    "earlier-runs": (
        "the folder also has chunks from earlier runs of record, which are left out",
        "open them one by one, or move one run's chunks to a folder of their own",
    ),
    "not-scanned": (
        "it ended without passing through libc, as Go programs do, or was killed",
        "let it end by exit or _exit",
    ),
    "no-perf": (
        "perf events are denied, so processes that the agent never entered may be missing",
        "run forktail doctor",
    ),
    "polled": (
        "perf events are denied, so threads were sampled by ptrace, and short processes are missed",
        "run forktail doctor",
    ),
    "no-perf:old": (
        "this kernel has no usable perf events, so processes that the agent never entered may be "
        "missing",
        _LATER,
    ),
    "polled:old": (
        "this kernel has no usable perf events, so threads were sampled by ptrace, and short "
        "processes are missed",
        _LATER,
    ),
    "samples-lost": (
        "the collector fell behind, and samples were lost",
        "lower -F, or raise --sample-buffer (and ulimit -l, unless root)",
    ),
    "throttled": ("the kernel paused sampling, which it found too costly", "lower -F"),
    "privileged": (
        "an exec of a setuid or unreadable file hides it and its descendants from sampling",
        "record as root with --cgroup, or attach to it with -p as root",
    ),
    "too-many-threads": (
        "there were too few descriptors to sample all of its threads",
        "raise ulimit -n, or record its cgroup with --cgroup",
    ),
    "cgroup-members": (
        "the cgroup could not be watched as a whole, so processes that joined it later are missing",
        "run forktail with sudo, and name a group of the unified hierarchy",
    ),
    "threads-missed": (
        "threads came and went faster than they could be attached to, so some may be missing",
        "attach again, or launch it under forktail",
    ),
    "perf-denied": ("this user may not sample it", "run forktail with sudo"),
    "ptrace-denied": (
        "its threads could not be looked at (ptrace is denied, or a debugger has them)",
        "run forktail doctor",
    ),
    "python-denied": (
        "its memory may not be read, so its samples lack their Python frames",
        "run forktail with sudo, or launch the program under it",
    ),
    "ignored-signals": (
        "it is sent signals that it ignores, and during a sample one of those could break off "
        "another thread's call, so its main thread and threads with children were left unsampled",
        "allow perf events; forktail doctor says how",
    ),
    "leak-sanitizer": (
        "its LeakSanitizer would fail if a sample by ptrace came at its exit, so none was taken",
        "allow perf events, or record a build without the sanitizer",
    ),
    "stripped-malloc": (
        "it has its own malloc and is stripped, so some of that allocator's calls may be unseen, "
        "and a pointer anywhere in its heap hides a leak",
        f"record a build that has its symbol table, {_SKIP}",
    ),
    "call-cut": (
        "forktail stopped a thread in a system call that it could not finish, so that call may "
        "have returned short",
        "check the program's output; perf events, and --heap-sample, need no stop while it runs",
    ),
    "timeout-restarted": (
        "forktail stopped a thread that was waiting on a socket with a timeout, which began again",
        "scan less often than that timeout, or launch it under forktail and let it exit",
    ),
    "privilege-lost": (
        "it made an exec of a setuid or setgid program during a sample, and ran without the "
        "privilege",
        "run it again, and allow perf events or leave --cpu out",
    ),
    "no-kernel-names": (
        "the kernel's symbols are hidden, or are those of another boot",
        "read the recording once as root, before the machine restarts",
    ),
    "no-jit-names": (
        "generated code has no names, for want of a usable jitdump or /tmp/perf-PID.map",
        "run node with --perf-prof or --perf-basic-prof, or java with -XX:+DumpPerfMapAtExit",
    ),
    "dropped": (
        "it wrote events faster than the collector took them, or had no memory for them",
        "raise --trace-buffer, or leave busy tracepoints out",
    ),
    "probes-dropped": (
        "the kernel's buffers for probes were full, and events were dropped",
        "leave busy probes out",
    ),
    "no-probes": ("this kernel has no usable perf events, so probes were not recorded", _LATER),
    "probes-may-stop": (
        "this kernel may stop a USDT probe in a descendant once a thread or child of it exits",
        "use Linux 6.12 or later, or record the tree's cgroup with --cgroup",
    ),
    "probes-refused": (
        "probes could not be put on some threads that started during the attach",
        "raise ulimit -n, and attach again",
    ),
    "probe-fields-cut": (
        "strings or arrays of the kernel's tracepoints were cut at 1,024 bytes",
        "take those fields as incomplete",
    ),
    "usdt-strings-cut": (
        "strings of USDT probes were too long, and end in [...]",
        "take those fields as incomplete",
    ),
    "usdt-strings-blank": (
        "strings of USDT probes were recorded as empty, but may have been unreadable",
        "give --usdt-string only arguments that point to text",
    ),
    "probe-fields-missing": (
        "some probes' arguments were left out: the kernel cannot fetch one that is in a "
        "floating-point register or is addressed by a symbol or an index, and 32 are kept",
        "build with -DSTAP_SDT_ARG_CONSTRAINT=nr; forktail events --list shows those that are kept",
    ),
    "new-cpu": (
        "a CPU came online, and perf events did not see what ran on it",
        "record again, now that it is online",
    ),
    "fields-cut": (
        "strings or arrays were too long and were cut, and their events marked",
        "record less of them",
    ),
    "unmatched": (
        "a glob matched no tracepoint that was reached",
        "forktail events --list shows those of a binary",
    ),
    "filter-field": (
        "a filter names a field that none of its tracepoints has, so it left out all their events",
        "forktail events --list shows the fields in a binary",
    ),
    "filter-unfit": (
        "none of a filter's tracepoints has all its fields with types that fit, so it left out all "
        "their events",
        "compare strings with strings and numbers with numbers, and index arrays",
    ),
    "filter-unused": (
        "a filter's glob matched no tracepoint that was reached and switched on",
        "forktail events --list shows those of a binary",
    ),
    "lttng": (
        "its LTTng-UST tracepoints were not recorded",
        "launch it with forktail record, and use LTTng-UST 2.13 to 2.16",
    ),
    "lttng-version": (
        "a provider was built with a version of LTTng-UST that forktail does not know",
        "build it with LTTng-UST 2.13 to 2.16",
    ),
    "lttng-field": (
        "LTTng-UST events were not recorded, since their fields cannot be described",
        "use LTTng's own macros, with at most 64 fields and 4,096 short labels",
    ),
    "lttng-refused": (
        "LTTng-UST refused a probe, as it does if two providers give an event different arguments",
        "load only one version of the provider",
    ),
    "lttng-late": (
        "LTTng-UST events were enabled after a process had loaded them, and it did not record them",
        "name them in --trace, and use control disable until they are needed",
    ),
    "too-many-tracepoints": (
        "some call sites were not recorded, for want of room",
        "use fewer than 16,384 kinds of event, and raise ulimit -v and ulimit -f",
    ),
    "garbled": ("it wrote over its own events", "look for a wild pointer in it"),
    "retimed": (
        "over 256 threads wrote events at the same moment, and some got a later time",
        "leave busy tracepoints out",
    ),
    "unseen-children": (
        "it started a process that could not be recorded, and may be missing from the tree",
        "allow perf events to see which; forktail doctor says how",
    ),
    "unseen-children:unknown": (
        "it started a process in a way that forktail does not know, and that one was not recorded",
        "start it through libc, or leave LD_PRELOAD and FORKTAIL_AGENT in its environment",
    ),
    "unmatched-selector": (
        "a selector chose no process whose heap could be checked",
        "forktail tree shows their names; correct the selector, or leave it out",
    ),
    "valgrind": (
        "it runs under valgrind, which takes the place of its allocator",
        f"run it without valgrind, {_SKIP}",
    ),
    "emulator": (
        "it is an emulator, and the heap of the program that it runs is out of sight",
        f"record that program on a machine of its own architecture, {_SKIP}",
    ),
    "notices-lost": (
        "the collector fell behind, so processes or their statuses may be missing",
        "record again, and do not stop the collector",
    ),
    "cut-short": (
        "the recording has no end: it is still being made, the collector was killed or lost its "
        "relay, or the disk was full",
        "wait for it; run forktail resume if its sender kept the rest; or record again, and "
        "without --background if the command was a container's pid 1",
    ),
    "unwritten": ("some events could not be written", "free disk space and record again"),
    "spool-full": (
        "the relay was away or too slow, and the sender's spool was full",
        "raise --spool, give the sender's -o a disk with room, or record less",
    ),
    "damaged": ("part of the recording is damaged", "record again, or copy the folder again"),
    "missing": ("a binary was not found", "give its folder with --debug-dir or --sysroot"),
    "mismatch": (
        "a binary has been rebuilt since",
        "give a folder that has the recorded build with --debug-dir",
    ),
    "stripped": (
        "a binary is stripped, and its debug file was not found",
        "give that file's folder with --debug-dir",
    ),
    "no-build-id": (
        "a binary on another machine has no build id, so no file here can stand for it",
        "link it with -Wl,--build-id, and record again",
    ),
    "no-lines": (
        "a binary's debug information could not be read, so its frames have no lines",
        "read the recording again, or give a sound debug file with --debug-dir",
    ),
    "no-split-dwarf": (
        "the .dwo or .dwp files of a binary were not found, so its inlined frames are missing",
        "put them beside the binary, or give their folder with --debug-dir",
    ),
    "no-shared-dwarf": (
        "the file that dwz made for several binaries was not found, so inlined frames are missing",
        "install the whole debug package, give that file's folder with --debug-dir, or try "
        "--debuginfod",
    ),
    "not-fetched": (
        "no debuginfod server gave a binary's debug file",
        "check DEBUGINFOD_URLS, raise DEBUGINFOD_TIMEOUT, or give the file with --debug-dir",
    ),
    "unreadable": ("a binary could not be read", "give a readable copy with --debug-dir"),
    "unknown-version": (
        "stacks lack their Python frames, since forktail does not know this version of Python",
        "use CPython 3.10 to 3.15, or for a later one upgrade forktail",
    ),
    "unknown-build": (
        "stacks lack their Python frames, since this Python is built in an unusual way",
        "use a release of CPython that was built with the usual options",
    ),
    "too-many-sites": (
        "some stacks lack their Python frames, since a process had too many different ones",
        "record a shorter run, or add --heap-sample",
    ),
}


def explain(
    process: str | None, what: Subject, code: str, count: int | None = None, detail: str = ""
) -> Gap:
    """After a colon, `code` may give a variant's name, or the target whose agent would fit."""
    variant = _EXPLANATIONS.get(code)
    code, _, target = code.partition(":")
    reason, remedy = variant or _EXPLANATIONS.get(code, (code, "upgrade forktail"))
    if target and not variant:
        reason = f"there is no {target} agent"
        remedy = f"run forktail kit --target {target} --agent-only, {_SKIP}"
    if code == "spool-full" and count:
        unit = {"cpu": "sample", "events": "tracepoint event"}.get(what, "record")
        detail = f"{count:,} {unit}{'s' * (count != 1)} left out"
    if what == "events" and remedy.endswith("--skip"):  # which chooses only heaps
        remedy = remedy.rpartition(", or ")[0] or remedy
    return Gap(process, what, code, count, f"{reason}: {detail}" if detail else reason, remedy)


def explain_by(process: str, code: str, cause: str) -> Gap:
    """A gap in the errors, whose reason and remedy are those of the code `cause`."""
    it = explain(process, "errors", cause)
    remedy = it.remedy if code == "no-memcheck" else it.remedy.removesuffix(f", {_SKIP}")
    return Gap(process, "errors", code, None, it.reason, remedy)
