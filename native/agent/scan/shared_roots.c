#include "shared_roots.h"

#include "base/arena.h"
#include "base/sys.h"
#include "heap/blocks.h"
#include "memory.h"
#include "roots.h"

/* The program waits meanwhile. What is beyond these limits is read by the copy alone. */
#define READ_BYTES (64u << 20)
#define SAVED_BYTES (8u << 20)

struct saving {
    struct range mapping;
    uintptr_t *words;
    size_t count;
    size_t bytes_read;
};

static bool save_piece(struct range piece, void *context) {
    struct saving *saving = context;
    size_t capacity = SAVED_BYTES / sizeof *saving->words;
    for (uintptr_t at = piece.begin; at < piece.end && saving->count < capacity; at += sizeof at) {
        uintptr_t word = arch_data_address(*(const uintptr_t *)at);
        const struct region *region = blocks_region(word);
        if (region && region->spans)
            saving->words[saving->count++] = word;
    }
    saving->bytes_read += piece.end - piece.begin;
    return saving->count < capacity && saving->bytes_read < READ_BYTES;
}

static void save_mapping(void *context) {
    struct saving *saving = context;
    memory_each_piece(saving->mapping, PAGES_IN_USE, save_piece, saving);
}

struct range shared_roots_save(bool swapped) {
    static char buffer[4096];
    struct saving saving = {0};
    struct proc_mapping mapping;
    struct lines maps;
    if (!lines_open(&maps, PROC_SELF "maps", buffer, sizeof buffer))
        return (struct range){0, 0};
    while (proc_next_mapping(&maps, &mapping) && saving.bytes_read < READ_BYTES) {
        saving.mapping = (struct range){mapping.begin, mapping.end};
        if (mapping.shared && mapping.writable && mapping.end - mapping.begin <= READ_BYTES &&
            roots_may_be_in(&mapping) && (saving.words || (saving.words = arena_map(SAVED_BYTES))))
            memory_guarded(save_mapping, &saving, swapped);
    }
    lines_close(&maps);
    uintptr_t begin = (uintptr_t)saving.words;
    return (struct range){begin, begin ? begin + SAVED_BYTES : 0};
}
