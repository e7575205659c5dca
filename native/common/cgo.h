/* Go calls C on the thread's own stack. runtime.asmcgocall leaves the way back to the goroutine's
 * in two slots, whose places differ by version, so they are read from its code. Safe anywhere. */
#pragma once

#include "cfi.h"

#ifdef __x86_64__
#define FOLLOWS_CGO true
#else
#define FOLLOWS_CGO false
#endif

#define CGO_CODE_BYTES 32

/* In bytes from the stack pointer. */
struct cgo_slots {
    int8_t goroutine; /* negative if it was on the thread's stack already */
    int8_t depth;     /* in the goroutine's stack, or else the old stack pointer */
};

/* `code` is at a return address in a function that switches stacks. */
bool cgo_find_slots(const uint8_t code[CGO_CODE_BYTES], struct cgo_slots *slots);

/* Turns `sp` into what it was before the switch. */
bool cgo_switch_back(struct cgo_slots slots, struct word_reader *memory, uintptr_t *sp);
