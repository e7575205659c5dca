/* Turns a thread's registers and stack into location ids. */
#pragma once

#include "spaces.h"

/* How a stack ends. All but the first two mean that it is cut. */
#define ENDINGS(X)                        \
    X(ROOT, "root")                       \
    X(INFERRED, "inferred")               \
    X(NO_UNWIND_INFO, "no-unwind-info")   \
    X(BAD_UNWIND_INFO, "bad-unwind-info") \
    X(BAD_FRAME, "bad-frame")             \
    X(STACK_GONE, "stack-gone")           \
    X(TOO_DEEP, "too-deep")               \
    X(OTHER_ABI, "other-abi")             \
    X(NO_ACCESS, "no-access")

enum ending {
#define X(name, text) ENDING_##name,
    ENDINGS(X)
#undef X
};

struct stack {
    enum ending ending;
    size_t count;
    uint32_t frames[STACK_MAX_FRAMES]; /* innermost first */
};

#define ALL_REGISTERS UINT32_MAX

struct snapshot {
    pid_t tid;
    struct registers registers;
    uint32_t known;    /* a bit for each register */
    const void *stack; /* from the stack pointer up */
    size_t size;
    bool is_still; /* the thread is not running, so its live stack is as good as a copy */
    bool is_other_abi;
    uint64_t at;                   /* the time of a perf sample */
    bool may_wait;                 /* such a sample can be walked again later */
    const struct reading *reading; /* its Python frames, if they were read during a stop */
};

/* From a perf sample, whose words have 64 bits on every machine. `order` is one of machine.h's. */
void snapshot_set_registers(struct snapshot *snapshot, const uint64_t *words,
                            const uint8_t order[REGISTER_COUNT + 1]);

/* The same, from what PTRACE_GETREGSET gives for NT_PRSTATUS. */
void snapshot_set_stopped(struct snapshot *snapshot, const void *registers);

#define TRAIL_REGISTERS 1024

/* Where a walk's frames were in memory, innermost first. */
struct trail {
    size_t count;
    struct trail_frame {
        const struct object *object; /* NULL outside any file */
        uint64_t address;            /* at link time */
        uintptr_t sp;
        uint32_t index; /* in the stack */
        bool is_interrupted;
    } frames[STACK_MAX_FRAMES];
    uintptr_t registers[TRAIL_REGISTERS][REGISTER_COUNT];
};

struct code_map {
    const struct space *space;
    /* The binary under which the process's generated code is listed. */
    uint32_t (*generated)(void *context);
    void *context;
    /* If not NULL, it is told of each frame. `code` is NULL outside any mapping. */
    void (*visit)(void *context, const struct code *code, uint64_t address, uint64_t sp,
                  bool is_signal);
    struct trail *trail; /* filled in, unless it is NULL */
};

/* Adds the frames to `stack`, and sets its ending. */
void walk_stack(struct stack *stack, const struct snapshot *snapshot, const struct code_map *map);
