/* A thread's stack: first from the copy that came with its registers, then from the live process,
 * where it may have changed since. */
#pragma once

#include "base/support.h"
#include "cfi.h"

struct stack_memory {
    struct word_reader reader;
    pid_t tid;
    uintptr_t sp; /* where the copy starts */
    const uint8_t *copy;
    size_t size;
    bool left_copy;   /* a read was beyond it */
    uintptr_t window; /* what was last fetched from the process */
    size_t window_size;
};

void stack_memory_init(struct stack_memory *memory, pid_t tid, uintptr_t sp, const void *copy,
                       size_t size);

bool stack_memory_read_live(struct stack_memory *memory, uintptr_t address, uintptr_t *word);

ALWAYS_INLINE bool stack_memory_read(struct stack_memory *memory, uintptr_t address,
                                     uintptr_t *word) {
    uintptr_t offset = address - memory->sp;
    if (likely(offset < memory->size && memory->size - offset >= sizeof *word)) {
        __builtin_memcpy(word, memory->copy + offset, sizeof *word);
        return true;
    }
    memory->left_copy = true;
    return stack_memory_read_live(memory, address, word);
}
