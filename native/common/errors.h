/* The records of crashes and heap errors in a segment's log. The names are part of the recording's
 * format. */
#pragma once

#include "segment.h"

#define ERROR_KINDS(X)                    \
    X(CRASH, "crash")                     \
    X(DOUBLE_FREE, "double-free")         \
    X(INVALID_FREE, "invalid-free")       \
    X(MISMATCHED_FREE, "mismatched-free") \
    X(OVERFLOW, "overflow")               \
    X(UNDERFLOW, "underflow")             \
    X(USE_AFTER_FREE, "use-after-free")

/* What the address is. The last four come with a block. */
#define ERROR_PLACES(X)                                          \
    X(NONE, "") /* there is no address */                        \
    X(UNKNOWN, "unknown")                                        \
    X(NULL, "null")                                              \
    X(UNMAPPED, "unmapped")                                      \
    X(PROTECTED, "protected") /* mapped, but not for that use */ \
    X(PAST_FILE, "past-file") /* mapped beyond the file's end */ \
    X(STACK_END, "stack-end")                                    \
    X(STACK, "stack")                                            \
    X(STATIC, "static") /* a loaded file's code or data */       \
    X(IN_BLOCK, "in-block")                                      \
    X(AFTER_BLOCK, "after-block")                                \
    X(BEFORE_BLOCK, "before-block")                              \
    X(FREED_BLOCK, "freed-block")

#define ERROR_ACCESSES(X) \
    X(NONE, "")           \
    X(READ, "read")       \
    X(WRITE, "write")     \
    X(EXECUTE, "execute")

/* Only with the first is the stack that of the mistake itself. */
#define ERROR_MOMENTS(X)                                           \
    X(AT_ONCE, "at-once")                                          \
    X(AT_FREE, "at-free")   /* of that block */                    \
    X(AT_REUSE, "at-reuse") /* as the block left the quarantine */ \
    X(AT_SCAN, "at-scan")

/* clang-format off */
enum error_kind {
#define X(name, text) ERROR_##name,
    ERROR_KINDS(X)
#undef X
};

enum error_place {
#define X(name, text) PLACE_##name,
    ERROR_PLACES(X)
#undef X
};

enum error_access {
#define X(name, text) ACCESS_##name,
    ERROR_ACCESSES(X)
#undef X
};

enum error_moment {
#define X(name, text) NOTICED_##name,
    ERROR_MOMENTS(X)
#undef X
};
/* clang-format on */

/* What does not apply, or is not known, is 0. */
struct error_facts {
    uint64_t address;
    uint64_t size;  /* of the block */
    int64_t offset; /* of the address from the block's start */
    uint32_t allocated_site;
    uint32_t freed_site; /* a site that has a stack and no cells */
    int32_t signal;
    int32_t code;      /* the signal's si_code */
    int32_t sender;    /* the pid that sent it, if that was another process */
    uint16_t function; /* one more than the enum hook that was given the address */
    uint8_t kind, place, access, noticed;
    uint8_t spare[6];
};

#define ERROR_TEXT_BYTES 1024

/* A RECORD_ERROR, or one of the RECORD_ERROR_THREADs that follow a crash's. */
struct error_record {
    struct record header;
    uint64_t time_ns;
    struct error_facts facts;
    uint32_t count; /* goes on rising */
    uint32_t cause; /* in a thread's: why there are no other threads' stacks */
    int32_t tid;
    uint16_t end; /* enum stack_end */
    uint16_t depth;
    char thread[16];
    /* Outermost first. After them come two strings: libc's last words, and the mangled type of an
     * uncaught exception. */
    uint64_t frames[];
};

LAID_OUT(error_record, frames, 104);
