#include "memory.h"

#include <string.h>

#define FIRST_FETCH 8192u

static bool read_word(struct word_reader *self, uintptr_t address, uintptr_t *word) {
    return stack_memory_read((struct stack_memory *)self, address, word);
}

void stack_memory_init(struct stack_memory *memory, pid_t tid, uintptr_t sp, const void *copy,
                       size_t size) {
    *memory = (struct stack_memory){{read_word}, tid, sp, copy, size, false, 0, 0};
}

bool stack_memory_read_live(struct stack_memory *memory, uintptr_t address, uintptr_t *word) {
    static uint8_t bytes[65536];
    uintptr_t offset = address - memory->window;
    if (offset >= memory->window_size || memory->window_size - offset < sizeof *word) {
        /* A frame's saved registers are read in no order, so start a little before. */
        size_t size = MIN(MAX(2 * memory->window_size, FIRST_FETCH), sizeof bytes);
        memory->window = MAX(ALIGN_DOWN(address, 4096), address - 128);
        memory->window_size = read_memory(memory->tid, memory->window, bytes, size);
        offset = address - memory->window;
        if (offset >= memory->window_size || memory->window_size - offset < sizeof *word)
            return false;
    }
    memcpy(word, bytes + offset, sizeof *word);
    return true;
}
