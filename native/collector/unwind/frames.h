/* What the walk asks of an architecture, whose arch/ARCH/unwind/frames.c answers. */
#pragma once

#include "memory.h"
#include "steps.h"
#include "walk.h"

#define WORD sizeof(uintptr_t)
#define BIT(reg) (1u << (reg))
/* How far up a stack to look for a return address. */
#define SEARCHED_BYTES (128u << 10)
/* The loader's entry code has no tables, and ends within this many bytes. */
#define ENTRY_CODE_BYTES 128

struct walk {
    const struct space *space;
    struct stack_memory memory;
    struct registers registers;
    uint32_t known;
    bool is_still; /* as in its snapshot */
    bool guessed;
    bool was_generated;           /* the frame before this one */
    const struct object *runtime; /* a file that calls generated code from code without tables */
    uintptr_t callee;             /* a place in the frame before this one */
    uintptr_t last_slot;          /* where the latest return address was read, or 0 */
};

/* These two take a link-time `pc`, which is a return address unless `interrupted`. The first fills
 * in all of a step but its kind. The second finds again the row of a STEP_FULL. */
enum step_kind frames_compile(struct step *step, struct object *object, uint64_t pc,
                              bool interrupted);
void frames_find_row(const struct object *object, uint64_t pc, bool interrupted,
                     struct cfi_row *row);

/* /proc gives only a blocked thread's sp and pc. This finds the register that `step` counts from.
 */
bool frames_infer_base(struct walk *walk, const struct step *step, const struct code *code);

/* Nor does it give the link register. If that is not saved, this moves to the caller's caller. */
bool frames_pass_over_caller(struct walk *walk, uintptr_t caller_sp);

/* Moves to the caller of a STEP_NO_TABLES, or with a NULL `object`, of generated code. */
bool frames_step_without_tables(struct walk *walk, const struct object *object);

/* Adds the current frame and moves to its caller. Returns false, with the ending set, at the end.
 */
typedef bool advance_function(struct walk *walk, struct stack *stack, const struct code_map *map);

/* Readies `walk` for a process of another ABI. Returns how to go on, or NULL if there is no way. */
advance_function *frames_begin_other_abi(struct walk *walk, const struct snapshot *snapshot);
