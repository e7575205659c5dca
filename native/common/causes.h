/* Why something was not recorded. The names are part of the recording's format. */
#pragma once

#define CAUSES(X)                                 \
    X(NONE, "")                                   \
    X(SKIPPED, "skipped")                         \
    X(SANITIZER, "sanitizer")                     \
    X(CANNOT_HOOK, "cannot-hook")                 \
    X(SECCOMP, "seccomp")                         \
    X(FILE_SIZE_LIMIT, "file-size-limit")         \
    X(DESCRIPTOR_LIMIT, "descriptor-limit")       \
    X(MEMORY_LIMIT, "memory-limit")               \
    X(NO_COLLECTOR, "no-collector")               \
    X(AGENT_UNREADABLE, "agent-unreadable")       \
    X(NO_PROC, "no-proc")                         \
    X(CANNOT_STOP_THREADS, "cannot-stop-threads") \
    X(BUSY_IN_ALLOCATOR, "busy-in-allocator")     \
    X(SCAN_TIMEOUT, "scan-timeout")               \
    X(SCAN_FAULT, "scan-fault")                   \
    X(TABLE_FULL, "table-full")                   \
    X(LATE_START, "late-start")                   \
    X(UNKNOWN_INHERITANCE, "unknown-inheritance") \
    X(DEEPBIND, "deepbind")                       \
    X(OTHER_RECORDING, "other-recording")         \
    X(STATIC, "static")                           \
    X(OTHER_ABI, "other-abi")                     \
    X(MUSL, "musl")                               \
    X(PTRACE_DENIED, "ptrace-denied")             \
    X(YAMA, "yama")                               \
    X(DEBUGGER, "debugger")                       \
    X(UNREADABLE_FILTER, "unreadable-filter")     \
    X(SHADOW_STACK, "shadow-stack")               \
    X(NO_SAFE_POINT, "no-safe-point")             \
    X(UNRESPONSIVE, "unresponsive")               \
    X(CANNOT_LOAD, "cannot-load")                 \
    X(SCAN_KILLED, "scan-killed")                 \
    X(GONE, "gone")                               \
    X(NOT_PORTED, "not-ported")                   \
    X(OLD_KERNEL, "old-kernel")                   \
    X(UNSEEN_FORK, "unseen-fork")                 \
    X(NO_SHARED_FILE, "no-shared-file")           \
    X(STRIPPED_MALLOC, "stripped-malloc")         \
    X(MTRACE, "mtrace")                           \
    X(CROWDED_OUT, "crowded-out")                 \
    X(VALGRIND, "valgrind")                       \
    X(IMMOVABLE, "immovable-heap")

enum cause {
#define X(name, text) CAUSE_##name,
    CAUSES(X)
#undef X
};
